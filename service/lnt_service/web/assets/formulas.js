// The page on which formulas are written one to a line, and checked against the data while they are typed.
import { call, launch } from "./api.js";
import { setUpCopying, setUpOpening } from "./dialogs.js";
import { $, $$, counted, el, onSubmit, pause } from "./dom.js";
import { keepForm } from "./draft.js";
import { figuresView, mistakeView } from "./feedback.js";
import { setUpPalette } from "./palette.js";

const TYPING_PAUSE = 200;

const form = $("#request");
const { kind, data } = JSON.parse(form.dataset.start);
const { formulas, title } = form.elements;

function theory(constraints) {
  const variables = { inputs: {}, outputs: {} };
  for (const array of $$("[data-array]")) {
    const [role, domain] = $$("select, input", array).map((control) => control.value.trim());
    if (role && !domain) throw new Error(`Give the values that ${array.dataset.array} stands for, such as 0..9.`);
    if (role) variables[role][array.dataset.array] = domain;
  }
  return { ...variables, constraints };
}

function namedColumns() {
  const fields = $$("[data-named]");
  const name = (field) => $("input", field).value.trim();
  return fields.length ? { columns: fields.map(name), ignore: fields.filter((field) => $(":checked", field)).map(name) } : {};
}

function writtenRules() {
  const lines = formulas.value.split("\n").map((line, index) => ({ name: `line ${index + 1}`, formula: line.trim() }));
  return lines.filter((rule) => rule.formula);
}

function lineView({ name, formula }, { mistake, figures }) {
  const finding = mistake ? mistakeView(mistake, formula) : figures ? figuresView(figures) : el("p.figures", "It reads only arrays that the data has.");
  return el("li", el("span.muted", name), el("div.feedback", finding));
}

async function findings() {
  const rules = writtenRules();
  if (!rules.length) return [];
  try {
    const request = { kind, data: { ...data, ...namedColumns() }, rules, ...(kind === "solver_layer" && { theory: theory([]) }) };
    const answer = await call("POST", "/rules/feedback", request);
    return [...rules.map((rule, index) => lineView(rule, answer.rules[index])), ...answer.warnings.map((warning) => el("li.note.warn.message", warning))];
  } catch (error) {
    return [el("li.note.warn.message", `The formulas are not checked yet. ${error.message}`)];
  }
}

let edits = 0;
let checking = false;

/** Only one request is sent at a time. Its response is dropped if the form has changed meanwhile. */
async function check() {
  edits++;
  if (checking) return;
  checking = true;
  for (let seen; seen !== edits; ) {
    await pause(TYPING_PAUSE);
    seen = edits;
    const views = await findings();
    if (seen === edits) $("#checked").replaceChildren(...views);
  }
  checking = false;
}

function addFormulas({ name, rules }) {
  const isBare = ({ name, description, formula, weight, ...others }) => formula && weight === 1 && !Object.keys(others).length;
  if (!rules.every(isBare)) throw new Error(`Some rules are more than a formula, so they do not fit on a line. Start from JSON, and give "${name}" as the rules.`);
  const written = formulas.value.trimEnd();
  formulas.value = [written, ...rules.map((rule) => rule.formula.replaceAll("\n", " "))].filter(Boolean).join("\n");
  formulas.dispatchEvent(new Event("input", { bubbles: true }));
  ruleSet.changed(`Added ${counted(rules.length, "formula")} from ${name}.`);
}

const ruleSet = {
  base: {},
  get rules() {
    return writtenRules();
  },
  changed: (notice) => ($("#notice").textContent = notice),
};
setUpOpening(ruleSet, { open: addFormulas });
setUpCopying(ruleSet);
setUpPalette(() => formulas);
form.addEventListener("input", ({ target }) => target !== title && check());
form.addEventListener("restored", check);

onSubmit(form, () => {
  const rules = writtenRules();
  const knowledge = kind === "solver_layer" ? { theory: theory(rules.map((rule) => rule.formula)), seeds: [0] } : { rules };
  return launch("/experiments", { kind, name: title.value.trim() || title.placeholder, data: { ...data, ...namedColumns() }, ...knowledge });
});

await keepForm(`${kind} ${data.dataset} ${data.label ?? ""}`.slice(0, 256), form);
