// Which variant is fastest?
"use strict";

const BASELINE = "cpu/numpy";
// By so much the winner's upper quartile must lie below a rival's lower one. Two runs differ by more.
const CLEAR_WIN = 1.05;
const CLEAR_WIN_ACROSS_RUNS = 1.25;

const STATES = { wrong: "wrong answer" };
const stateOf = (result) => (result.value ? "other version" : (STATES[result.state] ?? result.state));
const stateCell = (kernel, result) => ({ show: historyLink(kernel, stateOf(result)), value: stateOf(result), class: result.state === "ok" || result.state === "skipped" ? "" : "alarm" });

// Why a time should not be taken at its face value.
function doubtsOf(result) {
  const age = ageOf(result.x);
  return [result.is_disturbed && "disturbed", age > FRESH_COMMITS && `${age} commits old`].filter(Boolean);
}

// What was measured in another way than the newest of them is not compared with it.
function comparable(results) {
  const timed = results.filter((each) => each?.value > 0);
  const version = timed.toSorted((a, b) => b.x - a.x)[0]?.version;
  return timed.filter((each) => each.version === version);
}

function variantsView() {
  const [line, picker] = oneMachine();
  const names = caseFilters().filter((name) => name !== "device");
  const results = line ? latestResults(line, chosenCases(names)) : [];
  const top = [element("h1", {}, "Which variant is fastest?"), foldedFilters(names, [picker, caseControls(names)])];
  if (!results.length) return [top, note("No timing class matches.")];
  const variants = distinct(results.map(({ kernel }) => kernel.device)).sort((a, b) => (b === BASELINE) - (a === BASELINE));
  const problems = groupBy(results, ({ kernel }) => problemOf(kernel)).map(([title, row]) => [title, withSpeeds(row)]);
  const cells = ([title, row]) => [title, ...variants.map((variant) => speedCell(row.find(({ kernel }) => kernel.device === variant)))];
  return [
    top,
    note(`The latest times on ${line.label}, with their spread and the speed-up over NumPy. ★ marks a clear win between fresh, undisturbed results.`),
    table("Times by variant", ["Workload", ...variants.map((title) => ({ title, unit: "seconds" }))], problems.map(cells)),
    folded("results", "Every result, with its notes", () => resultsTable(problems.flatMap(([, row]) => row))),
    axisCharts(results.filter((each) => each.value > 0), variants),
  ];
}

function withSpeeds(row) {
  const alike = comparable(row).sort((a, b) => a.value - b.value);
  const [best, ...rivals] = alike;
  const baseline = alike.find(({ kernel }) => kernel.device === BASELINE)?.value;
  const isBeaten = (rival) => (best.high ?? best.value) * (rival.run === best.run ? CLEAR_WIN : CLEAR_WIN_ACROSS_RUNS) < (rival.low ?? rival.value);
  // An old rival might be the real winner, unless it is far behind. A disturbed one can be off by any factor.
  const isSettled = (rival) => isBeaten(rival) && !rival.is_disturbed && (!doubtsOf(rival).length || rival.value > 3 * best.value);
  const isClear = rivals.some((rival) => !doubtsOf(rival).length) && !doubtsOf(best).length && rivals.every(isSettled);
  return row.map((each) => {
    if (!alike.includes(each)) return each;
    return { ...each, speed: best.value / each.value, speedUp: baseline && baseline / each.value, hasWon: isClear && each === best };
  });
}

function speedCell(result) {
  if (!result) return "";
  if (!result.speed) return stateCell(result.kernel, result);
  const spread = result.high != null && `±${Math.round((50 * (result.high - result.low)) / result.value)}%`;
  const remarks = [...doubtsOf(result), result.notes && !result.is_disturbed && "has a note"].filter(Boolean).join(", ");
  const show = [
    historyLink(result.kernel, quantity(result.value, "seconds")),
    spread && [" ", small(spread)],
    result.speedUp ? ` ${times(result.speedUp)}` : "",
    result.hasWon && " ★",
    remarks && [" ", element("small", { class: "alarm", title: result.notes }, remarks)],
  ];
  return { ...numberCell(result.value, show), share: result.speed, class: result.hasWon && "best" };
}

