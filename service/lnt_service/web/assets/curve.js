// Draws a project's learning curve: the score against the number of labels, with its 95% interval as a band.
const [WIDTH, HEIGHT] = [520, 250];
const [LEFT, RIGHT, TOP, BOTTOM] = [44, 24, 12, 42];

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** About five round values that span `low` to `high`. */
function ticks(low, high) {
  const step = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5].find((each) => (high - low) / each <= 5) ?? 10;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}

export function curveView({ points, metric, summary }) {
  const format = (value, digits) => (metric === "log_loss" ? value.toFixed(2) : `${(100 * value).toFixed(digits)}%`);
  const levels = ticks(Math.min(...points.map(({ low }) => low)), Math.max(...points.map(({ high }) => high)));
  // Each point has twice the labels of the one before, so equal steps make a logarithmic axis.
  const x = (index) => LEFT + (WIDTH - LEFT - RIGHT) * (points.length > 1 ? index / (points.length - 1) : 0.5);
  const y = (value) => TOP + ((HEIGHT - TOP - BOTTOM) * (levels.at(-1) - value)) / (levels.at(-1) - levels[0]);
  const line = (field) => points.map((point, index) => `${x(index)},${y(point[field])}`);
  return shape(
    "svg",
    { class: "curve", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary },
    ...levels.flatMap((level) => [
      shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(level), y2: y(level) }),
      shape("text", { x: LEFT - 10, y: y(level) + 4, "text-anchor": "end" }, format(level, 0)),
    ]),
    shape("polygon", { points: [...line("low"), ...line("high").reverse()].join(" ") }),
    shape("polyline", { points: line("value").join(" ") }),
    ...points.flatMap(({ labels, value, low, high }, index) => [
      shape("path", { d: `M${x(index)},${y(low)}V${y(high)}` }),
      shape("circle", { cx: x(index), cy: y(value), r: 4.5 }, shape("title", {}, `${format(value, 1)} (${format(low, 1)} to ${format(high, 1)})`)),
      shape("text", { x: x(index), y: HEIGHT - BOTTOM + 18, "text-anchor": "middle" }, labels.toLocaleString("en")),
    ]),
    shape("text", { x: (LEFT + WIDTH - RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, "Labels"),
  );
}
