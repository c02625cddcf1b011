// The rule editor: it keeps a draft in the browser, requests feedback as the user types, and submits the experiment.
import { call, launch } from "./api.js";
import { setUpDialogs } from "./dialogs.js";
import { $, counted, onSubmit, percent } from "./dom.js";
import { showFeedback, showSamples } from "./feedback.js";
import { setUpPalette } from "./palette.js";
import { isBlank, RuleRow } from "./rule-row.js";

const TYPING_PAUSE = 120;
const { experiment, ruleSet, ...task } = JSON.parse($("#editor").dataset.start);
const { data } = experiment;
// The key leaves out the other data settings, so the draft survives a change of column types or of the test table.
const draftKey = JSON.stringify([location.pathname, data.dataset, data.label]);

let rows = [];
let version = { name: ruleSet, json: JSON.stringify(experiment.rules) };
let sampled, lastEdited, undo, timer;
let edits = 0;
let requesting = false;

const written = () => rows.filter((row) => !isBlank(row.rule));
const rules = () => written().map((row) => row.rule);
const isSaved = () => version.name && version.json === JSON.stringify(rules());
const blank = () => ({ name: undefined, when: undefined, then: task.classes[0] });

function newRow(rule) {
  const row = new RuleRow(rule, task);
  row.element.addEventListener("input", ({ target }) => changed(["when", "then"].includes(target.name) ? row : sampled));
  row.control("when").addEventListener("focus", () => (lastEdited = row));
  row.control("rows").addEventListener("click", () => changed(row.samples.hidden ? row : null));
  row.control("remove").addEventListener("click", () => {
    replace(rows.filter((other) => other !== row).map((other) => other.rule), `Removed ${row.element.ariaLabel}.`);
    $("#undo").focus({ preventScroll: true });
  });
  return row;
}

function load(list) {
  const kept = new Map(rows.map((row) => [row.rule, row]));
  rows = (list.length ? list : [blank()]).map((rule) => kept.get(rule) ?? newRow(rule));
  $("#rules").replaceChildren(...rows.map((row) => row.element));
}

function replace(list, notice, name) {
  const before = { list: rows.map((row) => row.rule), version };
  load(list);
  if (name) version = { name, json: JSON.stringify(rules()) };
  changed(null, notice, before);
}

/** `row` is the one to show sample rows for. */
function changed(row, notice = "", before = null) {
  [sampled, undo] = [row, before];
  $("#notice").textContent = notice;
  $("#undo").hidden = !undo;
  $("#version").textContent = isSaved() ? version.name : version.name ? `${version.name}, edited` : "draft";
  let position = 0;
  for (const each of rows) {
    const name = (each.control("name").placeholder = isBlank(each.rule) ? "optional" : `rule_${++position}`);
    each.element.ariaLabel = each.rule.name || (isBlank(each.rule) ? "an empty rule" : name);
  }
  edits++;
  clearTimeout(timer);
  timer = setTimeout(requestFeedback, TYPING_PAUSE);
  keepDraft();
}

function keepDraft() {
  try {
    localStorage[draftKey] = JSON.stringify({ list: rows.map((row) => row.rule), version });
  } catch {
    $("#notice").textContent = "This browser has no room for the draft. Save the rules before you leave.";
  }
}

/** Only one request is sent at a time. Its response is dropped if the rules have changed meanwhile. */
async function requestFeedback() {
  if (requesting) return;
  requesting = true;
  const [editsAtRequest, sent] = [edits, written()];
  const focus = sent.includes(sampled) ? sent.indexOf(sampled) : null;
  const problem = $("#rules ~ .problem");
  try {
    const answer = await call("POST", "/rules/feedback", { data, rules: rules(), focus });
    if (editsAtRequest === edits) show(answer, sent);
    problem.textContent = "";
  } catch (error) {
    problem.textContent = `The statistics are out of date. ${error.message}`;
  }
  requesting = false;
  if (editsAtRequest !== edits) requestFeedback();
}

function show(answer, sent) {
  const answers = new Map(sent.map((row, index) => [row, answer.rules[index]]));
  for (const row of rows) {
    // An unchanged rule is left alone, which keeps typing quick among hundreds.
    const state = JSON.stringify([row.rule.when, answers.get(row)]);
    if (state !== row.shown) showFeedback(row, answers.get(row));
    row.shown = state;
    // A half-typed rule keeps showing its last sample rows, so that the page does not jump with every key.
    const halfTyped = row === sampled && answers.get(row)?.mistake;
    if (!halfTyped && (row === sampled || !row.samples.hidden)) showSamples(row, row === sampled && answer.samples);
  }
  const broken = answer.rules.filter((rule) => rule.mistake).length;
  const size = `${counted(answer.rows, "row")}, ${answer.labeled.toLocaleString("en")} labeled`;
  $("#summary").textContent = sent.length > broken ? `${size} · ${percent(answer.coverage)} covered` : size;
  const errors = `${counted(broken, "rule")} ${broken === 1 ? "has an error" : "have errors"}`;
  Object.assign($("#errors"), { hidden: !broken, textContent: errors });
  $("#announcement").textContent = sampled?.feedback.textContent ?? "";
}

function add() {
  rows.push(newRow(blank()));
  $("#rules").append(rows.at(-1).element);
  changed(null);
  (lastEdited = rows.at(-1)).control("when").focus();
}

$("#add").addEventListener("click", add);
$("#errors").addEventListener("click", () => ($("[aria-invalid]") ?? $(".broken [name=when]")).focus());

$("#undo").addEventListener("click", () => {
  version = undo.version;
  load(undo.list);
  changed(null);
  $("#add").focus({ preventScroll: true });
});

setUpPalette(() => {
  if (!rows.includes(lastEdited)) lastEdited = rows.find((row) => isBlank(row.rule));
  if (!lastEdited || lastEdited.control("when").readOnly) add();
  return lastEdited.control("when");
});

const run = $("#run");
if (run) {
  onSubmit(run, () => {
    if (!written().length) throw new Error("Write at least one rule first.");
    const name = run.elements.title.value.trim() || run.elements.title.placeholder;
    const diagnostics = new FormData(run).getAll("diagnostics");
    const metric = run.elements.metric.value;
    return launch("/experiments", { ...experiment, name, metric, diagnostics, rules: isSaved() ? version.name : rules() });
  });
}

setUpDialogs({
  isToy: !data.dataset,
  rules,
  replace,
  version: () => version.name,
  saved(name) {
    version = { name, json: JSON.stringify(rules()) };
    changed(sampled, `Saved as ${name}.`);
  },
});

load(experiment.rules);
const draft = JSON.parse(localStorage[draftKey] ?? "null");
if (draft && JSON.stringify(draft.list) !== JSON.stringify(rows.map((row) => row.rule))) {
  const before = experiment.rules.length ? { list: experiment.rules, version } : null;
  load(draft.list);
  version = draft.version;
  changed(null, "Your draft is as you left it.", before);
} else {
  changed(null);
}
