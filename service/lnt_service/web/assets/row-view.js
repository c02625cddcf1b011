// Shows rows with whole cells, and marks the words that rules or a search look for.
import { el } from "./dom.js";

const LONG_CELL = 40;

export const isLong = (value) => typeof value === "string" && value.length > LONG_CELL;

/** A class keeps its colour everywhere. The golden angle keeps neighbouring hues apart. */
export function colored(element, position) {
  element.style.setProperty("--hue", 215 + 137.5 * position);
  return element;
}

export function cellView({ cells, matches = [] }, column) {
  const value = cells[column];
  if (value == null) return [el("span.muted", "–")];
  const own = matches.filter((match) => match.column === column);
  // The service counts Unicode characters, while JavaScript's string indices count UTF-16 units.
  const characters = [...String(value)];
  const cuts = [...new Set([0, characters.length, ...own.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  return cuts.slice(1).map((to, index) => {
    const text = characters.slice(cuts[index], to).join("");
    const names = own.filter(({ start, end }) => start < to && to <= end).map((match) => match.rule ?? "your search");
    return names.length ? Object.assign(el("mark", text), { title: `Matched by ${[...new Set(names)].join(", ")}` }) : text;
  });
}

/** One row by itself: its long texts first, then its other cells. */
export function rowView(row) {
  const columns = Object.keys(row.cells);
  const isText = (column) => isLong(row.cells[column]) || (columns.length <= 2 && String(row.cells[column]).includes(" "));
  const list = (kind, names) => names.length > 0 && el(kind, names.map((name) => el("div", el("dt", name), el("dd", cellView(row, name)))));
  return [list("dl.texts", columns.filter(isText)), list("dl.cells", columns.filter((name) => !isText(name)))];
}
