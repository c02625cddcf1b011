// Labeling rows from the keyboard or with the mouse, one at a time or in a grid. Projects and audits both use it.
import { $, $$, counted, el, pause, showNotice } from "./dom.js";
import { cellView, colored, isLong, rowView } from "./row-view.js";

const CLASS_KEYS = [..."1234567890"];
const GRID_COLUMNS = 40;
const KEPT_ROWS = 20;
const RETRY_PAUSE = 1000;
const [SEPARATOR, NO_CLASS] = ["|", "[]"];

const isAnswered = (row) => row.answered ?? (row.label != null || Boolean(row.skipped));
const answerOf = ({ label = null, skipped = false, answered }) => ({ label, skipped, answered });

export class Labeler {
  rows = [];
  /** Resolves when the answers so far have been sent. */
  allSaved = Promise.resolve();
  #position = 0;
  #undoable = [];
  #unsaved = [];
  #element = $("#labeler");
  /** With several labels a row, a class's key toggles it, and Enter stores those that are on. */
  #isMultiLabel = "multiLabel" in this.#element.dataset;
  /** By row: the classes that are on, where those have been toggled and not yet confirmed. */
  #toggled = new WeakMap();
  #isGrid;
  #source;

  /**
   * `source.save({row, before, label, skipped})` stores an answer. `source.saved()` is called when none is left to store,
   * and `source.finished()` when every row has one. A row that has a label, and needs an answer all the same, has `answered: false`.
   */
  constructor(source) {
    this.#source = source;
    this.classes = JSON.parse(this.#element.dataset.classes);
    this.#isGrid = (sessionStorage[`view of ${this.#element.dataset.name}`] ?? this.#element.dataset.view) === "grid";
    this.#addClassButtons();
    const actions = {
      previous: () => this.#goTo(this.#position - 1),
      next: () => this.#goTo(this.#position + 1),
      skip: () => (this.#row?.label == null ? this.#answer({ label: null, skipped: true }) : actions.next()),
      clear: () => this.#answer({ label: null, skipped: false, answered: false }),
      keep: () => this.#row?.label != null && this.#answer({ label: this.#row.label }),
      confirm: () => this.#row && this.#answer({ label: this.#classesOf(this.#row).join(SEPARATOR) || NO_CLASS }),
      undo: () => (this.#toggled.delete(this.#row) ? this.#render() : this.#undo()),
      view: () => this.#toggleView(),
      find: () => $("#find-class").focus(),
    };
    for (const button of $$("[data-action]", this.#element)) button.addEventListener("click", actions[button.dataset.action]);
    $("#rows").addEventListener("click", ({ target }) => {
      const line = target.closest("tbody tr");
      if (line) this.#goTo(line.sectionRowIndex);
    });
    // If a button kept the focus after a click of the mouse, Enter or the space bar would press it for the next row.
    this.#element.addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
    addEventListener("keydown", (event) => this.#onKey(event));
    addEventListener("beforeunload", (event) => this.#unsaved.length && event.preventDefault());
  }

  get #row() {
    return this.rows[this.#position];
  }

  /** Set the text that is shown while there is no current row. */
  say(text) {
    $("#no-row").textContent = text;
  }

  show(rows, emptyText) {
    this.rows = rows;
    this.#position = -1;
    this.#position = this.#following();
    this.say(emptyText);
    this.#render();
  }

  /** Add rows, and keep the last earlier ones within reach. Someone who has gone back to one of those stays there. */
  append(rows, emptyText) {
    const current = this.#row;
    const kept = this.rows.filter((row, position) => row === current || position >= this.rows.length - KEPT_ROWS);
    this.rows = [...kept, ...rows.filter(({ row }) => !kept.some((earlier) => earlier.row === row))];
    this.#position = current ? kept.indexOf(current) : kept.length;
    this.say(emptyText);
    this.#render(kept.length > 0);
  }

  /** A shortcut is the `aria-keyshortcuts` of a button, so the page shows every key that works. */
  #onKey(event) {
    const { key, target, ctrlKey, metaKey, altKey, repeat } = event;
    const isNative = target.closest("input, textarea, select, dialog") || (key === "Enter" && target.closest("a, button, summary"));
    if (isNative || altKey || ((ctrlKey || metaKey) && key !== "z") || !this.#element.checkVisibility()) return;
    const name = key.length === 1 ? key.toUpperCase() : key;
    const button = $$("[aria-keyshortcuts]", this.#element).find((each) => each.ariaKeyShortcuts.split(" ").includes(name));
    if (!button) return;
    event.preventDefault();
    // A key that is held down would label rows that nobody has read.
    if (!repeat || ["previous", "next"].includes(button.dataset.action)) button.click();
  }

  #addClassButtons() {
    const buttons = this.classes.map((name, position) => {
      const key = CLASS_KEYS[position];
      const button = colored(el("button.class", key && Object.assign(el("kbd", key), { ariaHidden: "true" }), name), position);
      button.addEventListener("click", () => (this.#isMultiLabel ? this.#toggle(name) : this.#answer({ label: name })));
      return Object.assign(button, { ariaKeyShortcuts: key ?? null, value: name });
    });
    $("#class-buttons")?.append(...buttons);
    const finder = $("#find-class");
    finder?.addEventListener("input", () => {
      for (const button of buttons) button.hidden = !button.value.toLowerCase().includes(finder.value.toLowerCase());
    });
    finder?.addEventListener("keydown", (event) => {
      if (!["Enter", "Escape"].includes(event.key)) return;
      const exact = buttons.find((button) => button.value.toLowerCase() === finder.value.toLowerCase());
      if (event.key === "Enter" && finder.value) (exact ?? buttons.find((button) => !button.hidden))?.click();
      else if (event.key === "Enter" && !event.repeat) $("[data-action=confirm]")?.click();
      finder.value = "";
      finder.dispatchEvent(new Event("input"));
      if (event.key === "Escape") finder.blur();
    });
  }

  #classesIn(label) {
    if (label == null) return [];
    return !this.#isMultiLabel ? [label] : label === NO_CLASS ? [] : label.split(SEPARATOR);
  }

  #classesOf(row) {
    return this.#toggled.get(row) ?? this.#classesIn(row?.label);
  }

  #toggle(name) {
    // A label may have a class that someone added after this page was loaded, and that one stays.
    const on = this.#classesOf(this.#row);
    this.#toggled.set(this.#row, [...new Set([...this.classes, ...on])].filter((each) => on.includes(each) !== (each === name)));
    this.#render();
  }

  #answer({ label, skipped = false, answered = true }) {
    const row = this.#row;
    if (!row) return;
    this.#undoable.push([row, answerOf(row)]);
    this.#change(row, { label, skipped, answered });
    if (answered) this.#position = this.#following();
    this.#render(true);
  }

  /** The next row that lacks an answer. In a list that is only browsed, simply the next row. */
  #following() {
    const open = this.rows.flatMap((row, position) => (isAnswered(row) ? [] : [position]));
    if (this.#source.isList) return Math.min(this.#position + 1, this.rows.length - 1);
    return open.find((position) => position > this.#position) ?? open[0] ?? this.rows.length;
  }

  #undo() {
    if (!this.#undoable.length) return;
    const [earlier, answer] = this.#undoable.pop();
    const row = this.rows.find((each) => each.row === earlier.row) ?? earlier;
    if (!this.rows.includes(row)) this.rows.unshift(row);
    this.#change(row, answer);
    this.#goTo(this.rows.indexOf(row));
  }

  #change(row, answer) {
    this.#toggled.delete(row);
    this.#unsaved.push({ row, before: answerOf(row), ...answer });
    Object.assign(row, answer, { labeled_by: null });
    if (this.#unsaved.length === 1) this.allSaved = this.#saveAll();
  }

  /** Answers are sent in order. One that the service cannot take just now is sent again until it can. */
  async #saveAll() {
    const [problem, refused] = [$(".problem", this.#element), []];
    problem.textContent = "";
    while (this.#unsaved.length) {
      const [edit] = this.#unsaved;
      try {
        await this.#source.save(edit);
      } catch (error) {
        if (!error.status || error.status >= 500) {
          showNotice("labels", `${counted(this.#unsaved.length, "label")} not saved yet, so keep this tab open. ${error.message}`);
          await pause(RETRY_PAUSE);
          continue;
        }
        Object.assign(edit.row, edit.before);
        if (this.rows.includes(edit.row)) this.#position = this.rows.indexOf(edit.row);
        refused.push(edit.row.row + 1);
        problem.textContent = `Not saved: row ${refused.join(", ")}. ${error.message}`;
      }
      this.#unsaved.shift();
    }
    showNotice("labels", "");
    this.#render();
    this.#source.saved?.();
    if (this.rows.every(isAnswered)) this.#source.finished?.();
  }

  #goTo(position) {
    this.#position = Math.max(0, Math.min(position, this.rows.length - 1));
    this.#render(true);
  }

  #toggleView() {
    this.#isGrid = !this.#isGrid;
    sessionStorage[`view of ${this.#element.dataset.name}`] = this.#isGrid ? "grid" : "single";
    this.#render(true);
  }

  #render(scroll = false) {
    const row = this.#row;
    $("#no-row").hidden = Boolean(row);
    $("[data-action=view] span").textContent = this.#isGrid ? "One row" : "Grid";
    const isSaved = this.#undoable.length && !this.#toggled.has(row) && !$(".problem", this.#element).textContent;
    $("#saving").textContent = this.#unsaved.length ? "Saving…" : isSaved ? "Saved" : "";
    for (const button of $$("[data-action=undo]")) button.disabled = !this.#undoable.length && !this.#toggled.has(row);
    const confirm = $("[data-action=confirm] span");
    if (confirm) confirm.textContent = this.#classesOf(row).length ? "Confirm" : "No class applies";
    for (const button of $$("#class-buttons button")) {
      Object.assign(button, { disabled: !row, ariaPressed: String(this.#classesOf(row).includes(button.value)) });
    }
    const shown = this.#isGrid ? this.rows.length > 0 && this.#gridView() : row && this.#singleView(row);
    const left = $("#rows .scroll")?.scrollLeft ?? 0;
    // Drawing the same thing again would lose the text that the user has selected.
    if (!shown || !shown.isEqualNode($("#rows").firstChild)) $("#rows").replaceChildren(shown || "");
    $("#rows .scroll")?.scrollTo({ left });
    if (scroll) $(this.#isGrid ? "#rows [aria-current] th" : "#rows header")?.scrollIntoView({ block: "nearest" });
    const announcement = row ? `Row ${row.row + 1}` : "";
    if ($("#current-row").textContent !== announcement) $("#current-row").textContent = announcement;
  }

  #labelView(row) {
    const isToggled = this.#toggled.has(row);
    if (row.label == null && !isToggled) return el("span.muted", row.skipped ? "skipped" : "no label");
    const badges = this.#classesOf(row).map((name) => colored(el("span.badge.class", name), this.classes.indexOf(name)));
    return el("span.labels", badges.length ? badges : el("span.badge", "no class"), isToggled && el("span.hint", "not confirmed"));
  }

  #singleView(row) {
    const about = [...Object.entries(row.identifier ?? {}).map((cell) => cell.join(" ")), row.labeled_by && `labeled by ${row.labeled_by}`];
    const header = el("header.row", el("h2", `Row ${row.row + 1}`), this.#labelView(row), el("span.hint", about.filter(Boolean).join(" · ")));
    const rules = [...new Set((row.matches ?? []).map((match) => match.rule).filter(Boolean))];
    const notes = [row.reason && el("span.message", row.reason), rules.length > 0 && el("span", `Marked words match ${rules.join(", ")}`)];
    return el("article.single", header, rowView(row), el("footer.hint", notes));
  }

  #gridView() {
    const all = Object.keys(this.rows[0].cells);
    const columns = all.slice(0, GRID_COLUMNS);
    const lines = this.rows.map((row) => {
      const cells = columns.map((column) => el(isLong(row.cells[column]) ? "td.text" : "td", cellView(row, column)));
      const notes = [row.suggested && `model: ${this.#classesIn(row.suggested).join(", ") || "no class"}`, row.labeled_by && `by ${row.labeled_by}`].filter(Boolean);
      const line = el("tr", el("th", row.row + 1), el("td", this.#labelView(row), notes.map((note) => el("small.below", note))), cells);
      return Object.assign(line, { ariaCurrent: row === this.#row ? "true" : null });
    });
    const table = el("table", el("thead", el("tr", ["Row", "Label", ...columns].map((name) => el("th", name)))), el("tbody", lines));
    const hint = all.length > columns.length && el("p.hint", `These are the first ${GRID_COLUMNS} columns. “One row” shows all.`);
    return el("div", Object.assign(el("div.scroll.rows", table), { tabIndex: 0, role: "region", ariaLabel: "Rows" }), hint);
  }
}
