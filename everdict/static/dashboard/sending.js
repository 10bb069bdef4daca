// This script sees to it that each action is sent once, reaches the server, and says so if it did not.
"use strict";

// The old page stays on the screen until the next one comes, and nothing that is pressed meanwhile is meant for it.
let leaving = false;
addEventListener("pageshow", () => (leaving = false));
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") leaving = false;
});

let afterSaving = null;
const isSaving = () => document.querySelector("[data-saves].htmx-request");

function guardClick(event) {
  const button = event.target.closest("form[hx-post] button");
  if (button && (leaving || (event.detail > 1 && button.type === "submit"))) {
    event.preventDefault();
    event.stopPropagation();
  }
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.matches("[data-key]")) leaving = true;
  // Leaving now would drop a label that is still on its way.
  if (isSaving()) {
    event.preventDefault();
    afterSaving = link.href;
  }
}
document.addEventListener("click", guardClick, { capture: true });

function goOnceSaved() {
  if (!afterSaving || isSaving()) return;
  if (document.querySelector(".toast, #offline:not([hidden])")) leaving = false;
  else location.assign(afterSaving);
  afterSaving = null;
}

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.requestConfig.verb === "post" && detail.elt.id !== "redraw") document.querySelector(".toast")?.remove();
});
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.xhr.getResponseHeader("HX-Redirect")) leaving = true;
});
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  // A request that a newer one replaced has no status either, so a lost server is told by `sendError`.
  if (detail.xhr.status) document.getElementById("offline").hidden = detail.xhr.status < 400;
  // htmx starts a waiting request only after this event.
  setTimeout(goOnceSaved, 20);
});

// A browser refuses to send a file that has changed since it was chosen, which looks just like a lost server.
async function changedFile(form) {
  for (const input of form.querySelectorAll("[type=file]")) {
    for (const file of input.files) {
      try {
        await file.slice(0, 1).arrayBuffer();
      } catch {
        return { input, name: file.name };
      }
    }
  }
  return null;
}
document.addEventListener("htmx:sendError", async ({ detail }) => {
  const changed = await changedFile(detail.elt);
  document.getElementById("offline").hidden = Boolean(changed);
  if (!changed) return;
  const toast = document.getElementById("toast").content.cloneNode(true);
  toast.querySelector("span").textContent = `${changed.name} has changed since you chose it. Choose it again.`;
  document.getElementById("problem").replaceChildren(toast);
  changed.input.value = "";
  changed.input.focus();
});
