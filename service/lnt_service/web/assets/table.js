import { onUpload } from "./actions.js";
import { call, launch, send } from "./api.js";
import { $, $$, attempt, counted, onSubmit } from "./dom.js";
import { keepForm } from "./draft.js";

const label = $("#label");
let storeDraft;

function markLabel() {
  const isSeveral = $("#multi_label").value === "true";
  const ticked = isSeveral ? $$("[name=label_columns]:checked").map((box) => box.value) : [];
  label.disabled = ticked.length > 0;
  $("#classes").textContent = ticked.length ? `The labels are in the columns ${ticked.join(", ")}.` : label.selectedOptions[0].dataset.classes;
  for (const row of $$("[data-column]")) {
    const isLabel = (ticked.length ? ticked : [label.value]).includes(row.dataset.column);
    $(".badge.info", row).hidden = !isLabel;
    for (const control of $$("input, select", row)) control.disabled = isLabel;
  }
  for (const part of $$("[data-for-several], [data-for-names]")) {
    part.hidden = !isSeveral || ("forNames" in part.dataset && ticked.length > 0);
    for (const control of $$("input", part)) control.disabled = part.hidden || $("#multi_label").disabled;
  }
  for (const question of $$("[data-when-label]")) {
    question.hidden = label.disabled || question.dataset.whenLabel !== label.value;
    for (const box of $$("input", question)) box.disabled = question.hidden;
  }
}

if (label) {
  $("#choices").addEventListener("change", markLabel);
  addEventListener("pageshow", markLabel);
  $("#choices").addEventListener("restored", markLabel);
  markLabel();
}

for (const input of $$("[data-upload]")) {
  const select = $("select", input.closest(".field"));
  onUpload(input, (table) => {
    select.add(new Option(`${table.name} (${counted(table.rows, "row")})`, table.id, true, true));
    select.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

// Leave empty fields out of the query string.
$("#choices").addEventListener("formdata", ({ formData }) => {
  const entries = [...formData];
  for (const [name] of entries) formData.delete(name);
  for (const [name, value] of entries) if (value) formData.append(name, value);
});

// A project uses all its labels, so a limit on them leads to the rule editor alone.
const toProject = $("#to-project");
const projectText = toProject?.textContent;
for (const type of toProject ? ["input", "restored"] : []) {
  $("#choices").addEventListener(type, () => (toProject.textContent = $("[name=labeled]").value ? "Write rules" : projectText));
}

$("#choices").addEventListener("submit", (event) => {
  const choices = new URLSearchParams(new FormData(event.target));
  if (event.submitter !== toProject || choices.has("labeled")) return;
  event.preventDefault();
  attempt(event.submitter, async () => {
    const data = await call("GET", `/ui/data?${choices}`);
    await storeDraft?.();
    if (!choices.has("project")) return launch("/projects", { data });
    const address = `/projects/${encodeURIComponent(choices.get("project"))}`;
    await send("PATCH", address, { data });
    location.assign(`/ui${address}`);
  });
});

const reread = $("#reread");
if (reread) {
  onSubmit(reread, async () => {
    const options = Object.fromEntries([...new FormData(reread)].filter(([, value]) => value));
    const table = await call("POST", `/datasets/${reread.dataset.dataset}/reread`, options);
    const choices = new URLSearchParams(new FormData($("#choices")));
    choices.delete("dataset");
    location.assign(`/ui/tables/${table.id}?${choices}`);
  });
}

// Choices in the address were made a moment ago, so they come before those of the draft. A project has its own.
if (!$("[name=project]")) storeDraft = await keepForm(location.pathname, $("#choices"), { restore: !location.search });
for (const control of $$("#choices details :is(select, input)")) {
  if (control.type === "checkbox" ? control.checked : control.value) control.closest("details").open = true;
}
