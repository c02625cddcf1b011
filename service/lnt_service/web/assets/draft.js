// Keeps what a person has typed on the server, so that it outlives the tab and is never shown to anyone else.
import { call } from "./api.js";
import { $, $$, copy, pause, same, showNotice } from "./dom.js";

const WRITE_PAUSE = 200;
const RETRY_PAUSE = 1500;

/**
 * Show the person's draft of `page`, and return a function to call after each edit, which resolves once that is stored.
 *
 * `read()` gives the page's content as JSON, and `show(content)` replaces it. If another tab has changed the draft,
 * `merge(base, mine, theirs)` combines the two, given the content that both started from.
 */
export async function keepDraft(page, { read, show, merge }) {
  const fetchDraft = () => call("GET", `/ui/draft?${new URLSearchParams({ page })}`);
  let base = copy(read());
  let stored = await fetchDraft();
  const { owner } = stored;
  // Edits that the server has not acknowledged wait in the tab's own storage, in case the page is reloaded.
  const unsentKey = JSON.stringify(["draft", owner, page]);
  const unsent = JSON.parse(sessionStorage[unsentKey] ?? "null");
  const writer = unsent?.writer ?? Math.random();
  const isStored = () => same(read(), base);
  let writing = null;

  function adopt(newer) {
    stored = newer;
    if (!newer.content) return;
    const before = base;
    base = newer.content.value;
    if (newer.content.writer !== writer && !same(before, base)) show(merge(before, read(), copy(base)));
  }

  function noteUnsent() {
    try {
      if (isStored()) sessionStorage.removeItem(unsentKey);
      else sessionStorage[unsentKey] = JSON.stringify({ writer, base, value: read() });
    } catch {
      // The tab's storage is full. The server still gets the draft, and leaving before then asks for confirmation.
    }
  }

  function edited() {
    noteUnsent();
    if (!isStored()) writing ??= write().finally(() => (writing = null));
    return writing;
  }

  async function write() {
    while (!isStored()) {
      try {
        const draft = { owner, page, revision: stored.revision, content: { writer, value: read() } };
        adopt((await call("PUT", "/ui/draft", draft)).stored);
        noteUnsent();
        showNotice("draft", "");
        await pause(WRITE_PAUSE);
      } catch (error) {
        showNotice("draft", `Your draft is not stored yet, so keep this tab open. ${error.message}`);
        await pause(RETRY_PAUSE);
      }
    }
    showNotice("draft", "");
  }

  if (unsent) {
    base = unsent.base;
    show(unsent.value);
  }
  adopt(stored);
  edited();
  addEventListener("beforeunload", (event) => isStored() || event.preventDefault());
  addEventListener("focus", async () => {
    const newer = await fetchDraft().catch(() => stored);
    if (!writing && newer.owner === owner && newer.revision > stored.revision) adopt(newer);
  });
  return edited;
}

/** Keep the values of a form's controls as a draft. With `restore` false, the values on the page replace the draft. */
export async function keepForm(page, form, { restore = true } = {}) {
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  const key = (control, index) => control.ariaLabel ?? (control.name || index) + (control.type === "checkbox" ? `=${control.value}` : "");
  const controls = $$("input:not([type=file], [type=hidden]), select, textarea", form).map((control, index) => [key(control, index), control]);
  const read = () => Object.fromEntries(controls.map(([name, control]) => [name, control[property(control)]]));

  function show(values) {
    for (const [name, control] of controls) {
      const isOffered = !control.options || [...control.options].some((option) => option.value === values[name]);
      if (name in values && isOffered && control[property(control)] !== values[name]) control[property(control)] = values[name];
    }
    form.dispatchEvent(new Event("restored"));
  }

  function mergeValue(name, base, mine, theirs) {
    if (mine === base) return theirs ?? mine;
    if (!$(`textarea[name="${CSS.escape(name)}"]`, form) || theirs === base) return mine;
    const known = new Set(`${base}\n${mine}`.split("\n"));
    const added = theirs.split("\n").filter((line) => !known.has(line));
    if (added.length) showNotice("merged", "This draft was also changed in another tab. The lines from there are at the end.");
    return [mine, ...added].join("\n");
  }

  const merge = (base, mine, theirs) =>
    Object.fromEntries(controls.map(([name]) => [name, restore ? mergeValue(name, base[name], mine[name], theirs[name]) : mine[name]]));
  const edited = await keepDraft(page, { read, show, merge });
  restore = true;
  form.addEventListener("input", edited);
  return edited;
}
