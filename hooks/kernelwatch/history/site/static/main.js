// Choosing and showing a view.
"use strict";

const VIEWS = new Map([
  ["regressions", ["Regressions", regressionsView]],
  ["history", ["History", historyView]],
  ["variants", ["Variants", variantsView]],
  ["roofline", ["Roofline", rooflineView]],
  ["machines", ["Machines", machinesView]],
]);

let renderings = 0;

function navigate(target) {
  const viewIn = (query) => (new URLSearchParams(query).get("view") || "regressions").toLowerCase();
  movePlace(target, viewIn(target) !== viewIn(location.search));
  render();
}

async function render() {
  const [main, rendering] = [document.querySelector("main"), ++renderings];
  main.ariaBusy = "true";
  try {
    if (!site.cases) takeOverview(await loadData("overview"));
    unknowns.clear();
    const current = chosen("view", "View", [...VIEWS.keys()]);
    const [title, view] = VIEWS.get(current);
    const content = element("div", {}, await view());
    if (rendering !== renderings) return;
    const focused = document.activeElement;
    const subject = content.querySelector("h1").dataset.title;
    document.title = [subject, title, site.project].filter(Boolean).join(" · ");
    document.querySelector("nav").replaceChildren(...[...VIEWS].map(([name, [text]]) => tab(name, text, current)));
    removeCharts();
    main.replaceChildren(...[...newsOfPublish(), ...unknowns].map((text) => element("p", { role: "status", class: "unknown" }, text)), content);
    if (!focused.isConnected) restoreFocus(focused.id);
    restoreScrolling();
    await drawCharts();
  } catch (error) {
    if (rendering === renderings) main.replaceChildren(element("p", { role: "alert" }, error.message));
    throw error;
  } finally {
    if (rendering === renderings) main.ariaBusy = "false";
  }
}

function newsOfPublish() {
  if ([undefined, PUBLISH].includes(recalled("reloaded from"))) return [];
  remember("reloaded from", undefined);
  return ["The site has been published again, and this page now shows the new results."];
}

function tab(name, text, current) {
  const node = link({ view: name === "regressions" ? "" : name }, text);
  return Object.assign(node, { id: `tab-${name}`, ariaCurrent: name === current ? "page" : null });
}

// The keyboard stays on the control that it used, or else starts from the new heading.
function restoreFocus(id) {
  const target = document.getElementById(id) ?? Object.assign(document.querySelector("h1"), { tabIndex: -1 });
  target.focus({ preventScroll: true });
}

function takeOverview(overview) {
  Object.assign(site, overview, { branches: new Map(overview.branches), axes: furtherAxes(overview.cases) });
  site.cases.forEach((kernel, number) => {
    Object.assign(kernel, { number, label: kernel.name + (kernel.is_retired ? " (retired)" : "") });
  });
  site.lines.forEach((line, number) => {
    const isAlone = site.lines.every((other) => other.machine !== line.machine || other.environment === line.environment);
    Object.assign(line, { number, label: isAlone ? line.machine : `${line.machine} (${line.environment})` });
  });
  site.variants = distinct(site.cases.map((kernel) => kernel.device));
  document.querySelector("#project").textContent = site.project;
}

// Links to asv's own pages are index.html#...
function forwardToAsv() {
  if (location.hash) location.replace(`asv.html${location.hash}`);
  return Boolean(location.hash);
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  place.scroll = scrollY;
  if (!target.hasAttribute("data-view")) return savePlace();
  event.preventDefault();
  navigate(target.getAttribute("href"));
});
addEventListener("popstate", () => {
  returnToPlace();
  if (!forwardToAsv()) render();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
if (!forwardToAsv()) render();
