// Saving the editor's rules as a version without undoing anyone else's, and showing how versions differ.
import { $, brief, copy, counted, el } from "./dom.js";
import { changedFields, changes } from "./merge.js";

export function versionText({ version, rule_count, created_by, created_at, description }) {
  const date = created_at && new Date(created_at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return [`Version ${version}`, counted(rule_count, "rule"), created_by, date, description].filter(Boolean).join(" · ");
}

function fieldChange(field, before, after) {
  if (field !== "terms") return el("code.below", `${field}: `, el("del", brief(before)), " ", el("ins", brief(after)));
  const without = (terms = [], others) => [...new Set(terms).difference(new Set(others))].join(", ");
  return el("code.below", "terms: ", el("del", without(before, after)), " ", el("ins", without(after, before)));
}

export function changesView(first, second) {
  const items = changes(first, second).map(({ before, after }) => {
    const rule = after ?? before;
    const [tone, word] = !before ? ["info", "added"] : !after ? ["bad", "removed"] : ["warn", "changed"];
    const condition = rule.terms ?? rule.when ?? rule.formula ?? rule.coefficients ?? rule.guess ?? rule.probabilities;
    const conclusion = rule.then_not ? `not ${brief(rule.then_not)}` : (rule.then ?? rule.positive_class);
    const details = before && after
      ? changedFields(before, after).map((field) => fieldChange(field, before[field], after[field]))
      : el("code.below", brief(condition), conclusion && ` → ${brief(conclusion)}`);
    return el("li", el(`span.badge.${tone}`, word), " ", el("strong", rule.name), details);
  });
  return items.length ? el("ul.changes", items) : el("p.muted", "The rules are the same.");
}

async function askHowToSave(latest, before) {
  const dialog = $("#conflict");
  $("#conflict-version").textContent = versionText(latest);
  $("#conflict-changes").replaceChildren(changesView(before, latest.rules));
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue;
}

/**
 * Save the editor's rules, and return whether that happened. If someone has saved meanwhile, the user may merge.
 *
 * `history.save(rules, baseVersion)` returns the new version, and `history.read(version)` a saved one, or the latest.
 * Version 0 is the empty one before the first.
 */
export async function saveVersion(editor, history, baseVersion) {
  const sent = copy(editor.rules);
  try {
    const saved = await history.save(sent, baseVersion);
    editor.saved({ ...saved, rules: sent }, `Saved as ${history.name(saved)}.`);
    return true;
  } catch (error) {
    const latest = error.status === 409 && (await history.read());
    if (!latest || latest.builtin || latest.version === baseVersion) throw error;
    const before = await history.rulesAt(baseVersion);
    const answer = await askHowToSave(latest, before);
    if (answer === "merge" && baseVersion !== editor.base.version) editor.base = { rules: [] };
    if (!answer || (answer === "merge" && editor.mergeIn(before, latest).length)) return false;
    return saveVersion(editor, history, latest.version);
  }
}
