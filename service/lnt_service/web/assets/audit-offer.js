// Starts an audit from an experiment's page.
import { launch } from "./api.js";
import { $, onSubmit } from "./dom.js";

const form = $("#audits");
// The results are one fragment that the offline report shares, so this card has to be moved into place.
$("#verdict").after(form);
onSubmit(form, () => launch(form.dataset.address, { count: form.elements.count.valueAsNumber }));
