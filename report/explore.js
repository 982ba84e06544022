// The server draws everything. This fetches the page for the controls' position, and swaps in the parts that changed.
"use strict";

const form = document.querySelector("form");
const status = document.getElementById("status");

// One replay runs at a time, and only the latest position waits for its turn.
let running = null;
let waiting = null;

function ask(request) {
  waiting = { ...request, settings: request.settings || waiting?.settings || running?.settings };
  document.body.classList.add("stale");
  if (running?.search) running.stop.abort();
  if (!running) run();
}

async function run() {
  running = { ...waiting, stop: new AbortController() };
  waiting = null;
  const query = new URLSearchParams(new FormData(form));
  if (running.search) {
    query.set("recommend", "1");
    status.textContent = "Searching. Move a control to stop.";
  }
  try {
    const response = await fetch(`?${query}`, { signal: running.stop.signal });
    const text = await response.text();
    if (!response.headers.get("Content-Type").startsWith("text/html")) throw new Error(text);
    show(new DOMParser().parseFromString(text, "text/html"));
  } catch (error) {
    if (!waiting) status.textContent = `These figures are out of date. Is hindcast explore still running? ${error.message}`;
  }
  running = null;
  if (waiting) run();
}

function show(page) {
  const swap = (id) => document.getElementById(id).replaceWith(page.getElementById(id));
  const query = page.getElementById("figures").dataset.query;
  status.textContent = page.getElementById("status").textContent;
  swap("figures");
  swap("results");
  if (waiting) return;
  for (const control of form.querySelectorAll("[data-start]")) {
    const fresh = page.getElementById(control.id);
    // A setting that has no effect is back at today's value.
    if (fresh && (control.disabled = fresh.disabled)) control.value = fresh.value;
    label(control);
  }
  if (running.settings) swap("settings");
  document.body.classList.remove("stale");
  history.replaceState(null, "", query);
}

function label(control) {
  const box = control.closest(".control");
  box.classList.toggle("moved", control.value !== control.dataset.start);
  if (control.dataset.values) {
    const text = JSON.parse(control.dataset.values)[control.value];
    box.querySelector("b").textContent = text;
    control.setAttribute("aria-valuetext", text);
  }
}

form.addEventListener("input", ({ target }) => {
  label(target);
  ask({ settings: target.name === "workload" });
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  // Enter on a slider submits too, but only the button searches.
  if (document.activeElement.type !== "range") ask({ search: true, settings: true });
});

document.getElementById("reset").addEventListener("click", (event) => {
  event.preventDefault();
  for (const control of form.querySelectorAll("#settings input, #settings select")) {
    if (control.type === "hidden") control.remove();
    else control.value = control.dataset.start;
  }
  ask({});
});
