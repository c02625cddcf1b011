// Starts a project's runs, and fetches its learning curve, which takes too long to hold up the page.
import { call, launch } from "./api.js";
import { curveView } from "./curve.js";
import { $, attempt, counted, onSubmit } from "./dom.js";
import { address } from "./project.js";

const run = $("#run");
if (run) {
  onSubmit(run, () => {
    const body = { name: run.elements.title.value.trim() || null, diagnostics: new FormData(run).getAll("diagnostics") };
    return launch(`${address}/experiments`, body);
  });
}

await attempt($("#curve figure"), async () => {
  const curve = await call("GET", `${address}/curve`).finally(() => ($("#trend").textContent = ""));
  $("#trend").textContent = curve.summary;
  if (!curve.points.length) return;
  $("#curve figure").prepend(curveView(curve));
  $("#curve figcaption").textContent =
    `A quick model's estimated score, with 95% intervals. Every point is scored on the same ${counted(curve.evaluated_rows, "row")}, none of them chosen by the model.`;
});
