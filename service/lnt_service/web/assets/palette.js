// Buttons that write a column's name, or one of its values, into a condition.
import { $, $$, el } from "./dom.js";
import { quoted } from "./rule-row.js";

/** `condition` gives the text box to write in. */
export function setUpPalette(condition) {
  function write(words) {
    const box = condition();
    const before = box.value.slice(0, box.selectionStart);
    box.setRangeText((/[^\s(]$/.test(before) ? " " : "") + words(before), box.selectionStart, box.selectionEnd, "end");
    box.focus();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function valueButton(value) {
    const text = `'${value.replaceAll("'", "''")}'`;
    const button = el("button", value);
    button.addEventListener("click", () => write((before) => (/[=(,]\s*$/.test(before) ? text : `== ${text}`)));
    return button;
  }

  for (const button of $$("#columns button")) {
    const { column, values } = button.dataset;
    button.addEventListener("click", () => {
      write(() => `${quoted(column)} `);
      $("#values").hidden = values === "[]";
      $("#values h3").textContent = `Values of ${column}`;
      $("#values .chips").replaceChildren(...JSON.parse(values).map(valueButton));
    });
  }
}
