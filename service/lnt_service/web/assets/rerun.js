import { launch } from "./api.js";
import { $, $$, onSubmit } from "./dom.js";

const form = $("#rerun");
const earlier = JSON.parse(form.dataset.document);

/** The values typed for one setting. Other text is sent unchanged, so that the service names it in an error.
 * That includes `1,5`, which could mean one number or two. */
function values(control) {
  if (control.tagName === "SELECT") return [JSON.parse(control.value)];
  const words = control.value.split(/,\s+|[\s;]+/).flatMap((word) => (/^\d+,\d+$/.test(word) ? word : word.split(",")));
  return words.filter(Boolean).map((word) => (Number.isFinite(Number(word)) ? Number(word) : word));
}

function read() {
  const { title, seeds, metric } = form.elements;
  const hyperparameters = { ...earlier.hyperparameters };
  const changes = { name: title.value.trim() || null, seeds: seeds.value.split(/[\s,;]+/).filter(Boolean), hyperparameters };
  if (metric) changes.metric = metric.value;
  if ($("fieldset", form)) changes.diagnostics = new FormData(form).getAll("diagnostics");
  const grid = {};
  for (const control of $$("#settings [name]")) {
    const given = values(control);
    delete hyperparameters[control.name];
    if (given.length === 1) hyperparameters[control.name] = given[0];
    if (given.length > 1) grid[`hyperparameters.${control.name}`] = given;
  }
  return { changes, grid, points: Object.values(grid).reduce((points, list) => points * list.length, 1) };
}

if ($("#go")) {
  form.addEventListener("input", () => {
    const { points } = read();
    $("#go").textContent = points > 1 ? `Run a sweep of ${points} points` : "Run";
  });
  onSubmit(form, () => {
    const { changes, grid, points } = read();
    if (points > 1) return launch("/sweeps", { name: changes.name, base: { ...earlier, ...changes }, grid });
    return launch(`/experiments/${form.dataset.experiment}/rerun`, { changes });
  });
}
