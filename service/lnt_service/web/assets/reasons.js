// Shows what moved a prediction: a table of contributions, and each text with its words marked.
import { counted, el, table } from "./dom.js";

const SHOWN = 10;
const FAINTEST = 0.1;
const signed = (amount) => `${amount < 0 ? "−" : "+"}${Math.abs(amount).toFixed(2)}`;
const side = (amount) => (amount < 0 ? "against" : "for");
const largest = (entries) => entries.reduce((most, entry) => Math.max(most, Math.abs(entry.contribution)), 1e-9);

/** The element with `--size` set to a share from 0 to 1, which the stylesheet turns into a width or a shade. */
function sized(element, share) {
  element.style.setProperty("--size", share);
  return element;
}

/** The text as it was typed, with a mark on each word that matters. */
function markedText(text, words, label) {
  const most = largest(words);
  const parts = [];
  let end = 0;
  for (const { word, contribution } of words) {
    const start = text.indexOf(word, end);
    const share = Math.abs(contribution) / most;
    if (start < 0) continue;
    const mark = Object.assign(sized(el(`mark.${side(contribution)}`, word), share), { title: `${signed(contribution)} for ${label}` });
    parts.push(text.slice(end, start), share < FAINTEST ? word : mark);
    end = start + word.length;
  }
  return el("p.marked", parts, text.slice(end));
}

/** The elements that explain a prediction, or each of its labels. `cells` has the row as it was sent. */
export function reasons(prediction, cells) {
  const { label, labels, by_class: byClass } = prediction;
  if (!byClass) return reasonsFor(label, prediction, cells, "Contributions");
  return Object.entries(byClass).flatMap(([name, ofClass]) => [
    el("h3", labels.length ? `Why ${name}` : `The nearest class is ${name}`),
    ...reasonsFor(name, ofClass, cells, `Contributions to ${name}`),
  ]);
}

function reasonsFor(label, { score, base_score: base, contributions }, cells, title) {
  if (!contributions) return [];
  const most = largest(contributions);
  const amount = (value) => el("span.share", el("span.track", sized(el(`span.effect.${side(value)}`), Math.min(Math.abs(value) / most, 1))), signed(value));
  const what = ({ kind, name, words }) => (kind !== "column" ? `${kind}: ${name}` : words ? name : `${name} = ${cells[name] ?? "(missing)"}`);
  const rows = contributions.slice(0, SHOWN).map((entry) => [el("span.term", what(entry)), amount(entry.contribution)]);
  const rest = contributions.slice(SHOWN);
  if (rest.length) rows.push([counted(rest.length, "other"), amount(rest.reduce((sum, entry) => sum + entry.contribution, 0))]);
  const texts = contributions.filter((entry) => entry.words);
  return [
    ...texts.map(({ name, words }) => markedText((cells[name] ?? "").normalize("NFC"), words, label)),
    texts.length > 0 && el("p.hint", `Blue words with a solid line count for ${label}, and orange ones with a dotted line against it.`),
    rows.length > 0 && table(title, ["What moved the score", `For ${label}`], rows),
    el("p.hint", `The score is the log-odds of ${label}. An average row has ${signed(base)}, and this one has ${signed(score)}.`),
  ];
}

/** A note for each warning of an answer. */
export function warningNotes({ warnings = [], broken_columns: broken = [] }) {
  return [
    broken.length > 0 && el("p.note.bad.message", `Do not rely on these answers until you have corrected ${broken.join(", ")}.`),
    ...warnings.map((warning) => el("p.note.warn.message", warning)),
  ];
}
