// The editor outside a project: on the toy task, or with the rules of an earlier experiment.
import { launch } from "./api.js";
import { reference, setUpJson, setUpOpening, setUpSaving } from "./dialogs.js";
import { $, onSubmit } from "./dom.js";
import { Editor } from "./editor.js";

const { experiment, base, draft, ...task } = JSON.parse($("#editor").dataset.start);
const { data } = experiment;
const editor = new Editor({ ...task, feedback: { address: "/rules/feedback", body: { data } }, versionName: reference }, base);

setUpOpening(editor, { builtins: !data.dataset, open: (set) => editor.replace(set.rules, `Opened ${reference(set)}.`, set) });
setUpSaving(editor);
setUpJson(editor);

const run = $("#run");
if (run) {
  onSubmit(run, () => {
    if (!editor.rules.length) throw new Error("Write at least one rule first.");
    const name = run.elements.title.value.trim() || run.elements.title.placeholder;
    const diagnostics = new FormData(run).getAll("diagnostics");
    const metric = run.elements.metric.value;
    return launch("/experiments", { ...experiment, name, metric, diagnostics, rules: editor.isSaved ? reference(editor.base) : editor.rules });
  });
}

await editor.restoreDraft(draft);
