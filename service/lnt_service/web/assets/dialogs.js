// The editor's dialogs: opening a version of a rule set, saving one, and rules as JSON.
import { call } from "./api.js";
import { $, attempt, counted, dialog, download, parseJson } from "./dom.js";
import { changesView, saveVersion, versionText } from "./versions.js";

const address = (name) => `/rule-sets/${encodeURIComponent(name)}`;
export const reference = ({ name, version, builtin }) => (builtin ? name : `${name}@${version}`);

export function history(name, description) {
  const read = (version) => call("GET", address(version ? `${name}@${version}` : name));
  return {
    read,
    name: reference,
    rulesAt: async (version) => (version ? (await read(version)).rules : []),
    save: (rules, base_version) => call("PUT", address(name), { rules, base_version, description }),
  };
}

/** `own` is an option to offer before the saved rule sets. */
export function setUpOpening(editor, { builtins, own, open }) {
  async function showChanges({ set, version }) {
    const [name, number] = [set.value, Number(version.value)];
    const rules = await Promise.all([number - 1, number].map(history(name).rulesAt));
    if (name === set.value && number === Number(version.value)) $("#open-changes").replaceChildren(changesView(...rules));
  }

  async function listVersions(fields) {
    const name = fields.set.value;
    fields.version.replaceChildren();
    const { items } = await call("GET", `${address(name)}/versions`);
    if (name !== fields.set.value) return;
    fields.version.replaceChildren(...items.map((one) => new Option(versionText(one), one.version)));
    await showChanges(fields);
  }

  const fields = dialog("open", {
    async prepare({ set }) {
      const sets = (await call("GET", "/rule-sets")).items.filter((one) => builtins || !one.builtin);
      if (!sets.length && !own) throw new Error("No rule set has been saved yet.");
      set.replaceChildren(...(own ? [own] : []), ...sets.map(({ name }) => new Option(name, name, false, name === editor.base.name)));
      await listVersions(fields);
    },
    submit: async ({ set, version }) => open(await history(set.value).read(version.value)),
  });
  fields.set.addEventListener("change", () => attempt(fields.set, () => listVersions(fields)));
  fields.version.addEventListener("change", () => attempt(fields.version, () => showChanges(fields)));
}

function checkedName(control) {
  const name = control.value.trim();
  if (!/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_. -]*$/u.test(name)) throw new Error("Use letters, digits, spaces and _ . - in the name.");
  return name;
}

/** Save a copy of a project's rules, for other projects and for experiments. */
export function setUpCopying(editor) {
  dialog("save", {
    async submit({ set, description }) {
      const name = checkedName(set);
      const latest = (await call("GET", "/rule-sets")).items.find((one) => one.name === name && !one.builtin);
      if (latest && !confirm(`${name} exists. ${versionText(latest)}. Make these rules its next version?`)) return;
      const saved = await history(name, description.value || null).save(editor.rules, latest?.version ?? 0);
      editor.changed(`Copied to ${reference(saved)}.`);
    },
  });
}

export function setUpSaving(editor) {
  dialog("save", {
    prepare({ set, description }) {
      if (editor.base.name && !editor.base.builtin) set.value = editor.base.name;
      description.value = "";
    },
    async submit({ set, description }) {
      const name = checkedName(set);
      await saveVersion(editor, history(name, description.value || null), name === editor.base.name ? editor.base.version : 0);
    },
  });
}

export function setUpJson(editor) {
  const fields = dialog("json", {
    prepare: ({ text }) => (text.value = JSON.stringify(editor.rules, null, 2)),
    submit({ text }) {
      const given = parseJson(text.value);
      const rules = given?.rules ?? given;
      if (!Array.isArray(rules) || rules.some((rule) => rule?.constructor !== Object)) {
        throw new Error('Give a list of rules, such as [{"name": "young", "when": "age < 21", "then": "no"}].');
      }
      editor.replace(rules, `Imported ${counted(rules.length, "rule")}.`);
    },
  });
  fields.file.addEventListener("change", async () => {
    fields.text.value = await fields.file.files[0].text();
    fields.file.value = "";
  });
  fields.download.addEventListener("click", () => download("rules.json", new Blob([fields.text.value])));
}
