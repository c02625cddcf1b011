// Labeling an audit's rows, which come without either model's answer, and showing its verdict once a round is complete.
import { call } from "./api.js";
import { $, counted, onSubmit } from "./dom.js";
import { Labeler } from "./labeler.js";

let audit = JSON.parse($("#audit").dataset.start);
const address = `/audits/${audit.id}`;
const extend = $("#extend");

function showProgress() {
  const { count, remaining, available, verdict } = audit;
  Object.assign($("#audit progress"), { max: count || 1, value: count - remaining });
  $("#answered").textContent = `${count - remaining} of ${counted(count, "row")}`;
  const [finding, ...detail] = verdict.summary.split(": ");
  Object.assign($("#verdict"), { hidden: remaining > 0, className: `card verdict ${verdict.outcome}` });
  $("#verdict h2").textContent = finding;
  $("#verdict .lead").textContent = detail.join(": ");
  if (!extend) return;
  extend.hidden = !available;
  Object.assign(extend.elements.count, { max: available, value: Math.min(verdict.audit_rows ?? count, available) });
  $("button", extend).classList.toggle("primary", verdict.outcome === "inconclusive");
}

const labeler = new Labeler({
  async save({ row, label, skipped }) {
    audit = await call("PUT", `${address}/labels`, { labels: [skipped ? { row: row.row, skip: true } : { row: row.row, label }] });
  },
  saved: showProgress,
  finished: () => $("#verdict").scrollIntoView({ block: "nearest" }),
});

function showAudit() {
  showProgress();
  labeler.show(audit.rows.map((row) => ({ ...row, reason: null })), audit.count ? "Every row has an answer. Go back with ↑ to correct one." : "There is nothing to label.");
}

if (extend) {
  onSubmit(extend, async () => {
    audit = await call("POST", `${address}/extend`, { count: extend.elements.count.valueAsNumber });
    document.activeElement.blur();
    showAudit();
  });
}
showAudit();
