// The service's messages name the fields of a request and the flags of commands. On a page, name the controls instead.
const CONTROLS = {
  label: "“Label column”",
  multi_label: "“Labels a row”",
  label_separator: "“Separator”",
  no_class: "“Word for no class”",
  label_columns: "the table's “Class” boxes",
  classes: "“Classes”",
  validation: "“Validation table”",
  test: "“Test table”",
  dataset: "the table",
  types: "the table's “Type” column",
  ignore: "the table's “Ignore” column",
  include: "the table's “Use anyway” boxes",
  group: "“Keep rows together by”",
  time: "“Order rows in time by”",
  labeled: "“Use only this many labels”",
  encoder: "“Text encoder”",
};

export function inPageWords(message) {
  // Where the user writes the request as JSON, its fields are the controls.
  if (document.querySelector("[data-names-fields]")) return message;
  return message
    .replace(/set data\.multi_label to true \(--[^)]*\)(.*) set it to false \(--[^)]*\)/, "choose “Several” under “Labels a row”$1 choose “One”")
    .replace(/say so \(--set [^)]*label_separator[^)]*\)/, "enter a comma as “Separator”")
    .replace("Set data.time to false", "Tick “Do not look for a date column”")
    .replace(/List it in data\.include/g, "Tick “Use anyway” beside it")
    .replace(/\bdata\.([a-z_]+)\b(?: \(--[^)]*\))?/g, (whole, field) => CONTROLS[field] ?? whole)
    .replace(/\bhyperparameters\.([a-z])([a-z_]+)/g, (_, first, rest) => `“${first.toUpperCase()}${rest.replaceAll("_", " ")}”`);
}
