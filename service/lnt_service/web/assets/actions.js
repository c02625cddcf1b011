// The behaviour of elements that have one of these attributes: data-post, data-delete, data-upload and data-drop.
import { launch, send, upload } from "./api.js";
import { $, $$, attempt } from "./dom.js";
import { inPageWords } from "./wording.js";

for (const message of $$(".note:not(:has(*)), .message:not(:has(*)), .verdict li")) message.textContent = inPageWords(message.textContent);

for (const button of $$("[data-post]")) {
  const { post, body, opens } = button.dataset;
  const act = () => (opens === undefined ? send("POST", post) : launch(post, body && JSON.parse(body)));
  button.addEventListener("click", () => attempt(button, act));
}

for (const button of $$("[data-delete]")) {
  const { delete: address, then, confirm: question } = button.dataset;
  const remove = () => send("DELETE", address).then(() => location.assign(then));
  button.addEventListener("click", () => confirm(`${question} This cannot be undone.`) && attempt(button, remove));
}

// The service's advice about a reading option ends in that option's flag for the command line.
const NAMES_AN_OPTION = /\(--(sheet|header-row|last-row|separator|encoding|decimal|date-order|latest-year|missing) /;

/** Show why a file was refused, and wait for the options to read it with. Gives null if the user cancels. */
async function askForOptions(message, earlier) {
  const dialog = document.body.appendChild($("#reading").content.firstElementChild.cloneNode(true));
  $(".message", dialog).textContent = message;
  for (const field of $$("input", dialog)) field.value = earlier.get(field.name) ?? "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  const options = new FormData($("form", dialog));
  dialog.remove();
  return dialog.returnValue ? options : null;
}

async function uploadUntilSettled(file, action, deliver, options = new FormData()) {
  try {
    await action(await deliver(file, options));
  } catch (error) {
    const answer = NAMES_AN_OPTION.test(error.message) && (await askForOptions(error.message, options));
    if (!answer) throw error;
    await uploadUntilSettled(file, action, deliver, answer);
  }
}

/** Upload the file that is chosen in `input`, and pass its record on. `deliver` may send it elsewhere than to the tables. */
export function onUpload(input, action, deliver = upload) {
  input.addEventListener("change", async () => {
    const [file] = input.files;
    if (file) await attempt(input.closest("label"), () => uploadUntilSettled(file, action, deliver));
    // Otherwise choosing the same file again, after correcting it, would fire no change event.
    input.value = "";
  });
}

for (const input of $$("[data-upload=open]")) onUpload(input, (table) => location.assign(`/ui/tables/${table.id}`));

for (const zone of $$("[data-drop]:has([data-upload])")) {
  const input = $("[data-upload]", zone);
  for (const type of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("dropping", type === "dragover");
    });
  }
  zone.addEventListener("drop", (event) => {
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change"));
  });
}
