// Comparing and merging lists of rules, which are matched by name.
import { same } from "./dom.js";

export const isDefaultName = (name) => /^rule_\d+$/.test(name);

/** A default name that none of these rules has. */
export function freeName(rules) {
  const numbers = rules.filter((rule) => isDefaultName(rule.name)).map((rule) => Number(rule.name.slice("rule_".length)));
  return `rule_${Math.max(0, ...numbers) + 1}`;
}

/** A draft may use a name twice, so each key also counts the earlier rules of that name. */
function byName(rules) {
  const counts = new Map();
  return new Map(rules.map((rule) => [`${counts.set(rule.name, (counts.get(rule.name) ?? 0) + 1).get(rule.name)} ${rule.name}`, rule]));
}

export const changedFields = (before = {}, after = {}) => Object.keys({ ...before, ...after }).filter((field) => !same(before[field], after[field]));

/** Each rule that differs, as `{before, after}`. One of the two is missing if the rule was added or removed. */
export function changes(first, second) {
  const [before, after] = [byName(first), byName(second)];
  const pairs = [...new Set([...before.keys(), ...after.keys()])].map((key) => ({ before: before.get(key), after: after.get(key) }));
  return pairs.filter((pair) => !same(pair.before, pair.after));
}

/**
 * Apply my changes to their rules. Each side is `{before, after}`, since the server's copy of the common version spells
 * out defaults that the editor's does not. Where both changed a rule, both forms are kept, and `conflicts` has its name.
 */
export function mergeRules(mine, theirs) {
  const [myBefore, myAfter, theirBefore, theirAfter] = [mine.before, mine.after, theirs.before, theirs.after].map(byName);
  const rules = [];
  const conflicts = [];
  const renamed = [];
  for (const key of new Set([...theirAfter.keys(), ...myAfter.keys()])) {
    const [my, their] = [myAfter.get(key), theirAfter.get(key)];
    const myFields = changedFields(myBefore.get(key), my);
    if (!myFields.length) rules.push(their);
    else if (same(theirBefore.get(key), their)) rules.push(my);
    else if (my && their && myFields.every((field) => same(my[field], their[field]))) rules.push(their);
    else if (!myBefore.has(key) && isDefaultName(my.name)) {
      rules.push(their);
      renamed.push(my);
    } else if (my || their) {
      rules.push(their, my);
      conflicts.push((my ?? their).name);
    }
  }
  const kept = rules.filter(Boolean);
  for (const rule of renamed) kept.push({ ...rule, name: freeName(kept) });
  return { rules: kept, conflicts };
}
