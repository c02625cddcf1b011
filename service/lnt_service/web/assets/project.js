// What all pages of a project share: its record, the counts of its labels, and the dialog for its classes.
import { call } from "./api.js";
import { $, $$, counted, dialog, el, meter } from "./dom.js";
import { colored } from "./row-view.js";

export const project = JSON.parse($("#project").dataset.record);
export const address = `/projects/${project.id}`;

function showCounts() {
  $("#counts").textContent = `${counted(project.rows, "row")} · ${project.labeled.toLocaleString("en")} labeled`;
  const lines = project.classes.map((name, position) => {
    const count = project.by_class[name] ?? 0;
    return colored(el("li.class", el("span", name), meter(count / Math.max(project.labeled, 1)), el("span.number", count.toLocaleString("en"))), position);
  });
  $("#class-counts")?.replaceChildren(...lines);
}

export async function refreshProject() {
  Object.assign(project, await call("GET", address));
  showCounts();
}

/** For a `Labeler`. A skipped row keeps the label that it has, so nothing is sent for it. */
export const labelStore = {
  async save({ row, before, label, skipped }) {
    if (!(skipped || before.skipped) || label !== before.label) await call("PUT", `${address}/labels`, { labels: [{ row: row.row, label }] });
  },
  // The counts are only a convenience, and the next label tries again.
  saved: () => refreshProject().catch(() => {}),
};

if ($("#classes")) {
  dialog("classes", {
    async submit({ added }) {
      const renamed = $$("#classes [data-class]").filter((input) => input.value.trim() !== input.dataset.class);
      const rename = Object.fromEntries(renamed.map((input) => [input.dataset.class, input.value.trim()]));
      const add = added.value.split("\n").map((name) => name.trim()).filter(Boolean);
      await call("PATCH", `${address}/classes`, { add, rename });
      location.reload();
    },
  });
}
showCounts();
