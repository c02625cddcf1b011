// Shows what each point of the precision-recall curve would flag and miss, and changes the experiment's decision.
import { send } from "./api.js";
import { $, attempt, onSubmit } from "./dom.js";

const form = $("#change-decision");
const { point, outcome, positive, by, value } = form.elements;
const curves = JSON.parse(form.dataset.curves);
// With several labels a row, these are the thresholds that the user has set so far. Otherwise it is null.
const thresholds = JSON.parse(form.dataset.thresholds);
const curve = () => curves[positive.selectedIndex];
$("#decision .stack").append(form);

function showPoint() {
  const { threshold, text } = curve().points[point.value];
  outcome.value = point.ariaValueText = `A threshold of ${threshold.toPrecision(3)} ${text}.`;
  by.value = "threshold";
  value.value = threshold.toPrecision(3);
}

function showCurve() {
  const { points, recall } = curve();
  point.max = points.length - 1;
  point.value = points.findIndex((each) => each.recall >= recall);
  showPoint();
}

const change = (method, body) => send(method, form.dataset.address, body).then(() => location.reload());

point.addEventListener("input", showPoint);
positive.addEventListener("change", showCurve);
by.addEventListener("change", () => (value.value = ""));
onSubmit(form, () => {
  const { name, points } = curve();
  const { threshold } = points[point.value];
  // The slider's threshold is sent in full, because the rounded one could flag other rows than the text says.
  const number = by.value === "threshold" && value.value === threshold.toPrecision(3) ? threshold : value.valueAsNumber;
  if (thresholds && by.value === "threshold") return change("PUT", { thresholds: { ...thresholds, [name]: number } });
  return change("PUT", by.value === "costs" ? { costs: { [name]: number } } : { positive_class: name, [by.value]: number });
});
const reset = $("#default-decision");
reset?.addEventListener("click", () => attempt(reset, () => change("DELETE")));
showCurve();
