import { onUpload } from "./actions.js";
import { call, send } from "./api.js";
import { $, $$, counted, download, el, meter, onSubmit, percent, table } from "./dom.js";

const SHOWN = 10;
// Showing the first predictions means predicting the file a second time, which is skipped for a large file.
const MAX_ROWS_TO_SHOW = 100_000;
const { experiment, kind } = $("#predictor").dataset;
const predict = async (body) => (await call("POST", `/experiments/${experiment}/predict`, body)).predictions;

function show(...parts) {
  $("#answer").replaceChildren(...parts.filter(Boolean));
  $("#answer").scrollIntoView({ block: "nearest" });
}

function showRow({ label, probabilities, rules, selected }) {
  const likeliest = Object.entries(probabilities).sort(([, one], [, other]) => other - one).slice(0, SHOWN);
  const agreement = (rule) => (rule.agrees ? el("span.badge.good", "agrees") : el("span.badge.warn", "disagrees"));
  const fired = rules?.map((rule) => [rule.name, rule.classes.join(" or "), agreement(rule)]);
  show(
    el("p.answer", label),
    table("Probabilities", ["Class", "Probability"], likeliest.map(([name, share]) => [name, el("span.share", meter(share), percent(share))])),
    fired && (fired.length ? table("Rules", ["Rule that fires", "It says", "The model"], fired) : el("p.muted", "No rule fires on this row.")),
    selected && el("p", `Columns selected for this row: ${selected.join(", ") || "none"}.`),
  );
}

function showSentence(words, { label, probabilities }) {
  const rows = words.map((word, at) => [word, el("strong", label[at]), percent(probabilities[at][label[at]])]);
  show(table("Tags", ["Word", "Tag", "Probability"], rows));
}

if ($("#row")) {
  onSubmit($("#row"), async () => {
    const isSentence = "sentence" in $("#row").dataset;
    const read = (text) => (isSentence ? (text.match(/\S+/g) ?? []) : text.trim() || null);
    const cells = $$("[data-column]").map((field) => [field.dataset.column, read(field.value)]);
    const [prediction] = await predict({ rows: [Object.fromEntries(cells)], explain: kind === "distill" });
    if (isSentence) showSentence(cells[0][1], prediction);
    else showRow(prediction);
  });
}

function summary({ label, probabilities, symbols, confidence }) {
  if (!symbols) return { Label: label, Probability: percent(probabilities[label]) };
  const read = Object.entries(symbols).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  return { Label: label, "Symbols read": read.join(", "), Confidence: percent(confidence) };
}

for (const input of $$("[data-upload]")) {
  onUpload(input, async ({ id, name, rows }) => {
    try {
      const predictions = rows > MAX_ROWS_TO_SHOW ? [] : await predict({ dataset: id });
      const csv = await (await send("GET", `/ui/experiments/${experiment}/predictions.csv?dataset=${id}`)).blob();
      const first = predictions.slice(0, SHOWN).map((prediction, at) => ({ Row: at + 1, ...summary(prediction) }));
      const save = el("button.primary", "Download all as CSV");
      save.addEventListener("click", () => download("predictions.csv", csv));
      show(
        el("p.muted", `${counted(predictions.length || rows, "answer")} for ${name}.`, predictions.length > SHOWN && ` These are the first ${SHOWN}.`),
        first.length > 0 && table("Answers", Object.keys(first[0]), first.map(Object.values)),
        el("p", save),
      );
    } finally {
      await send("DELETE", `/datasets/${id}`);
    }
  });
}
