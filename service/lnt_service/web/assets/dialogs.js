// The editor's dialogs: opening a saved rule set, saving a version, and rules as JSON.
import { call } from "./api.js";
import { $, $$, attempt, counted, download, onSubmit, parseJson } from "./dom.js";

const address = (name) => `/rule-sets/${encodeURIComponent(name)}`;
const reference = ({ name, version, builtin }) => (builtin ? name : `${name}@${version}`);

function dialog(id, { prepare, submit }) {
  const box = $(`#${id}`);
  const form = $("form", box);
  $(`[data-dialog=${id}]`)?.addEventListener("click", () => {
    box.showModal();
    attempt(form, () => prepare(form.elements));
  });
  onSubmit(form, async () => {
    await submit(form.elements);
    box.close();
  });
  return form.elements;
}

export function setUpDialogs(editor) {
  for (const button of $$("[data-close]")) button.addEventListener("click", () => button.closest("dialog").close());

  async function listVersions({ set, version }) {
    version.replaceChildren();
    const name = set.value;
    const { items } = await call("GET", `${address(name)}/versions`);
    const text = (one) => [`Version ${one.version}`, counted(one.rule_count, "rule"), one.description].filter(Boolean).join(" · ");
    if (name === set.value) version.replaceChildren(...items.map((one) => new Option(text(one), reference(one))));
  }

  const opening = dialog("open", {
    async prepare(fields) {
      const sets = (await call("GET", "/rule-sets")).items.filter((set) => editor.isToy || !set.builtin);
      if (!sets.length) throw new Error("No rule set has been saved yet. Write some rules, and choose Save.");
      fields.set.replaceChildren(...sets.map((set) => new Option(set.name, set.name)));
      await listVersions(fields);
    },
    async submit({ version }) {
      const set = await call("GET", address(version.value));
      editor.replace(set.rules, `Opened ${reference(set)}.`, reference(set));
    },
  });
  opening.set.addEventListener("change", () => attempt(opening.version, () => listVersions(opening)));

  dialog("save", {
    prepare({ set, description }) {
      set.value = editor.version()?.includes("@") ? editor.version().split("@")[0] : set.value;
      description.value = "";
    },
    async submit({ set, description }) {
      const name = set.value.trim();
      if (!/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_. -]*$/u.test(name)) throw new Error("Use letters, digits, spaces and _ . - in the name.");
      const saved = await call("PUT", address(name), { rules: editor.rules(), description: description.value || null });
      editor.saved(reference(saved));
    },
  });

  const json = dialog("json", {
    prepare: ({ text }) => (text.value = JSON.stringify(editor.rules(), null, 2)),
    submit({ text }) {
      const given = parseJson(text.value);
      const rules = given?.rules ?? given;
      if (!Array.isArray(rules) || rules.some((rule) => rule?.constructor !== Object)) {
        throw new Error('Give a list of rules, such as [{"name": "young", "when": "age < 21", "then": "no"}].');
      }
      editor.replace(rules, `Imported ${counted(rules.length, "rule")}.`);
    },
  });
  json.file.addEventListener("change", async () => {
    json.text.value = await json.file.files[0].text();
    json.file.value = "";
  });
  json.download.addEventListener("click", () => download("rules.json", new Blob([json.text.value])));
}
