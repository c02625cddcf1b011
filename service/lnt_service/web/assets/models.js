// The pages of published models and batches.
import { onUpload } from "./actions.js";
import { call, launch } from "./api.js";
import { $, $$, onSubmit, pause } from "./dom.js";

const form = $("#publish");
if (form) {
  onSubmit(form, async () => {
    const { name, request } = form.dataset;
    const { note, accept } = form.elements;
    await call("PUT", `/models/${name}`, { ...JSON.parse(request), note: note.value.trim() || null, accept_changes: Boolean(accept?.checked) });
    location.assign(`/ui/models/${name}`);
  });
}

for (const input of $$("#file [data-upload]")) {
  onUpload(input, () => {}, (file, options) => {
    options.set("file", file);
    options.set("model", $("#file").dataset.model);
    return launch("/batches", options);
  });
}

while ($("#batch")) {
  // If the request fails, the service may be restarting, so ask again.
  const batch = await call("GET", `${$("#batch").dataset.address}?wait=1`).catch((error) => (error.status === 404 ? {} : null));
  if (!batch) await pause(2000);
  else if (["queued", "running"].includes(batch.status)) {
    $("#progress progress").value = batch.progress;
    $("#done").textContent = `${Math.floor(100 * batch.progress)}%`;
    if (batch.status === "running") {
      $("#phase").textContent = "Running";
      $("#no-workers")?.remove();
    }
  } else {
    location.reload();
    break;
  }
}
