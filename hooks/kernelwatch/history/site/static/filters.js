// The filters, which live in the address.
"use strict";

const CASE_FILTERS = { workload: "Workload", device: "Variant", dtype: "Precision", size: "Size" };
const AXIS = "where."; // before a further axis's name in the address, so that it cannot clash with the page's parameters
const TYPING_PAUSE = 1000; // milliseconds, after which a browser starts a new word

const furtherAxes = (cases) => distinct(cases.flatMap((kernel) => Object.keys(kernel.axes))).map((name) => AXIS + name);
const askedAxes = () => [...new URLSearchParams(location.search).keys()].filter((name) => name.startsWith(AXIS));
const caseFilters = () => [...Object.keys(CASE_FILTERS), ...distinct([...site.axes, ...askedAxes()])];
const filterTitle = (name) => (name.startsWith(AXIS) ? name.slice(AXIS.length) : CASE_FILTERS[name]);
const cleared = (names) => Object.fromEntries(names.map((name) => [name, ""]));
const axesText = (kernel) => Object.entries(kernel.axes).map(([name, value]) => ` ${name}=${value}`).join("");
const problemOf = (kernel) => `${kernel.workload} ${kernel.size} ${kernel.dtype}${axesText(kernel)}`;
const pairs = (values) => values.map((value) => [value, value]);

function valueOn(kernel, name) {
  if (!name.startsWith(AXIS)) return kernel[name];
  return Object.hasOwn(kernel.axes, filterTitle(name)) ? kernel.axes[filterTitle(name)] : null;
}

const chosenBranch = () => chosen("branch", "Branch", [...site.branches.keys()]);
const ageOf = (position) => site.branches.get(chosenBranch()) - 1 - position;

function branchLines() {
  const branch = chosenBranch();
  return site.lines.filter((line) => line.branch === branch);
}

const chosenLines = () => branchLines().filter((line) => ["", line.label].includes(parameter("machine")));

// Machines differ, so some views show one at a time.
function oneMachine() {
  const lines = branchLines().toSorted((a, b) => b.newest - a.newest || Object.keys(b.latest).length - Object.keys(a.latest).length);
  const label = chosen("machine", "Machine", lines.map((line) => line.label));
  return [lines.find((line) => line.label === label), lines.length > 1 && choice("machine", "Machine", pairs(lines.map((line) => line.label)), label)];
}

function chosenCases(names = caseFilters()) {
  const wanted = names.map((name) => [name, parameter(name)]).filter(([, value]) => value);
  return site.cases.filter((kernel) => wanted.every(([name, value]) => valueOn(kernel, name) === value));
}

// `options` are [value, text] pairs. A value that they lack stays visible, to explain an empty page.
function choice(name, title, options, value, changesFor = (picked) => ({ [name]: picked })) {
  const all = options.some(([each]) => each === value) ? options : [...options, [value, `${value} (none)`]];
  const items = all.map(([each, text]) => element("option", { value: each, selected: each === value }, text));
  const select = element("select", { id: `filter-${name}` }, items);
  onPick(select, () => navigate(address(changesFor(select.value))));
  return element("div", {}, element("label", { for: select.id }, title), select);
}

// A closed drop-down changes at each typed letter. Acting on that would replace it before the word is whole.
function onPick(select, act) {
  let [typedAt, pending] = [-Infinity, null];
  const actAfter = (delay) => {
    clearTimeout(pending);
    pending = setTimeout(() => {
      pending = null;
      if (select.isConnected) act();
    }, delay);
  };
  select.addEventListener("keydown", (event) => {
    const isTyped = event.key.length === 1;
    typedAt = isTyped ? event.timeStamp : -Infinity;
    if (!pending) return;
    if (event.key === "Enter") event.preventDefault(); // which would open the list
    if (isTyped || event.key === "Enter") actAfter(isTyped ? TYPING_PAUSE : 0);
  });
  select.addEventListener("blur", () => pending && actAfter(0));
  select.addEventListener("change", (event) => {
    if (event.timeStamp - typedAt < TYPING_PAUSE) return actAfter(TYPING_PAUSE);
    clearTimeout(pending);
    pending = null;
    act();
  });
}

// A choice that also offers "All". `known` holds every value of the site, where `offered` has only some.
function filter(name, title, offered, known = offered, alsoChanged = () => ({})) {
  const asked = parameter(name);
  if (asked && !known.includes(asked)) nameUnknown(title, asked);
  const changesFor = (picked) => ({ ...alsoChanged(picked), [name]: picked });
  return (offered.length > 1 || asked !== "") && choice(name, title, [["", "All"], ...pairs(offered)], asked, changesFor);
}

const machineFilter = () => filter("machine", "Machine", branchLines().map((line) => line.label));

function caseControls(names = caseFilters()) {
  const valuesIn = (cases, name) => distinct(cases.map((kernel) => valueOn(kernel, name)));
  const inWorkload = chosenCases(["workload"]);
  return names.map((name) => {
    const alsoChanged = (picked) => {
      const ofWorkload = site.cases.filter((kernel) => ["", kernel.workload].includes(picked));
      const lacking = caseFilters().filter((other) => !valuesIn(ofWorkload, other).includes(parameter(other)));
      const shown = site.cases.find((kernel) => kernel.label === parameter("case"));
      const isOutside = picked && shown && valueOn(shown, name) !== picked;
      return cleared([...(name === "workload" ? lacking : []), ...(isOutside ? ["case"] : [])]);
    };
    const offered = valuesIn(name === "workload" ? site.cases : inWorkload, name);
    return filter(name, filterTitle(name), offered, valuesIn(site.cases, name), alsoChanged);
  });
}

function filterBar(...controls) {
  const branch = site.branches.size > 1 && choice("branch", "Branch", pairs([...site.branches.keys()]), chosenBranch());
  return element("div", { class: "filters", role: "group", "aria-label": "Filters" }, branch, controls);
}

// On a phone the controls would fill the first screen. Their summary says which are set.
function foldedFilters(names, controls) {
  const set = names.filter(parameter).map(parameter);
  const bar = filterBar(controls, set.length > 0 && element("div", {}, link(cleared(names), "Clear the filters")));
  const summary = set.length ? `Filters: ${set.join(", ")}` : "Filters";
  return bar.childElementCount > 0 && folded("filters", summary, () => bar, { open: innerWidth > 640, class: "fold-filters" });
}
