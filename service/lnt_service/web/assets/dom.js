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

export function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not valid JSON. ${error.message}`);
  }
}
