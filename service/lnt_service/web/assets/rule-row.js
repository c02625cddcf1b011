// One rule's controls. They change the rule's JSON in place, so fields that have no control here are kept.
import { $, counted, el } from "./dom.js";
import { isDefaultName } from "./merge.js";

const KEYWORD = /^(and|or|not|in|true|false|forall|exists)$/i;
const BARE_NAME = /^[\p{L}_][\p{L}\p{N}_]*$/u;
const FIELDS = ["name", "when", "then", "then_not", "else", "weight", "confidence", "soft", "description", "formula", "hard"];

const isLinear = (rule) => "coefficients" in rule || "positive_class" in rule;
const readsGuesses = (rule) => "guess" in rule || "probabilities" in rule;
/** An imported rule with a misspelled `when` is not blank: it goes to the service, which names the mistake. */
export const isBlank = (rule) => !String(rule.when ?? rule.formula ?? "").trim() && Object.keys(rule).every((key) => FIELDS.includes(key));
export const quoted = (name) => (BARE_NAME.test(name) && !KEYWORD.test(name) ? name : `\`${name.replaceAll("`", "``")}\``);

let rowCount = 0;

export class RuleRow {
  /** `unusedName()` gives the name to use if the user clears the rule's own. */
  constructor(rule, { classes, multiLabel, features }, unusedName) {
    Object.assign(this, { rule, classes, multiLabel, features, isBetweenClasses: "formula" in rule || "hard" in rule });
    this.element = $("#rule").content.firstElementChild.cloneNode(true);
    this.feedback = Object.assign($(".feedback", this.element), { id: `feedback-${rowCount++}` });
    this.samples = $(".samples", this.element);
    this.#bindName(unusedName);
    this.control("when").setAttribute("aria-describedby", this.feedback.id);
    if (readsGuesses(rule)) this.#showGuessRule();
    else if (this.isBetweenClasses) this.#showClassRule();
    else {
      if (isLinear(rule)) this.#showLinearRule();
      else if ("terms" in rule) this.#showTermRule();
      else this.#bind(this.control("when"), "when");
      this.#fillThenMenu();
    }
    this.control("options").addEventListener("click", () => this.#toggleOptions());
  }

  control(name) {
    return $(`[name=${name}]`, this.element);
  }

  /** An emptied control removes its field, which then takes its default. */
  #bind(control, field) {
    const property = control.type === "checkbox" ? "checked" : "value";
    control[property] = this.rule[field] ?? "";
    control.addEventListener("input", () => {
      if (!control[property]) this.rule[field] = undefined;
      else this.rule[field] = control.type === "number" ? control.valueAsNumber : control[property];
    });
    return control;
  }

  /** A default name is shown as a placeholder, so that the user can simply type another. */
  #bindName(unusedName) {
    const control = this.control("name");
    control[isDefaultName(this.rule.name) ? "placeholder" : "value"] = this.element.ariaLabel = this.rule.name;
    control.addEventListener("input", () => {
      if (!control.value) control.placeholder = unusedName();
      this.rule.name = this.element.ariaLabel = control.value || control.placeholder;
    });
  }

  #fillThenMenu() {
    const fields = isLinear(this.rule) ? ["positive_class"] : ["then", "then_not"];
    const current = fields.find((field) => this.rule[field] != null);
    const offered = fields.slice(0, this.multiLabel || this.classes.length > 2 ? 2 : 1).flatMap((field) => this.classes.map((name) => [field, name]));
    this.#fillMenu(this.control("then"), offered, current && [current, this.rule[current]], fields);
  }

  /** Fill a menu with [field, value] choices. The rule's current choice, such as a list of classes, is added if missing. */
  #fillMenu(select, offered, current, fields) {
    const joint = (field) => (field === "then_not" ? " and not " : this.multiLabel ? " and " : " or ");
    const text = ([field, value]) => (value == null ? "abstain" : (field === "then_not" ? "not " : "") + [value].flat().join(joint(field)));
    const choices = !current || offered.some((choice) => text(choice) === text(current)) ? offered : [current, ...offered];
    select.append(...choices.map((choice) => new Option(text(choice))));
    select.selectedIndex = current ? choices.map(text).indexOf(text(current)) : -1;
    select.addEventListener("input", () => {
      for (const field of fields) delete this.rule[field];
      const [field, value] = choices[select.selectedIndex];
      if (value != null) this.rule[field] = value;
    });
    return select;
  }

  #factors() {
    const { coefficients } = this.rule;
    return Object.keys(coefficients ?? {}).map((key) => [key, Array.isArray(coefficients) ? (this.features[key] ?? "?") : key]);
  }

  #showLinearRule() {
    const terms = this.#factors().map(([key, column]) => [this.rule.coefficients[key], ` * ${quoted(column)}`]);
    const sum = [...terms, [this.rule.bias, ""]].filter(([factor]) => factor).map(([factor, rest]) => factor + rest).join(" + ");
    const value = `${sum.replaceAll("+ -", "- ").replace(/(^|[ -])1 \* /g, "$1") || 0} > 0`;
    Object.assign(this.control("when"), { value, readOnly: true, title: "A linear rule. Change its numbers under Options." });
  }

  /** Its formula takes the place of the condition, and the box for `hard` that of the class. */
  #showClassRule() {
    this.#bind(this.control("when"), "formula").before("Between classes");
    this.control("when").parentElement.firstChild.remove();
    const hard = Object.assign(el("input"), { type: "checkbox", name: "hard", checked: Boolean(this.rule.hard) });
    hard.addEventListener("input", () => (this.rule.hard = hard.checked));
    this.control("then").parentElement.replaceWith(Object.assign(el("label.check", hard, "Hard"), { title: "It holds in every prediction." }));
  }

  #showGuessRule() {
    const { guess, probabilities } = this.rule;
    const value = `${[guess ?? Object.values(probabilities ?? {})].flat().join(", ")} is filled in`;
    Object.assign(this.control("when"), { value, readOnly: true, title: "This rule reads another model's output." });
    this.control("then").append(new Option(guess ? "the class that it names" : "the likeliest class"));
    this.control("then").disabled = true;
  }

  #showTermRule() {
    const { column, when } = this.rule;
    const terms = [this.rule.terms].flat();
    const found = `${column ?? "the text"} has any of ${counted(terms.length, "term")}: ${terms.slice(0, 3).join(", ")}`;
    const value = found + (terms.length > 3 ? ", …" : "") + (when && when !== "true" ? ` and (${when})` : "");
    Object.assign(this.control("when"), { value, readOnly: true, title: "A list of terms. Change them under Options." });
  }

  #termOptions(field) {
    const list = Object.assign(el("textarea"), { rows: 8, spellcheck: false, value: [this.rule.terms].flat().join("\n") });
    list.addEventListener("input", () => (this.rule.terms = list.value.split("\n").filter((term) => term.trim())));
    $(".options", this.element).addEventListener("input", () => this.#showTermRule());
    return [
      el("label.field.whole", "Terms, one on each line", list),
      field("Column", this.#bind(el("input"), "column")),
      field("Further condition", this.#bind(el("input"), "when")),
      el("label.check", this.#bind(Object.assign(el("input"), { type: "checkbox" }), "match_case"), "Match letter case"),
    ];
  }

  #toggleOptions() {
    const options = $(".options", this.element);
    if (!options.firstChild) options.append(...this.#options());
    options.hidden = !options.hidden;
    this.control("options").ariaExpanded = String(!options.hidden);
  }

  #options() {
    const field = (text, control) => el("label.field", text, control);
    const number = (placeholder) => Object.assign(el("input"), { type: "number", step: "any", placeholder });
    const common = [field("Weight", this.#bind(number(1), "weight"))];
    const note = el("label.field.whole", "Note", this.#bind(el("input"), "description"));
    if (this.isBetweenClasses) return [...common, note];
    if (readsGuesses(this.rule)) {
      const hasNumber = "guess" in this.rule && typeof this.rule.confidence !== "string";
      return [...common, ...(hasNumber ? [field("Confidence", this.#bind(number(0.9), "confidence"))] : []), note];
    }
    if (!isLinear(this.rule)) {
      const otherwise = [null, ...this.classes].map((name) => ["else", name]);
      const soft = this.#bind(Object.assign(el("input"), { type: "checkbox" }), "soft");
      return [
        ...("terms" in this.rule ? this.#termOptions(field) : []),
        ...common,
        field("Confidence", this.#bind(number(0.9), "confidence")),
        field("Otherwise", this.#fillMenu(el("select"), otherwise, ["else", this.rule.else], ["else"])),
        el("label.check", soft, "Soft thresholds"),
        note,
      ];
    }
    const factors = this.#factors().map(([key, column]) => {
      const factor = Object.assign(number(0), { value: this.rule.coefficients[key] });
      factor.addEventListener("input", () => (this.rule.coefficients[key] = factor.valueAsNumber || 0));
      return field(`Factor of ${column}`, factor);
    });
    $(".options", this.element).addEventListener("input", () => this.#showLinearRule());
    return [...factors, field("Bias", this.#bind(number(0), "bias")), ...common, note];
  }
}
