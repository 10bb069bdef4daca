// A long form is kept in its tab's storage until it is sent, so that a reload, a new sign-in or paging loses nothing.
"use strict";

const draftForm = () => document.querySelector("[data-draft]");
const draftKey = (form) => `draft ${form.dataset.draft}`;
const isDrafted = (field) => field.name && !field.matches("button, [type=file], [data-undrafted]");
const isTicked = (field) => field.matches("[type=checkbox], [type=radio]");
let unsent = false;

function saveDraft() {
  const form = draftForm();
  if (!form || !unsent) return;
  const values = {};
  for (const field of [...form.elements].filter(isDrafted)) {
    values[field.name] ??= [];
    if (field.checked || !isTicked(field)) values[field.name].push(field.value);
  }
  try {
    sessionStorage.setItem(draftKey(form), JSON.stringify(values));
  } catch {
    // A pasted trace can be larger than the storage. An older draft must not come back in its place.
    sessionStorage.removeItem(draftKey(form));
  }
}

function discardDraft() {
  unsent = false;
  sessionStorage.removeItem(draftKey(draftForm()));
}

function restoreField(field, value) {
  if (field.value === value) return;
  if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value));
  field.value = value;
  field.closest("details")?.setAttribute("open", "");
}

// Values whose fields are not on this page, such as traces that were ticked on another, are sent all the same.
function carry(form, name, values) {
  const holder = form.querySelector(`[data-carries~="${CSS.escape(name)}"]`);
  if (!holder || !values.length) return;
  holder.dataset.count = values.length;
  holder.append(...values.map((value) => Object.assign(document.createElement("input"), { type: "hidden", name, value })));
}

function restoreDraft(form, draft) {
  const fieldsNamed = (name) => [...form.elements].filter((field) => isDrafted(field) && field.name === name);
  for (const button of form.querySelectorAll("[data-row]")) {
    const row = document.getElementById(button.dataset.row).content;
    draft[row.querySelector("[name]").name]?.forEach(() => button.before(row.cloneNode(true)));
  }
  for (const [name, values] of Object.entries(draft)) {
    const fields = fieldsNamed(name);
    for (const [index, field] of fields.entries()) {
      if (isTicked(field)) field.checked = values.includes(field.value);
      else if (index < values.length) restoreField(field, values[index]);
    }
    carry(form, name, values.filter((value) => !fields.some((field) => field.value === value)));
  }
}

// This runs before htmx starts, so the requests that a page makes as it loads already send the draft.
document.addEventListener("DOMContentLoaded", () => {
  const form = draftForm();
  const stored = form && sessionStorage.getItem(draftKey(form));
  if (!stored) return;
  restoreDraft(form, JSON.parse(stored));
  unsent = true;
  document.getElementById("restored").hidden = false;
  addEventListener("load", () => htmx.trigger(form, "edited"));
});

for (const type of ["input", "edited"]) {
  document.addEventListener(type, ({ target }) => {
    if (!target.closest("[data-draft]")) return;
    unsent = true;
    saveDraft();
  });
}
addEventListener("pagehide", saveDraft);

document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  const refused = xhr.status >= 400 || xhr.getResponseHeader("HX-Retarget");
  const signedOut = xhr.getResponseHeader("HX-Redirect")?.includes("/login?");
  if (elt.matches("[data-draft]") && !refused && !signedOut) discardDraft();
  if (elt.matches("[data-discards-drafts]")) {
    unsent = false;
    sessionStorage.clear();
  }
});

actions.discardDraft = () => {
  discardDraft();
  location.reload();
};
