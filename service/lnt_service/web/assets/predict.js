import { onUpload } from "./actions.js";
import { call, launch } from "./api.js";
import { $, $$, counted, download, el, meter, onSubmit, percent, table } from "./dom.js";
import { reasons, warningNotes } from "./reasons.js";

const SHOWN = 10;
const SMALL_FILE_BYTES = 8 << 20;
const { experiment } = $("#predictor").dataset;
const predict = (body) => call("POST", `/experiments/${experiment}/predict`, body);

function show(...parts) {
  $("#answer").replaceChildren(...parts.filter(Boolean));
  $("#answer").scrollIntoView({ block: "nearest" });
}

function showRow(answer, cells) {
  const [prediction] = answer.predictions;
  const { label, labels, probabilities, rules, selected } = prediction;
  if (label === null) return show(el("p.muted", "An empty row has no answer. Fill in at least one cell."));
  const likeliest = Object.entries(probabilities).sort(([, one], [, other]) => other - one).filter(([name], at) => at < SHOWN || labels?.includes(name));
  const agreement = (rule) => (rule.agrees ? el("span.badge.good", "agrees") : el("span.badge.warn", "disagrees"));
  const fired = rules?.map((rule) => [rule.name, rule.classes.join(labels ? " and " : " or "), agreement(rule)]);
  show(
    ...warningNotes(answer),
    el("p.answer", labels ? labels.join(", ") || "No class applies" : label),
    table("Probabilities", ["Class", "Probability"], likeliest.map(([name, share]) => [name, el("span.share", meter(share), percent(share))])),
    ...reasons(prediction, cells),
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
    show();
    const isSentence = "sentence" in $("#row").dataset;
    const read = (text) => (isSentence ? (text.match(/\S+/g) ?? []) : text.trim() || null);
    const cells = $$("[data-column]").map((field) => [field.dataset.column, read(field.value)]);
    const row = Object.fromEntries(cells);
    const answer = await predict({ rows: [row], explain: !isSentence });
    if (isSentence) showSentence(cells[0][1], answer.predictions[0]);
    else showRow(answer, row);
  });
}

/** The first rows of a CSV text, each as a list of its cells. */
function firstRows(csv, count) {
  const rows = [[]];
  for (const [, quoted, plain, end] of csv.matchAll(/(?:"((?:[^"]|"")*)"|([^",\r]*))(,|\r\n)/gy)) {
    rows.at(-1).push(plain ?? quoted.replaceAll('""', '"'));
    if (end !== "," && rows.push([]) > count) break;
  }
  return rows.slice(0, -1);
}

/** The cells that identify a row, its answer, and the probability of that answer alone. */
function summary(headings, cells) {
  // The CSV puts an apostrophe before text that a spreadsheet would take for a formula.
  const plain = (text) => text.replace(/^'(?=\s*[-+=@])/, "");
  const row = Object.fromEntries(headings.map((heading, at) => [plain(heading), plain(cells[at])]));
  const shown = Object.entries(row).filter(([heading]) => !/^(probabilities|outputs)\.|^satisfiable$|^confidence$/.test(heading));
  const names = `probabilities.${row.label}` in row ? [row.label] : (row.label ?? "").split("|");
  const shares = "confidence" in row ? [row.confidence] : names.map((name) => row[`probabilities.${name}`]);
  const share = shares.filter(Boolean).map((each) => percent(Number(each))).join(", ");
  return { ...Object.fromEntries(shown), ["confidence" in row ? "confidence" : "probability"]: share };
}

/** A small file is answered at once. A large one becomes a batch, and this page is left for that batch's. */
async function predictFile(file, form) {
  form.set("file", file);
  if (file.size <= SMALL_FILE_BYTES) return { name: file.name, ...(await call("POST", `/ui/experiments/${experiment}/file/predict`, form)) };
  form.set("model", experiment);
  await launch("/batches", form);
}

function showFile(answer) {
  if (!answer) return;
  const { name, csv, notices } = answer;
  const [headings, ...rows] = firstRows(csv, SHOWN + 2);
  const first = rows.slice(0, SHOWN).map((cells) => summary(headings, cells));
  const save = el("button.primary", "Download all as CSV");
  save.addEventListener("click", () => download("predictions.csv", new Blob([csv], { type: "text/csv" })));
  show(
    el("p.muted", rows.length > SHOWN ? `The first ${SHOWN} answers for ${name}.` : `${counted(rows.length, "answer")} for ${name}.`),
    ...warningNotes(answer),
    ...notices.map((notice) => el("p.note.info.message", notice)),
    first.length > 0 && table("Answers", Object.keys(first[0]), first.map(Object.values)),
    el("p", save),
  );
}

for (const input of $$("[data-upload]")) {
  input.addEventListener("change", () => show());
  onUpload(input, showFile, predictFile);
}
