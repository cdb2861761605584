// Keeps the page fresh in place, so that what the reader has selected, opened or scrolled to stays.
"use strict";

const pauseMs = 2000;
const patienceMs = 10000;

function patchAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    // The reader opens a <details>, and the server does not know.
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName || shown.nodeType !== Node.ELEMENT_NODE) {
    shown.replaceWith(fresh);
    return;
  }
  patchAttributes(shown, fresh);
  const old = [...shown.childNodes];
  const children = [...fresh.childNodes];
  children.forEach((child, i) => (i < old.length ? patch(old[i], child) : shown.append(child)));
  old.slice(children.length).forEach((child) => child.remove());
}

function holdsSelection(section) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(section, true);
}

function show(fresh) {
  document.title = fresh.title;
  for (const section of document.querySelectorAll("main > [id]")) {
    // The header has the job's state, which must never be stale.
    if (section.id !== "header" && holdsSelection(section)) section.classList.add("held");
    else patch(section, fresh.getElementById(section.id));
  }
}

function showReachable(isReachable) {
  document.getElementById("unreachable").hidden = isReachable;
  if (isReachable) return;
  const state = document.querySelector(".state");
  state.className = "state retrying";
  state.textContent = "no answer";
  document.title = document.title.replace(/^(\w+: |no answer: )?/, "no answer: ");
}

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(patienceMs) });
    if (!response.ok) throw new Error(response.statusText);
    show(new DOMParser().parseFromString(await response.text(), "text/html"));
    showReachable(true);
  } catch {
    showReachable(false);
  }
}

async function keepFresh() {
  // A tab that nobody sees must not cost the job requests.
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, pauseMs);
}

setTimeout(keepFresh, pauseMs);