function resultsTable(results) {
  const row = (each) => [
    caseCell(each.kernel),
    each.value ? quantityCell(each.value, "seconds") : stateOf(each),
    ...[each.low, each.high].map((value) => quantityCell(value, "seconds")),
    ratioCell(each.speedUp),
    each.hasWon ? "yes" : "",
    numberCell(ageOf(each.x), String(ageOf(each.x))),
    each.notes ?? each.reason,
  ];
  const timed = ["Time", "Lower quartile", "Upper quartile"].map((title) => ({ title, unit: "seconds" }));
  return table("Results", ["Case", ...timed, "Over NumPy", "Clear win", "Commits old", "Notes"], results.map(row));
}

function axisCharts(results, variants) {
  const axes = ["size", ...furtherAxes(results.map(({ kernel }) => kernel)), "dtype"];
  const along = chosen("against", "Axis", axes);
  const charts = groupBy(results, ({ kernel }) => kernel.workload).map(([workload, members]) => axisChart(workload, members, along, variants));
  const title = filterTitle(along).toLowerCase();
  return [
    element("h2", {}, `Time against ${title}`),
    element("div", { class: "filters" }, choice("against", "Plot against", axes.map((name) => [name, filterTitle(name)]), along)),
    charts.some(Boolean) ? element("div", { class: "charts" }, charts) : note(`No matching workload has run at more than one ${title}.`),
  ];
}

const amountIn = (value) => (value.match(/^\d+(\.\d+)?(x\d+)*/)?.[0] ?? "0").split("x").reduce((product, each) => product * each, 1);

// Only what has run at two places of the axis makes a line.
function axisChart(workload, results, along, variants) {
  const others = (kernel) => ["device", "dtype", "size", ...furtherAxes([kernel])].filter((name) => name !== along);
  const varies = new Map(caseFilters().map((name) => [name, distinct(results.map(({ kernel }) => valueOn(kernel, name))).length > 1]));
  const part = (kernel, name) => (name.startsWith(AXIS) ? `${filterTitle(name)}=` : "") + valueOn(kernel, name);
  const nameOf = ({ kernel }) => others(kernel).filter((name) => name === "device" || varies.get(name)).map((name) => part(kernel, name)).join(" ");
  const valueOf = ({ kernel }) => valueOn(kernel, along);
  const groups = groupBy(results.filter((each) => valueOf(each) != null), nameOf);
  if (!groups.some(([, members]) => members.length > 1)) return false;
  const values = distinct(results.map(valueOf)).sort((a, b) => amountIn(a) - amountIn(b));
  const [scale, unit] = scaleFor(Math.min(...results.map((each) => each.value)) * 10, "seconds");
  const countByVariant = new Map();
  const traces = groups.map(([name, members]) => {
    members.sort((a, b) => values.indexOf(valueOf(a)) - values.indexOf(valueOf(b)));
    const { device } = members[0].kernel;
    const { line, marker } = styleOf(variants.indexOf(device));
    const rank = countByVariant.set(device, (countByVariant.get(device) ?? -1) + 1).get(device);
    return {
      name: legendName(name),
      mode: "lines+markers",
      line: { ...line, dash: DASHES[rank % DASHES.length] },
      marker: { ...marker, symbol: marker.symbol + (rank % 2 ? "-open" : "") },
      x: members.map((each) => values.indexOf(valueOf(each))),
      y: members.map((each) => each.value / scale),
      customdata: members.map((each) => each.kernel.number),
      hovertext: members.map((each) => hover(quantity(each.value, "seconds"), each.kernel.label)),
    };
  });
  const layout = {
    height: 340 + 11 * Math.min(traces.length, 16),
    xaxis: axis(filterTitle(along), { tickvals: [...values.keys()], ticktext: values.map(plain), range: [-0.3, values.length - 0.7] }),
    yaxis: logAxis(unit, traces.flatMap((trace) => trace.y)),
  };
  const describe = (number) => [historyLink(site.cases[number]), ` ${quantity(results.find(({ kernel }) => kernel.number === number).value, "seconds")}`];
  const description = `${workload}: time against ${filterTitle(along)}. The table above has the same data.`;
  return element("section", {}, element("h3", {}, workload), chart(description, traces, layout, describe));
}
