// Labeling the rows that the project hands out, or looking again at labels that may be wrong.
import { call, launch } from "./api.js";
import { $, attempt, pause } from "./dom.js";
import { Labeler } from "./labeler.js";
import { address, labelStore } from "./project.js";

const BATCH = 10;
const WAITING = "Choosing rows…";
const RETRY_PAUSE = 1500;
const isReview = $("#labeler").dataset.name === "review";
// Two tabs get different rows, even if they share a token or there is none.
const tab = (sessionStorage.labeler ??= Math.random().toString(36).slice(2));
let loading = false;

async function nextRows() {
  const query = new URLSearchParams({ count: BATCH, labeler: tab });
  for (const { row } of labeler.rows.filter((row) => row.skipped)) query.append("skip", row);
  return (await call("GET", `${address}/next?${query}`)).rows;
}

async function doubtedRows() {
  const { rows } = await call("GET", `${address}/review?count=${2 * BATCH}`);
  const seen = new Set(labeler.rows.map(({ row }) => row));
  return rows.filter(({ row }) => !seen.has(row)).map((row) => ({ ...row, answered: false }));
}

async function loadMore() {
  if (loading) return;
  loading = true;
  labeler.say(WAITING);
  for (;;) {
    try {
      const rows = await (isReview ? doubtedRows() : nextRows());
      const none = isReview ? "No label looks wrong to the model." : "No rows are left to label.";
      labeler.append(rows, rows.length ? WAITING : none);
      break;
    } catch (error) {
      labeler.say(error.message);
      if (error.status < 500) break;
      await pause(RETRY_PAUSE);
    }
  }
  loading = false;
}

const labeler = new Labeler({ ...labelStore, finished: loadMore });
$("#train")?.addEventListener("click", ({ target }) => attempt(target, () => labeler.allSaved.then(() => launch(`${address}/experiments`))));
// A viewer cannot label, and would only keep rows from those who can.
if (isReview || $("#class-buttons")) await loadMore();
else labeler.say("Labeling needs an editor's token.");
