// How has this kernel moved?
"use strict";

const EXPLANATIONS = {
  paired: "Commits were timed in alternating blocks with an anchor commit, so the machine's drift cancels. The band is the 99% interval.",
  plain: "The median of each run, with a band between the quartiles. The line breaks where the way of measuring changed.",
  observed: "As observed in each run.",
  compiled: "As the compiler reports them, for each kernel and GPU architecture.",
};

async function historyView() {
  const asked = parameter("case");
  const kernel = asked ? (site.cases.find((each) => each.label === asked) ?? site.cases.find((each) => each.name === asked)) : firstCase();
  if (!kernel) {
    if (asked) nameUnknown("Case", asked);
    const picker = choice("case", "Case", pairs(site.cases.map((each) => each.label)), asked, goingTo);
    return [element("h1", {}, "History"), filterBar(caseControls(), picker), note("No case matches.")];
  }
  const [stored, allCommits] = await Promise.all([loadData(`case-${kernel.number}`), loadData("commits")]);
  const [branch, lines] = [chosenBranch(), chosenLines()];
  const series = stored.series.filter((each) => lines.includes(site.lines[each.line]));
  const compiled = Object.hasOwn(stored.compiled, branch) && stored.compiled[branch];
  // An anchor by itself has no interval, and was paired with nothing.
  const ways = series.some((each) => each.paired.some((point) => point && point[2] !== point[3])) ? ["paired", "plain"] : ["plain", "paired"];
  const way = chosen("times", "Kind of times", ways) === "paired" ? ways[0] : "plain";
  const points = series.flatMap((each) => pointsOf(each, way === "paired"));
  const offered = metricsOf(points, compiled);
  const metric = chosen("metric", "Metric", offered);
  const heading = element("h1", { "data-title": kernel.label }, breakable(kernel.label));
  const controls = [
    folded("cases", "Another case", () => filterBar(casePickers(kernel)), { open: innerWidth > 640, class: "fold-filters" }),
    element(
      "div",
      { class: "filters" },
      machineFilter(),
      offered.length > 1 && choice("metric", "Show", offered.map((name) => [name, name === "time" && kernel.unit !== "seconds" ? "Value" : METRICS[name][0]]), metric),
      ways[0] === "paired" && metric in TIMED && choice("times", "Times", [["paired", "Paired"], ["plain", "Plain"]], way),
    ),
  ];
  if (!metric) return [heading, controls, note("No chosen machine has run this case on this branch.")];

  const commits = allCommits[branch];
  const causes = causesWith((harm) => harm.case === kernel.number).sort((a, b) => a.first - b.first);
  const family = metric in TIMED ? way : metric in OBSERVED ? "observed" : "compiled";
  const shown = family === "observed" ? series.flatMap((each) => pointsOf(each, false)) : points;
  const curves = family === "compiled" ? compiledCurves(compiled, metric) : timedCurves(shown, metric, family === "paired");
  const hasPlain = family === "paired" && points.some((point) => !point.usesPair && point.plain[0] != null);
  return [
    heading,
    controls,
    historyChart(`${kernel.label} across commits. The tables below have the same data.`, curves, METRICS[metric][1] ?? kernel.unit, commits, causes),
    causes.length > 0 && element("ol", { class: "captions", "aria-label": "Shaded ranges" }, causes.map(caption)),
    note(EXPLANATIONS[family], hasPlain && " Hollow points are plain times, which have no such ratio."),
    eventsTable(points, commits),
    points.length > 0 && folded("measurements", "Every measurement", () => valuesTable(kernel, points, commits)),
    compiled && folded("compiled", "Compiled figures", () => compiledTable(compiled, commits)),
  ];
}

// Without a choice, the worst regression is the most likely to be wanted.
function firstCase() {
  const cases = chosenCases();
  const harmed = causesWith((harm, cause) => cause.state === "open" && cases.includes(site.cases[harm.case]));
  return site.cases[harmed[0]?.harms[0].case] ?? cases.find((kernel) => !kernel.is_retired) ?? cases[0];
}

