// Keeps a list that is marked data-refreshed up to date, for as long as something in it is queued or running.
import { freshCopy } from "./api.js";
import { $, $$, pause } from "./dom.js";

const LIST = "[data-refreshed]";
const list = $(LIST);

while (list && $(".badge.queued, .badge.running", list)) {
  await pause(2000);
  if (document.hidden) continue;
  // If the request fails, keep the list as it is and try again in the next round.
  const fresh = await freshCopy(LIST).catch(() => list);
  // The list has become empty, or the session has ended.
  if (!fresh) {
    location.reload();
    break;
  }
  if (fresh.isEqualNode(list)) continue;
  const focused = $$("a, input", fresh).find((control) => control.isEqualNode(document.activeElement));
  list.replaceChildren(...fresh.children);
  focused?.focus({ preventScroll: true });
  list.dispatchEvent(new Event("refreshed", { bubbles: true }));
}
