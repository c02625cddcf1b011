// Shows one rule's statistics, errors and sample rows, as POST /rules/feedback returns them.
import { $$, counted, el, meter, percent, table } from "./dom.js";

const FLAGS = {
  never_fires: ["warn", "never fires"],
  untested: ["warn", "fires on no labeled row"],
  unreliable: ["bad", "worse than chance"],
  duplicate: ["warn", "repeats another"],
  opposed: ["warn", "opposes another"],
};
const CONTROLS = { name: "name", when: "when", formula: "when", then: "then", then_not: "then", positive_class: "then" };

/** `answer` is missing for a rule that has no condition yet. */
export function showFeedback(row, answer) {
  const { figures, mistake, warnings = [] } = answer ?? {};
  for (const control of $$("[aria-invalid]", row.element)) control.ariaInvalid = null;
  if (mistake?.field in CONTROLS) row.control(CONTROLS[mistake.field])?.setAttribute("aria-invalid", "true");
  row.element.classList.toggle("broken", Boolean(mistake));
  row.control("rows").hidden = !figures;
  const [view, hint] = row.isBetweenClasses
    ? [obeyedView, "Write a formula over the classes to see how often your labels obey it."]
    : [figuresView, "Write a condition to see where it fires."];
  row.feedback.replaceChildren(
    mistake ? mistakeView(mistake, row.rule.when ?? row.rule.formula) : figures ? view(figures) : el("p.hint", hint),
    ...warnings.map((warning) => el("p.note.warn.message", warning)),
  );
}

export function mistakeView({ message, span }, when) {
  // The service counts Unicode characters, while JavaScript's string indices count UTF-16 units.
  const part = (from, to) => [...when].slice(from, to).join("");
  const place = span && el("code", part(0, span[0]), el("mark", part(...span) || " "), part(span[1]));
  // A `.message` gets a capital letter, which would misspell a quoted name or a function.
  return el("div.note.bad.mistake", place, el(/^(['"`]|\w+\()/.test(message) ? "p" : "p.message", message));
}

export function figuresView({ coverage, accuracy, support, lift, lift_low, lift_high, conflict, flags }) {
  const figure = (name, share, rest) => el("span.figure", `${name} `, el("strong", percent(share)), rest, " ");
  const ratio = (value) => value.toFixed(value < 2 ? 2 : 1);
  return el(
    "p.figures",
    figure("Covers", coverage, meter(coverage)),
    accuracy !== null && figure("Right on", accuracy, ` of ${counted(support, "label")}`),
    lift !== null && el("span.figure", "Lift ", el("strong", `${ratio(lift)}×`), ` (${ratio(lift_low)} to ${ratio(lift_high)}) `),
    conflict !== null && figure("Conflicts", conflict),
    flags.map((flag) => el(`span.badge.${FLAGS[flag][0]}`, FLAGS[flag][1])),
  );
}

function obeyedView({ accuracy, support, base_rate, flags, hard }) {
  if (!support) return el("p.figures", "There are no labels to test it on yet.");
  return el(
    "p.figures",
    el("span.figure", "Holds on ", el("strong", percent(accuracy)), ` of ${counted(support, "label")} `),
    el("span.figure", "By chance ", el("strong", percent(base_rate)), " "),
    hard && accuracy < 1 && el("span.badge.warn", "hard, but labels break it"),
    flags.includes("unreliable") && el("span.badge.bad", FLAGS.unreliable[1]),
  );
}

export function showSamples(row, samples) {
  row.samples.hidden = !samples;
  row.control("rows").ariaExpanded = String(Boolean(samples));
  if (!samples) return row.samples.replaceChildren();
  const { columns, fires, wrong, conflicts } = samples;
  const conflicting = Object.entries(conflicts).map(([name, count]) => `${name} (${counted(count, "row")})`);
  const broken = wrong.count ? `Broken by ${counted(wrong.count, "labeled row")}` : "Broken by no labeled row";
  if (row.isBetweenClasses) return row.samples.replaceChildren(sampleView(broken, wrong, columns));
  const parts = [
    sampleView(`Fires on ${counted(fires.count, "row")}`, fires, columns),
    fires.count > 0 && sampleView(wrong.count ? `Wrong on ${counted(wrong.count, "labeled row")}` : "Wrong on no labeled row", wrong, columns),
    conflicting.length > 0 && el("p", el("strong", "Contradicted by "), conflicting.join(", ")),
  ];
  row.samples.replaceChildren(...parts.filter(Boolean));
}

function sampleView(title, { count, rows }, columns) {
  const heading = el("h3", title, count > rows.length && el("span.hint", ` The first ${rows.length}`));
  if (!count) return heading;
  const lines = rows.map(({ table, row, identifier, label, cells }) => [
    el("span.muted", `${table === "validation" ? "validation " : ""}${row + 1}`, Object.entries(identifier).map((cell) => el("small.below", cell.join(" ")))),
    label ?? el("span.muted", "–"),
    ...columns.map((column) => cellView(cells[column])),
  ]);
  return el("div", heading, table(title, ["Row", "Label", ...columns], lines));
}

function cellView(value) {
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
  return value?.length > 30 ? el("div.text", value) : value;
}