// A filter that the visitor has set follows the case. No other is set.
function goingTo(label) {
  const kernel = site.cases.find((each) => each.label === label);
  return { ...Object.fromEntries(caseFilters().filter(parameter).map((name) => [name, valueOn(kernel, name)])), case: label };
}

// Each leads to the nearest case that has the picked value, within the same workload.
function casePickers(kernel) {
  const names = ["workload", "device", "dtype", "size", ...furtherAxes([kernel])];
  const nearest = (candidates) => {
    const distance = (other) => names.reduce((sum, name) => 2 * sum + (valueOn(other, name) !== valueOn(kernel, name)), +other.is_retired);
    return candidates.reduce((best, other) => (distance(other) < distance(best) ? other : best));
  };
  const picker = (name) => {
    const within = site.cases.filter((other) => name === "workload" || other.workload === kernel.workload);
    const values = distinct(within.map((other) => valueOn(other, name)));
    const changesFor = (picked) => goingTo(nearest(within.filter((other) => valueOn(other, name) === picked)).label);
    return values.length > 1 && choice(name, filterTitle(name), pairs(values), valueOn(kernel, name), changesFor);
  };
  return [kernel.device && names.map(picker), choice("case", "Case", pairs(site.cases.map((each) => each.label)), kernel.label, goingTo)];
}

function caption(cause) {
  const state = { open: "", accepted: " (accepted)", passed: " (a similar machine has since passed)" }[cause.state];
  return element("li", {}, changeOf(cause.harms[0]), " ", suspectsOf(cause), state, " ", small(extentOf(cause.harms)));
}

const newestFirst = (points) => points.toSorted((a, b) => b.x - a.x);
const positionCell = (x) => numberCell(x + 1, String(x + 1)); // by which a sorted table returns to its order

function eventsTable(points, commits) {
  const rows = newestFirst(points).flatMap(({ x, marks, line }) =>
    marks.map(({ kind, text }) => [commitCell(commits[x][0]), positionCell(x), MARKS[kind].name, text, line.label]),
  );
  const build = () => table("Events", ["Commit", "Number", "Event", "What", "Machine"], rows);
  return rows.length > 0 && (rows.length > 10 ? folded("events", counted(rows.length, "event"), build) : build());
}

function valuesTable(kernel, points, commits) {
  const measured = (title, valueOf, unit = kernel.unit) => ({ title, unit, valueOf });
  const columns = [
    ...["Paired", "Paired, low", "Paired, high"].map((title, index) => measured(title, (point) => point.paired[index])),
    ...["Plain", "Lower quartile", "Upper quartile"].map((title, index) => measured(title, (point) => point.plain[index])),
    ...["gflops", "gbps"].map((name) => measured(TIMED[name][0], (point) => shortened(TIMED[name][2](point, point.times[0])), "")),
    measured("Error", (point) => point.error, ""),
    ...Object.entries(OBSERVED).map(([name, [title, unit]]) => measured(title, (point) => point.metrics[name], unit)),
  ].filter(({ valueOf }) => points.some((point) => valueOf(point) != null));
  const remark = (point) => [point.isCopy && "identical to a measured commit", ...point.marks.map(({ text }) => text)].filter(Boolean).join("; ");
  const row = (point) => [
    commitCell(commits[point.x][0]),
    positionCell(point.x),
    ...columns.map(({ valueOf, unit }) => quantityCell(valueOf(point), unit)),
    ...[point.line.label, commits[point.x][2], remark(point)],
  ];
  return table("Measurements", ["Commit", "Number", ...columns, "Machine", "Subject", "Remark"], newestFirst(points).map(row));
}

function compiledTable({ x: positions, kernels }, commits) {
  const columns = Object.entries(COMPILED).map(([name, [title, unit]]) => ({ name, title, unit: unit === "bytes" ? unit : "" }));
  const rows = positions.flatMap((x, index) =>
    kernels
      .filter(([, figures]) => figures.registers?.[index] != null)
      .map(([label, figures]) => [commitCell(commits[x][0]), positionCell(x), label, ...columns.map(({ name, unit }) => quantityCell(figures[name]?.[index], unit))]),
  );
  return table("Compiled figures", ["Commit", "Number", "Kernel", ...columns], rows.reverse());
}
