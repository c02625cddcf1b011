// The rule editor as a step of a project. Its statistics use the project's labels, and saving changes the project.
import { call, launch } from "./api.js";
import { history, reference, setUpCopying, setUpJson, setUpOpening } from "./dialogs.js";
import { $, attempt } from "./dom.js";
import { Editor } from "./editor.js";
import { address, project } from "./project.js";
import { saveVersion } from "./versions.js";

const { ruleSet, draft, features } = JSON.parse($("#editor").dataset.start);
const name = ({ version }) => `version ${version}`;
const task = { classes: project.classes, multiLabel: project.data.multi_label, features, feedback: { address: `${address}/rules/feedback` }, versionName: name };
const editor = new Editor(task, { name: ruleSet, version: project.rules_version, rules: project.rules });

const versions = {
  ...history(ruleSet),
  name,
  async save(rules, base_version) {
    const saved = await call("PUT", `${address}/rules`, { rules, base_version });
    return { name: ruleSet, version: saved.rules_version };
  },
};
const save = () => saveVersion(editor, versions, editor.base.version);

setUpOpening(editor, {
  own: new Option("This project's rules", ruleSet),
  open: (set) => editor.replace(set.rules, `Opened ${set.name === ruleSet ? name(set) : reference(set)}.`),
});
setUpJson(editor);
setUpCopying(editor);
$("#save-rules")?.addEventListener("click", ({ target }) => attempt(target, save));
$("#train")?.addEventListener("click", ({ target }) =>
  attempt(target, async () => {
    if (!(await save())) return;
    await editor.draftStored();
    await launch(`${address}/experiments`);
  }),
);

await editor.restoreDraft(draft);
if (editor.base.version < project.rules_version) {
  const [before, latest] = await Promise.all([versions.rulesAt(editor.base.version), versions.read()]);
  editor.mergeIn(before, latest);
}
