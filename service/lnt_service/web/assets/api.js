import { inPageWords } from "./wording.js";

/** Call the service with the session's cookie. A failure becomes an Error whose message is for the user, with the HTTP `status`. */
export async function send(method, address, body) {
  const json = body !== undefined && !(body instanceof FormData);
  const content = json ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(address, { method, ...content }).catch(() => {
    throw new Error("The service does not answer. Check that it is running, and try again.");
  });
  if (response.status === 401 || response.url.includes("/ui/sign-in")) throw new Error("You are signed out. Reload the page to sign in again.");
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }));
  const message = Array.isArray(detail) ? detail.map((entry) => entry.msg).join("\n") : detail;
  throw Object.assign(new Error(inPageWords(message)), { status: response.status });
}

export const call = async (method, address, body) => (await send(method, address, body)).json();

/** Fetch this page again and return one element of it, or null if the page no longer has that element. */
export async function freshCopy(selector) {
  const text = await (await send("GET", location.href)).text();
  const part = new DOMParser().parseFromString(text, "text/html").querySelector(selector);
  return part && document.adoptNode(part);
}

/** `form` holds the reading options. */
export function upload(file, form) {
  form.set("file", file);
  return call("POST", "/datasets", form);
}

/** Create a project, an experiment, a sweep or an audit, and go to its page. */
export async function launch(address, body) {
  const accepted = await send("POST", address, body);
  location.assign(`/ui${accepted.headers.get("Location")}`);
  // Keep the button busy until the browser has left this page, so that a second click queues nothing.
  await new Promise((resolve) => addEventListener("pageshow", resolve));
}
