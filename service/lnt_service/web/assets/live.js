// Keeps the page of an unfinished experiment or sweep up to date, and reloads it at the end.
import { call, freshCopy } from "./api.js";
import { $, $$, pause } from "./dom.js";

const PAUSE = 1500;
const results = $("#results");
let stale = false;
let connected = true;

function show({ status, progress }) {
  if (!["queued", "running"].includes(status)) return location.reload();
  const bar = $("#progress progress");
  const phase = status === "queued" ? "Waiting for a worker" : progress < 1 ? "Running" : "Measuring the results";
  stale ||= bar.value !== progress;
  bar.value = progress;
  $("#done").textContent = `${Math.floor(100 * progress)}%`;
  if ($("#phase").textContent !== phase) $("#phase").textContent = phase;
  if (status === "running") $("#no-workers")?.remove();
}

/** The service draws the curves. They are swapped in once loaded, so nothing flickers. */
async function redraw() {
  stale = false;
  const fresh = await freshCopy("#results");
  if (!fresh) return location.reload();
  await Promise.all($$("img", fresh).map((image) => Object.assign(image, { loading: "eager" }).decode()));
  if (!results.contains(document.activeElement)) results.replaceChildren(...fresh.children);
}

const { events, poll, record } = results.dataset;
if (events) {
  const source = new EventSource(events);
  source.addEventListener("epoch", () => (stale = true));
  source.addEventListener("progress", (event) => show(JSON.parse(event.data)));
  source.addEventListener("open", () => (connected = true));
  source.addEventListener("error", () => (connected = false));
  // The stream reconnects after an outage. It closes only if the experiment was deleted or the user is signed out.
  source.addEventListener("error", () => source.readyState === EventSource.CLOSED && pause(PAUSE).then(() => location.reload()));
}

for (;;) {
  await pause(PAUSE);
  try {
    if (poll || !connected) show(await call("GET", poll ?? record));
    if (stale && !document.hidden) await redraw();
    $("#progress .problem").textContent = "";
  } catch (error) {
    if (error.name === "EncodingError") continue;
    $("#phase").textContent = "Progress unknown";
    $("#progress .problem").textContent = `${error.message} This page keeps trying.`;
  }
}
