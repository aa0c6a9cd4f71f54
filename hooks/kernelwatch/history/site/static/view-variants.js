// Which variant is fastest?
"use strict";

const BASELINE = "cpu/numpy";
// By so much the winner's upper quartile must lie below a rival's lower one. Two runs differ by more.
const CLEAR_WIN = 1.05;
const CLEAR_WIN_ACROSS_RUNS = 1.25;

function variantsView() {
  const [line, picker] = oneMachine();
  const names = caseFilters().filter((name) => name !== "device");
  const results = line ? latestResults(line, chosenCases(names)) : [];
  const top = [element("h1", {}, "Which variant is fastest?"), foldedFilters(names, [picker, caseControls(names)])];
  if (!results.length) return [top, note(`No matching case with variants has a result${line ? ` on ${line.label}` : ""}.`)];
  const problems = groupBy(results, ({ kernel }) => problemOf(kernel)).map(([title, row]) => [title, ranked(row)]);
  const all = problems.flatMap(([, row]) => row);
  return [
    top,
    note(`The latest times on ${line.label}. The lead is over the next fastest. ★ marks a clear win between fresh, undisturbed results.`),
    element("div", { class: "ranking" }, rankingTable(problems)),
    folded("variants", "A column for each variant, with speed-ups over one of them", () => variantsTable(problems)),
    folded("results", "Every result, with its notes", () => resultsTable(problems.map(([, row]) => row))),
    axisCharts(all),
  ];
}

// The fastest first. What was measured in another way than the newest result gets no place, and follows.
function ranked(row) {
  const timed = row.filter(isTimed).sort((a, b) => a.value - b.value);
  const [newest] = timed.toSorted((a, b) => b.x - a.x);
  const whyApart = (each) => differenceFrom(newest, each) || (each.threads !== newest.threads && threadsOf(each));
  const alike = timed.filter((each) => !whyApart(each));
  const [best, ...rivals] = alike;
  const isBeaten = (rival) => (best.high ?? best.value) * (rival.run === best.run ? CLEAR_WIN : CLEAR_WIN_ACROSS_RUNS) < (rival.low ?? rival.value);
  // An old rival might be the real winner, unless it is far behind. A disturbed one can be off by any factor.
  const isSettled = (rival) => isBeaten(rival) && !rival.is_disturbed && (!doubtsOf(rival).length || rival.value > 3 * best.value);
  const isClear = alike.length === timed.length && rivals.some((rival) => !doubtsOf(rival).length) && !doubtsOf(best).length && rivals.every(isSettled);
  return [
    ...alike.map((each) => ({ ...each, behind: each.value / best.value, hasWon: isClear && each === best })),
    ...timed.filter(whyApart).map((each) => ({ ...each, apart: `${whyApart(each)}, not compared` })),
    ...row.filter((each) => !isTimed(each)),
  ];
}

const remarksOn = (result) => [...doubtsOf(result), result.apart, result.notes && !result.is_disturbed && "has a note"].filter(Boolean);

// With the doubts of the time that it is compared with, if there is one.
const remarksOver = (result, other) => [...new Set([...remarksOn(result), ...(other ? doubtsOfRatio(result, other, other.kernel.device) : [])])];

function rankingTable(problems) {
  const row = ([title, results]) => {
    const [best, next] = results.filter((each) => each.behind);
    const others = results.filter((each) => each !== best);
    return [{ show: breakable(title), value: title }, ...(best ? winnerCells(best, next) : ["none", "", ""]), othersCell(others, best)];
  };
  const headings = ["Workload", "Fastest", { title: "Time", unit: "seconds", hasDoubts: true }, { title: "Lead", hasDoubts: true }, "The others"];
  return table("Fastest variants", headings, problems.map(row));
}

