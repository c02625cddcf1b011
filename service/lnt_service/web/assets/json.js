import { onUpload } from "./actions.js";
import { launch } from "./api.js";
import { $, $$, attempt, onSubmit, parseJson } from "./dom.js";

const text = $("#request").elements.text;

function use(id) {
  const request = parseJson(text.value);
  const experiment = request.grid ? (request.base ??= {}) : request;
  // Drop the toy task's data settings, which are not valid for a table.
  const kept = experiment.data?.dataset ? experiment.data : {};
  experiment.data = { ...kept, [$("#role").value]: id };
  text.value = JSON.stringify(request, null, 2);
}

for (const chip of $$("#tables button")) chip.addEventListener("click", () => attempt(chip, () => use(chip.dataset.id)));
for (const input of $$("[data-upload]")) onUpload(input, (table) => use(table.id));

onSubmit($("#request"), () => {
  const request = parseJson(text.value);
  return launch(request?.grid ? "/sweeps" : "/experiments", request);
});
