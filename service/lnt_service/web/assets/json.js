import { onUpload } from "./actions.js";
import { launch } from "./api.js";
import { $, $$, attempt, onSubmit, parseJson } from "./dom.js";
import { keepForm } from "./draft.js";

const form = $("#request");
const { text } = form.elements;
const toyFields = JSON.parse(form.dataset.toyFields);

function write(value) {
  text.value = value;
  text.dispatchEvent(new Event("input", { bubbles: true }));
}

function use(id) {
  const request = parseJson(text.value);
  const experiment = request.grid ? (request.base ??= {}) : request;
  // The toy task's sizes are numbers under names that mean something else for a table.
  const wasToy = !experiment.data?.dataset;
  const isToySetting = ([field, value]) => toyFields.includes(field) || (wasToy && typeof value === "number");
  const kept = Object.entries(experiment.data ?? {}).filter((setting) => !isToySetting(setting));
  experiment.data = { ...Object.fromEntries(kept), [$("#role").value]: id };
  write(JSON.stringify(request, null, 2));
}

for (const chip of $$("#tables button")) chip.addEventListener("click", () => attempt(chip, () => use(chip.dataset.id)));
for (const input of $$("[data-upload]")) onUpload(input, (table) => use(table.id));

onSubmit(form, () => {
  const request = parseJson(text.value);
  return launch(request?.grid ? "/sweeps" : "/experiments", request);
});

$("#start-over").addEventListener("click", () => confirm("Discard your changes to this request?") && write(text.defaultValue));
await keepForm(location.pathname + location.search, form);
