export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

/** An element such as `el("p.note.bad", "text")`. Strings become text nodes, so what users wrote is never markup. */
export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function table(name, headings, rows) {
  const head = el("thead", el("tr", headings.map((heading) => el("th", heading))));
  const body = el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell)))));
  return Object.assign(el("div.scroll", el("table", head, body)), { tabIndex: 0, role: "region", ariaLabel: name });
}

export const meter = (value) => Object.assign(el("progress"), { value, ariaHidden: "true" });
export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const brief = (value) => (value == null ? "" : typeof value === "object" && !Array.isArray(value) ? JSON.stringify(value) : [value].flat().join(", "));

export const copy = (value) => JSON.parse(JSON.stringify(value));
const sorted = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key]])) : value);
/** Whether two values are equal as JSON, whatever the order of their keys. */
export const same = (one, other) => JSON.stringify(one ?? null, sorted) === JSON.stringify(other ?? null, sorted);

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function download(name, blob) {
  const link = Object.assign(el("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Run an action unless its control is already busy. Show any error in the `.problem` element nearest to the control. */
export async function attempt(control, action) {
  if (control.ariaBusy) return;
  const problem = $(".problem", control.closest(":has(.problem)"));
  problem.textContent = "";
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    problem.textContent = error.message;
    problem.scrollIntoView({ block: "nearest" });
  } finally {
    control.ariaBusy = null;
  }
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt($("button.primary", form) ?? form, action);
  });
}

/** Set up the dialog with this id, which buttons with `data-dialog` open, and return its form's controls. */
export function dialog(id, { prepare = () => {}, submit }) {
  const box = $(`#${id}`);
  const form = $("form", box);
  for (const button of $$(`[data-dialog=${id}]`)) {
    button.addEventListener("click", () => {
      box.showModal();
      attempt(form, () => prepare(form.elements));
    });
  }
  for (const button of $$("[data-close]", box)) button.addEventListener("click", () => box.close());
  onSubmit(form, async () => {
    await submit(form.elements);
    box.close();
  });
  return form.elements;
}

/** Show a notice at the foot of the window, in place of the last one on this topic. Empty text only removes that one. */
export function showNotice(topic, text) {
  const earlier = $(`#page-notices [data-topic=${topic}]`);
  if (earlier?.firstChild.textContent === text) return;
  earlier?.remove();
  if (!text) return;
  const close = el("button.quiet", "Dismiss");
  const notice = $("#page-notices").appendChild(el("p.note.warn", el("span", text), close));
  notice.dataset.topic = topic;
  close.addEventListener("click", () => notice.remove());
}

export function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not valid JSON. ${error.message}`);
  }
}
