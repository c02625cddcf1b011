// A project's rows: searching them, turning a search into a rule, importing labels and appending rows.
import { onUpload } from "./actions.js";
import { call, send } from "./api.js";
import { $, $$, attempt, counted, dialog, el, onSubmit } from "./dom.js";
import { Labeler } from "./labeler.js";
import { freeName } from "./merge.js";
import { setUpPalette } from "./palette.js";
import { address, labelStore, project, refreshProject } from "./project.js";

const PAGE = 25;
const labeler = new Labeler({ ...labelStore, isList: true });
const form = $("#search");
const { where, among } = form.elements;
/** The search whose rows are shown, which is not always what the form now holds. */
let shown;
let searches = 0;

async function show(query) {
  const number = ++searches;
  const given = Object.entries({ ...query, limit: PAGE }).filter(([, value]) => value !== "");
  const { rows, count, by_class } = await call("GET", `${address}/rows?${new URLSearchParams(given)}`);
  if (number !== searches) return;
  shown = query;
  labeler.show(rows, "No row matches.");
  const labels = Object.entries(by_class).filter(([, labeled]) => labeled).sort(([, one], [, other]) => other - one);
  const range = count > PAGE ? `${(query.offset + 1).toLocaleString("en")} to ${(query.offset + rows.length).toLocaleString("en")} of ` : "";
  $("#found").textContent = range + counted(count, "row");
  $("#found-labels").textContent = labels.length ? `Labels: ${labels.slice(0, 5).map(([name, labeled]) => `${labeled} ${name}`).join(", ")}` : "";
  $("#earlier").hidden = !query.offset;
  $("#later").hidden = query.offset + PAGE >= count;
  const maker = $("#make-rule");
  if (!maker) return;
  maker.hidden = !query.where;
  $("#made").replaceChildren();
  if (labels.length && !query.offset) maker.elements.then.value = labels[0][0];
}

async function search() {
  const [field, ...value] = among.value.split(":");
  await show({ where: where.value.trim(), ...(field && { [field]: value.join(":") }), offset: 0 });
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
}

onSubmit(form, search);
among.addEventListener("change", () => form.requestSubmit());
for (const [button, step] of [[$("#earlier"), -PAGE], [$("#later"), PAGE]]) {
  button.addEventListener("click", () => attempt(button, () => show({ ...shown, offset: shown.offset + step }).then(() => form.scrollIntoView())));
}
setUpPalette(() => where);

if ($("#make-rule")) {
  onSubmit($("#make-rule"), async () => {
    await refreshProject();
    const { rules, rules_version } = project;
    const rule = { name: freeName(rules), when: shown.where, then: $("#make-rule").elements.then.value };
    const known = rules.find(({ when, then }) => when === rule.when && then === rule.then);
    if (!known) await send("PUT", `${address}/rules`, { rules: [...rules, rule], base_version: rules_version });
    const link = Object.assign(el("a", (known ?? rule).name), { href: `/ui${address}/rules` });
    $("#made").replaceChildren(known ? "That is already " : "Saved as ", link, ".");
  });
}

for (const input of $$("#import [data-upload]")) {
  onUpload(input, async ({ id, name }) => {
    try {
      const { batch, rows } = await call("POST", `${address}/labels/import`, { dataset: id });
      const undo = batch && el("button.quiet", "Undo the import");
      const finish = (...message) => ($("#imported").replaceChildren(...message), Promise.all([refreshProject(), search()]));
      undo?.addEventListener("click", () => attempt(undo, () => send("POST", `${address}/labels/undo`, { batch }).then(() => finish("Undone."))));
      await finish(`${name} changed ${counted(rows.length, "label")}. `, undo ?? "");
    } finally {
      await send("DELETE", `/datasets/${id}`);
    }
  });
}

for (const input of $$("#append [data-upload]")) {
  onUpload(input, ({ id }) => send("POST", `${address}/rows`, { dataset: id }).then(() => location.reload()));
}

if ($("#settings")) {
  dialog("settings", { submit: ({ title, metric }) => send("PATCH", address, { name: title.value.trim(), metric: metric.value }).then(() => location.reload()) });
}

for (const [name, value] of new URLSearchParams(location.search)) if (form.elements[name]) form.elements[name].value = value;
await attempt(form, search);
