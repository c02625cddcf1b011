import { launch } from "./api.js";
import { $, $$, onSubmit } from "./dom.js";
import { keepForm } from "./draft.js";
import { setUpPalette } from "./palette.js";

const form = $("#request");
const { kind, data } = JSON.parse(form.dataset.start);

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

setUpPalette(() => form.elements.formulas);

onSubmit(form, () => {
  const { formulas, title } = form.elements;
  const lines = formulas.value.split("\n").map((line, index) => ({ name: `line ${index + 1}`, formula: line.trim() }));
  const rules = lines.filter((rule) => rule.formula);
  const knowledge = kind === "solver_layer" ? { theory: theory(rules.map((rule) => rule.formula)), seeds: [0] } : { rules };
  return launch("/experiments", { kind, name: title.value.trim() || title.placeholder, data: { ...data, ...namedColumns() }, ...knowledge });
});

await keepForm(`${kind} ${data.dataset} ${data.label ?? ""}`.slice(0, 256), form);