function winnerCells(best, next) {
  const { device } = best.kernel;
  const lead = next && { ...ratioCell(next.behind), doubts: [...(best.hasWon ? [] : ["no clear win"]), ...doubtsOfRatio(best, next, next.kernel.device)] };
  return [
    { show: [historyLink(best.kernel, device), best.hasWon && "\u00a0★"], value: device, class: best.hasWon && "best" },
    { ...quantityCell(best.value, "seconds"), doubts: remarksOn(best), title: best.notes },
    lead ?? { show: small("no rival") },
  ];
}

function othersCell(others, best) {
  const margin = (ratio) => (digits(ratio) === "1" ? "as fast" : `${times(ratio)} slower`);
  const figureOf = (each) => (each.behind ? margin(each.behind) : isTimed(each) ? quantity(each.value, "seconds") : stateOf(each));
  const remarks = (each) => remarksOver(each, each.behind && best).join(", ");
  const item = (each) => element("span", { class: hasFailed(each) && "alarm", title: each.notes ?? each.reason }, historyLink(each.kernel, each.kernel.device), `\u00a0${figureOf(each)}`, warning(remarks(each)));
  const text = (each) => `${each.kernel.device} ${figureOf(each)}${remarks(each) && ` (${remarks(each)})`}`;
  return { show: others.map((each, index) => [index > 0 && " · ", item(each)]), value: others.map(text).join("; "), class: "others" };
}

const baselineIn = (row, variant) => row.find((each) => each.behind && each.kernel.device === variant);

function variantsTable(problems) {
  const variants = distinct(problems.flatMap(([, row]) => row.map(({ kernel }) => kernel.device))).sort((a, b) => (b === BASELINE) - (a === BASELINE));
  const over = variants.includes(parameter("over")) ? parameter("over") : variants[0];
  const cells = ([title, row]) => [title, ...variants.map((variant) => speedCell(row.find(({ kernel }) => kernel.device === variant), baselineIn(row, over)))];
  return [
    element("div", { class: "filters" }, choice("over", "Speed-up over", pairs(variants), over)),
    table("Times by variant", ["Workload", ...variants.map((title) => ({ title, unit: "seconds", hasDoubts: true }))], problems.map(cells)),
  ];
}

function speedCell(result, baseline) {
  if (!result) return "";
  if (!isTimed(result)) return stateCell(result.kernel, result);
  const spread = result.high != null && `±${Math.round((50 * (result.high - result.low)) / result.value)}%`;
  const hasRatio = baseline && result.behind;
  const show = [
    historyLink(result.kernel, quantity(result.value, "seconds")),
    spread && [" ", small(spread)],
    hasRatio ? ` ${times(baseline.value / result.value)}` : "",
    result.hasWon && " ★",
  ];
  const doubts = remarksOver(result, hasRatio && baseline);
  return { ...numberCell(result.value, show), doubts, title: result.notes, share: result.behind && 1 / result.behind, class: result.hasWon && "best" };
}

function resultsTable(rows) {
  const cells = (each, baseline) => [
    caseCell(each.kernel),
    isTimed(each) ? { ...quantityCell(each.value, "seconds"), doubts: [...doubtsOf(each), each.apart].filter(Boolean) } : stateOf(each),
    ...[each.low, each.high].map((value) => quantityCell(value, "seconds")),
    baseline && each.behind ? { ...ratioCell(baseline.value / each.value), doubts: doubtsOfRatio(each, baseline, BASELINE) } : "",
    each.hasWon ? "yes" : "",
    numberCell(ageOf(each.x), String(ageOf(each.x))),
    each.notes ?? each.reason,
  ];
  const timed = ["Time", "Lower quartile", "Upper quartile"].map((title, index) => ({ title, unit: "seconds", hasDoubts: !index }));
  const headings = ["Case", ...timed, { title: "Over NumPy", hasDoubts: true }, "Clear win", "Commits old", "Notes"];
  return table("Results", headings, rows.flatMap((row) => row.map((each) => cells(each, baselineIn(row, BASELINE)))));
}
