"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

// An editor sends one request at a time. What is done meanwhile waits here, since the reply will redraw the controls.
let edits = {};
function edit({ form, name, value }) {
  edits[name] = value;
  if (name === "bind") edits.slot = form.elements.slot.value;
  htmx.trigger(form, "edited");
}
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt.id !== "redraw") return;
  Object.assign(detail.parameters, edits);
  edits = {};
});

const actions = {
  edit,
  theme() {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
  },
  dismiss: (button) => button.closest(".toast").remove(),
  addRow(button) {
    button.before(document.getElementById(button.dataset.row).content.cloneNode(true));
    button.previousElementSibling.querySelector("select, input").focus();
  },
  removeRow(button) {
    const form = button.form;
    button.parentElement.remove();
    htmx.trigger(form, "edited");
  },
  // The form holds the label, so a request that has to wait for an earlier one still sends the last choice.
  label({ form, value }) {
    form.elements.pass.value = value;
    if (!value) form.elements.note.value = "";
    for (const button of form.querySelectorAll("[aria-pressed]")) button.ariaPressed = button.value === value;
    form.requestSubmit();
  },
  checkAll(box) {
    for (const other of box.closest("table").querySelectorAll("tbody [type=checkbox]")) other.checked = box.checked;
  },
};

// What is current is brought into view within its own list, without moving the page.
document.addEventListener("DOMContentLoaded", () => {
  for (const item of document.querySelectorAll(".side nav [aria-current], .capped .chosen")) {
    const list = item.closest("nav, .capped");
    const [inner, outer] = [item, list].map((element) => element.getBoundingClientRect());
    list.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - outer.height / 2);
  }
});

document.addEventListener("click", ({ target }) => {
  const control = target.closest("[data-action]");
  if (control) actions[control.dataset.action](control);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits], [data-submits] *")) target.form.requestSubmit();
  if (target.matches("[data-note]") && target.form.elements.pass.value) target.form.requestSubmit();
});

// A result stays when its form is edited, and says that it is of the earlier form.
function markResults(outdated) {
  for (const result of document.querySelectorAll("[data-outdates]")) result.dataset.outdates = outdated;
}
document.addEventListener("edited", () => markResults(true));
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.target.matches("[data-outdates]")) markResults(false);
});

// A link that only changes part of the page, such as a tab or a case in a list, has the focus again afterwards.
const nameOf = (link) => link.ariaLabel ?? link.textContent;
const linksLike = (name) => [...document.querySelectorAll("main a[href]")].filter((link) => nameOf(link) === name);
document.addEventListener("click", ({ target }) => {
  const link = target.closest("main a[href]");
  if (link?.pathname !== location.pathname) return;
  sessionStorage.place = JSON.stringify([link.href, nameOf(link), linksLike(nameOf(link)).indexOf(link)]);
});
addEventListener("load", () => {
  const [address, name, index] = JSON.parse(sessionStorage.place ?? "[]");
  delete sessionStorage.place;
  if (address === location.href) linksLike(name)[index]?.focus({ preventScroll: true });
});

// Fields that a reply redraws are sent once they are left, or the reply would undo what was typed meanwhile.
document.addEventListener("input", ({ target }) => {
  if (target.closest("[data-previews]")) htmx.trigger(target.form, "edited");
});
document.addEventListener("change", ({ target }) => {
  if (target.closest("[data-redrawn]") && target.name !== "slot") edit(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    document.querySelector(".menu[open] summary")?.click();
    document.querySelector(".toast")?.remove();
  }
  // Enter must not send a long form that is half filled in. A field that acts when it is left is left.
  if (event.key === "Enter" && event.target.matches("[data-draft] input:not([type=file])")) {
    event.preventDefault();
    if (event.target.matches("[data-redrawn] input, [data-note]")) event.target.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches("input, textarea, select") || !window.htmx) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});

// A region that is redrawn keeps its open sections, its scrolling and its focus.
const scrollers = () => [...document.querySelectorAll("[data-keeps-scroll]")];
let kept;
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const focused = document.activeElement;
  const busy = detail.target.querySelector(":is(input, textarea, select):focus, .menu[open], form.htmx-request");
  if (busy && detail.target.matches("[data-live]")) detail.shouldSwap = false;
  const mark = ["href", "value"].find((name) => focused.hasAttribute(name));
  kept = {
    open: [...document.querySelectorAll("details[id][open]")].map(({ id }) => id),
    scroll: new Map(scrollers().map(({ id, scrollTop }) => [id, scrollTop])),
    focus: mark && `main ${focused.localName}[${mark}="${CSS.escape(focused.getAttribute(mark))}"]`,
    slot: document.querySelector("[name=slot]:checked:focus")?.value,
  };
});
document.addEventListener("htmx:afterSwap", () => {
  for (const id of kept.open) document.getElementById(id)?.setAttribute("open", "");
  for (const box of scrollers()) box.scrollTop = kept.scroll.get(box.id) ?? 0;
  if (kept.slot) document.querySelector(`[name=slot][value="${CSS.escape(kept.slot)}"]`)?.click();
  if (kept.focus && document.activeElement === document.body) {
    document.querySelector(kept.focus)?.focus({ preventScroll: true });
  }
});
