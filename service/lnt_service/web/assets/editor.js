// The rule editor: a list of rules with their statistics, kept as a draft. Each page adds its own way to save them.
import { call } from "./api.js";
import { $, copy, counted, el, percent, same, showNotice } from "./dom.js";
import { keepDraft } from "./draft.js";
import { showFeedback, showSamples } from "./feedback.js";
import { freeName, isDefaultName, mergeRules } from "./merge.js";
import { setUpPalette } from "./palette.js";
import { isBlank, RuleRow } from "./rule-row.js";

const TYPING_PAUSE = 120;

export class Editor {
  /** The saved version that the rules started from: `{name, version, rules}`. A new draft has only `rules`. */
  base;
  /** Unsaved drafts that were replaced, each `{rules, base}`. They stay until the user discards them. */
  #setAside = [];
  #rows = [];
  #edits = 0;
  #requesting = false;
  #storeDraft = () => {};
  #task;
  #sampled;
  #lastEdited;
  #removed;
  #timer;

  /** `task` has the `classes`, `multiLabel` and `features`, the `feedback` request's `address` and `body`, and `versionName(base)`. */
  constructor(task, base) {
    this.#task = task;
    this.#show({ rules: copy(base.rules), base, setAside: [] });
    $("#add").addEventListener("click", () => this.add());
    $("#add-between")?.addEventListener("click", () => this.add({ name: undefined, formula: undefined, hard: false }));
    $("#errors").addEventListener("click", () => ($("[aria-invalid]") ?? $(".broken [name=when]")).focus());
    $("#undo").addEventListener("click", () => this.#undoRemoval());
    setUpPalette(() => this.#conditionToWriteIn());
  }

  async restoreDraft(page) {
    const started = copy(this.rules);
    const read = () => ({ rules: this.#typed(), base: this.base, setAside: this.#setAside, unsaved: !this.isSaved });
    this.#storeDraft = await keepDraft(page, { read, show: (draft) => this.#show(draft), merge: mergeDrafts });
    if (!same(started, this.rules) && !this.isSaved) this.changed("Your draft is as you left it.");
  }

  draftStored() {
    return this.#storeDraft();
  }

  get rules() {
    return this.#written().map((row) => row.rule);
  }

  get isSaved() {
    return this.base.version !== undefined && same(this.base.rules, this.rules);
  }

  /** Show other rules. The present ones are set aside, unless they are saved or there are none. */
  replace(rules, notice, base = this.base) {
    const kept = this.isSaved || !this.#typed().length ? [] : [{ rules: this.#typed(), base: this.base }];
    this.#show({ rules: copy(rules), base, setAside: [...kept, ...this.#setAside] }, notice);
  }

  /** Take in what changed from `before` to `latest` on the server, and return the names of the rules that conflict. */
  mergeIn(before, latest) {
    const { rules, conflicts } = mergeRules({ before: this.base.rules, after: this.#typed() }, { before, after: copy(latest.rules) });
    this.#show({ rules, base: latest, setAside: this.#setAside });
    showConflicts(conflicts, latest.created_by ?? "someone else");
    return conflicts;
  }

  /** `base.rules` are the rules as they were sent, so that anything typed since then still counts as unsaved. */
  saved(base, notice) {
    this.base = base;
    showNotice("conflicts", "");
    this.changed(notice);
  }

  add(rule = this.#blankRule()) {
    const row = this.#newRow(rule, this.#rows);
    this.#rows.push(row);
    $("#rules").append(row.element);
    this.#sampled = null;
    this.changed();
    row.control("when").focus();
    this.#lastEdited = row;
  }

  changed(notice = "") {
    $("#notice").textContent = notice;
    $("#undo").hidden = !this.#removed;
    const name = this.base.version !== undefined && this.#task.versionName(this.base);
    $("#version").textContent = this.isSaved ? name : name ? `${name}, edited` : "draft";
    this.#edits++;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#requestFeedback(), TYPING_PAUSE);
    this.#storeDraft();
  }

  #blankRule() {
    return { name: undefined, when: undefined, then: this.#task.classes[0] };
  }

  #written() {
    return this.#rows.filter((row) => !isBlank(row.rule));
  }

  #typed() {
    return this.#rows.map((row) => row.rule).filter((rule) => !isUntouched(rule));
  }

  #show({ rules, base, setAside }, notice) {
    [this.base, this.#setAside, this.#removed] = [base, setAside, null];
    // A rule that is unchanged keeps its controls, and with them the cursor.
    const earlier = new Map(this.#rows.map((row) => [JSON.stringify(row.rule), row]));
    const others = rules.map((rule) => ({ rule }));
    this.#rows = (rules.length ? rules : [this.#blankRule()]).map((rule) => {
      const row = earlier.get(JSON.stringify(rule));
      earlier.delete(JSON.stringify(rule));
      return row ?? this.#newRow(rule, others);
    });
    this.#arrange();
    $("#set-aside").replaceChildren(...setAside.map((draft) => this.#setAsideView(draft)));
    this.changed(notice);
  }

  #arrange() {
    const focused = document.activeElement;
    $("#rules").replaceChildren(...this.#rows.map((row) => row.element));
    focused?.focus({ preventScroll: true });
  }

  /** Every rule gets a name at once and keeps it, because versions are compared and merged by name. */
  #newRow(rule, rows) {
    const unusedName = (among) => freeName([...among.map((row) => row.rule), ...this.base.rules]);
    rule.name ||= unusedName(rows);
    const row = new RuleRow(rule, this.#task, () => unusedName(this.#rows));
    row.element.addEventListener("input", ({ target }) => {
      if (["when", "then"].includes(target.name)) this.#sampled = row;
      this.changed();
    });
    row.control("when").addEventListener("focus", () => (this.#lastEdited = row));
    row.control("rows").addEventListener("click", () => {
      this.#sampled = row.samples.hidden ? row : null;
      this.changed();
    });
    row.control("remove").addEventListener("click", () => {
      this.#removed = { row, position: this.#rows.indexOf(row) };
      this.#rows = this.#rows.filter((other) => other !== row);
      this.#arrange();
      this.changed(`Removed ${rule.name}.`);
      $("#undo").focus({ preventScroll: true });
    });
    return row;
  }

  #undoRemoval() {
    this.#rows.splice(this.#removed.position, 0, this.#removed.row);
    this.#removed = null;
    this.#arrange();
    this.changed();
    $("#add").focus({ preventScroll: true });
  }

  #setAsideView(draft) {
    const [back, discard] = [el("button.quiet", "Bring it back"), el("button.quiet.danger", "Discard")];
    const forget = () => (this.#setAside = this.#setAside.filter((other) => other !== draft));
    back.addEventListener("click", () => {
      forget();
      this.replace(draft.rules, "Brought back an earlier draft.", draft.base);
    });
    discard.addEventListener("click", () => this.#show({ rules: this.#typed(), base: this.base, setAside: forget() }));
    const names = draft.rules.slice(0, 3).map((rule) => rule.name).join(", ") + (draft.rules.length > 3 ? ", …" : "");
    return el("p.note.info.row", el("span", `Your earlier draft of ${counted(draft.rules.length, "rule")} is kept: ${names}.`), back, discard);
  }

  #conditionToWriteIn() {
    if (!this.#rows.includes(this.#lastEdited)) this.#lastEdited = this.#rows.find((row) => isBlank(row.rule));
    if (!this.#lastEdited || this.#lastEdited.isBetweenClasses || this.#lastEdited.control("when").readOnly) this.add();
    return this.#lastEdited.control("when");
  }

  /** Only one request is sent at a time. Its response is dropped if the rules have changed meanwhile. */
  async #requestFeedback() {
    if (this.#requesting) return;
    this.#requesting = true;
    const [edits, sent] = [this.#edits, this.#written()];
    const focus = sent.includes(this.#sampled) ? sent.indexOf(this.#sampled) : null;
    const problem = $("#rules ~ .problem");
    try {
      const answer = await call("POST", this.#task.feedback.address, { ...this.#task.feedback.body, rules: this.rules, focus });
      if (edits === this.#edits) this.#showAnswer(answer, sent);
      problem.textContent = "";
    } catch (error) {
      problem.textContent = `The statistics are out of date. ${error.message}`;
    }
    this.#requesting = false;
    if (edits !== this.#edits) this.#requestFeedback();
  }

  #showAnswer(answer, sent) {
    const answers = new Map(sent.map((row, index) => [row, answer.rules[index]]));
    for (const row of this.#rows) {
      // An unchanged rule is left alone, which keeps typing quick among hundreds.
      const state = JSON.stringify([row.rule.when, row.rule.formula, answers.get(row)]);
      if (state !== row.shown) showFeedback(row, answers.get(row));
      row.shown = state;
      // A half-typed rule keeps showing its last sample rows, so that the page does not jump with every key.
      const isSampled = row === this.#sampled;
      if (isSampled ? !answers.get(row)?.mistake : !row.samples.hidden) showSamples(row, isSampled && answer.samples);
    }
    const broken = answer.rules.filter((rule) => rule.mistake).length;
    const size = `${counted(answer.rows, "row")}, ${answer.labeled.toLocaleString("en")} labeled`;
    $("#summary").textContent = sent.length > broken ? `${size} · ${percent(answer.coverage)} covered` : size;
    const errors = `${counted(broken, "rule")} ${broken === 1 ? "has an error" : "have errors"}`;
    Object.assign($("#errors"), { hidden: !broken, textContent: errors });
    $("#announcement").textContent = this.#sampled?.feedback.textContent ?? "";
  }
}

const isUntouched = (rule) => isBlank(rule) && isDefaultName(rule.name) && !rule.description;

function showConflicts(names, other) {
  const advice = "Where both forms are shown, yours is the second. Remove what you do not want, and save.";
  showNotice("conflicts", names.length ? `You and ${other} both changed or removed ${names.join(", ")}. ${advice}` : "");
}

/** Combine two tabs' drafts. */
function mergeDrafts(before, mine, theirs) {
  const { rules, conflicts } = mergeRules({ before: before.rules, after: mine.rules }, { before: before.rules, after: theirs.rules });
  if (conflicts.length) showConflicts(conflicts, "another tab");
  const has = ({ setAside }, draft) => setAside.some((other) => same(other, draft));
  const setAside = [
    ...mine.setAside.filter((draft) => has(theirs, draft) || !has(before, draft)),
    ...theirs.setAside.filter((draft) => !has(mine, draft) && !has(before, draft)),
  ];
  return { rules, base: same(before.base, mine.base) ? theirs.base : mine.base, setAside };
}
