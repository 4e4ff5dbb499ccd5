// Conveniences. Every page reads, and every form works, without them.

const REFRESH_MS = 15_000;
const darkMode = matchMedia("(prefers-color-scheme: dark)");

function followTheme() {
  document.documentElement.dataset.bsTheme = darkMode.matches ? "dark" : "light";
}

// Behind a proxy that adds a prefix, only the browser knows the whole address.
function completeAddresses() {
  for (const place of document.querySelectorAll(".sidebar + main [data-url]")) {
    const { href } = new URL(place.dataset.url, location.href);
    if (/^[\w:/.-]+$/.test(href)) place.textContent = href; // Others would need quoting for a shell.
  }
}

function labelCells() {
  for (const table of document.querySelectorAll(".flush table")) {
    const names = [...table.tHead.rows[0].cells].map((heading) => heading.textContent.trim());
    table.querySelectorAll("td").forEach((cell) => (cell.dataset.label = names[cell.cellIndex]));
  }
}

function enhance() {
  completeAddresses();
  labelCells();
  drawCharts();
}

const isInUse = () =>
  !getSelection().isCollapsed ||
  document.querySelector(":popover-open, [aria-busy], main details[open], main :focus-visible");

async function refresh() {
  const shown = document.querySelector("main[data-live]");
  if (!shown || document.hidden || isInUse()) return;
  let fresh;
  try {
    const reply = await fetch(location.href, { headers: { accept: "text/html" }, signal: AbortSignal.timeout(REFRESH_MS) });
    if (reply.redirected) return location.reload(); // The session has ended.
    fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  } catch {}
  if (!fresh) return sayItIsStale(shown);
  if (isInUse()) return;
  shown.querySelectorAll("canvas").forEach((canvas) => Chart.getChart(canvas)?.destroy());
  shown.replaceChildren(...fresh.childNodes);
  enhance();
}

function sayItIsStale(shown) {
  if (shown.querySelector(".stale")) return;
  const textContent = `The gateway does not answer, so this page is out of date. ${shown.querySelector("#updated").textContent}`;
  shown.prepend(Object.assign(document.createElement("p"), { className: "stale note bad", role: "alert", textContent }));
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Over plain HTTP there is no `navigator.clipboard`.
  if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
}

followTheme();
darkMode.addEventListener("change", () => (followTheme(), drawCharts()));
addEventListener("click", ({ target }) => target.dataset.copy && copy(target));
addEventListener("change", ({ target }) => target.matches(".filters select") && target.form.requestSubmit());
addEventListener("formdata", ({ target, formData }) => {
  if (target.method === "get") [...formData].forEach(([name, value]) => value || formData.delete(name));
});
// A second click would make a second key.
addEventListener("submit", (event) => {
  if (event.target.ariaBusy) event.preventDefault();
  else if (event.target.method === "post") event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));
addEventListener("visibilitychange", refresh);
addEventListener("DOMContentLoaded", () => {
  // Reloading a secret's page would otherwise send its form again.
  const after = document.querySelector("[data-once]")?.dataset.once;
  if (after) history.replaceState(null, "", after);
  enhance();
  setInterval(refresh, REFRESH_MS);
});
