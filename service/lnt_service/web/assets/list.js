// Choosing two experiments to compare. The choice is kept when the page, order or filter changes.
import { send } from "./api.js";
import { $, $$ } from "./dom.js";

const list = $("#list");
let ticked = location.hash ? [location.hash.slice(1)] : JSON.parse(sessionStorage.ticked ?? "[]");

function show() {
  sessionStorage.ticked = JSON.stringify(ticked);
  if (!list) return;
  for (const box of $$("[name=id]", list)) box.checked = ticked.includes(box.value);
  $("#compare").disabled = ticked.length < 2;
  $("#compare").classList.toggle("primary", ticked.length === 2);
  $("#ticked").textContent = ["Tick two experiments.", "Tick one more.", "Two are ticked."][ticked.length];
}

list?.addEventListener("change", ({ target }) => {
  const others = ticked.filter((id) => id !== target.value);
  ticked = target.checked ? [...others, target.value].slice(-2) : others;
  show();
});

/** A ticked experiment that is not in the list may be on another page, or may have been deleted. */
async function forgetDeleted() {
  for (const id of ticked.filter((id) => !$$("[name=id]").some((box) => box.value === id))) {
    const isGone = await send("GET", `/experiments/${encodeURIComponent(id)}`).then(() => false, (error) => error.status === 404);
    if (isGone) ticked = ticked.filter((other) => other !== id);
  }
  show();
}

list?.addEventListener("refreshed", () => (show(), forgetDeleted()));

list?.addEventListener("formdata", ({ formData }) => {
  formData.delete("id");
  for (const id of ticked) formData.append("id", id);
  sessionStorage.removeItem("ticked");
});

show();
await forgetDeleted();
