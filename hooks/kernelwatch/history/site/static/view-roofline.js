// How far is it from the hardware?
"use strict";

const percent = (share) => `${share < 0.095 ? Number((100 * share).toPrecision(1)) : Math.round(100 * share)}%`;

function rooflineView() {
  const [line, picker] = oneMachine();
  const cases = chosenCases().filter((kernel) => !kernel.is_retired && line?.latest[kernel.number]);
  const all = cases.map((kernel) => ({ kernel, ...line.latest[kernel.number] }));
  const whyNot = (each) => (each.state === "ok" && !(each.bytes > 0) ? (each.flops > 0 ? "moves no bytes" : "states no cost") : !isTimed(each) && stateOf(each));
  const [results, missing] = [all.filter((each) => !whyNot(each)), all.filter(whyNot)];
  const top = [element("h1", {}, "How far is it from the hardware?"), foldedFilters(caseFilters(), [picker, caseControls()])];
  if (!all.length) return [top, note(`No matching case has a result${line ? ` on ${line.label}` : ""}.`)];
  const whyNotRows = () => table("Left out", ["Case", "Why", "Reason"], missing.map((each) => [caseCell(each.kernel), whyNot(each), each.reason]));
  const leftOut = missing.length > 0 && folded("left out", `${counted(missing.length, "case")} left out (${tally(missing.map(whyNot), missing.length)})`, whyNotRows);
  if (!results.length) return [top, leftOut];
  results.sort((a, b) => (a.share ?? Infinity) - (b.share ?? Infinity) || 0);
  const devices = groupBy(results, ({ kernel }) => kernel.device.split("/")[0]).filter(([kind]) => line.devices[kind]?.ceilings?.bytes_per_second > 0);
  return [
    top,
    note(`On ${line.label}, the furthest first. A case's roof is the least time that its arithmetic, or the cache or memory that holds its data, allows.`),
    leftOut,
    sharesTable(results),
    devices.map(([kind, members]) => deviceSection(kind, line.devices[kind], members)),
  ];
}

const withoutShare = (result) => (result.bound ? "beats its roof" : "no ceiling");

function sharesTable(results) {
  const row = (each) => [
    caseCell(each.kernel),
    each.share ? { ...numberCell(each.share, percent(each.share)), share: each.share, doubts: doubtsOf(each) } : withoutShare(each),
    each.bound,
    quantityCell(each.value, "seconds"),
    ...[each.flops / each.value / 1e9, each.bytes / each.value / 1e9, each.flops / each.bytes].map((value) => numberCell(value)),
    doubtsOf(each).join(", "),
  ];
  const headings = ["Case", "Of the roof", "Bound by", { title: "Time", unit: "seconds" }, "GFLOP/s", "GB/s", "FLOP per byte", "Doubts"];
  return table("Share of the roofline", headings, results.map(row));
}

// A chart has one dtype, so that no point stands under another's roof.
function deviceSection(kind, { name, ceilings }, results) {
  const levels = [...ceilings.caches, { name: "memory", bytes_per_second: ceilings.bytes_per_second }];
  const peaks = new Map(Object.entries(ceilings.flops_per_second));
  const whyNot = ({ flops, kernel }) => (flops > 0 ? !(peaks.get(kernel.dtype) > 0) && `no ceiling for ${kernel.dtype}` : "no arithmetic");
  const dtypes = groupBy(results.filter((each) => !whyNot(each)), ({ kernel }) => kernel.dtype);
  const section = ([dtype, members]) =>
    element("section", {}, element("h3", {}, `${dtype}, up to ${digits(peaks.get(dtype) / 1e9)}\u00a0GFLOP/s`), rooflineChart(`${name} in ${dtype}`, levels, peaks.get(dtype), members));
  return element(
    "section",
    { class: "card" },
    element("h2", {}, `${kind}: ${name}`),
    note(levels.map((level) => `${level.name}\u00a0${digits(level.bytes_per_second / 1e9)}\u00a0GB/s`).join(" · ")),
    results.some(whyNot) && note(`Not drawn (${tally(results.map(whyNot))}).`),
    element("div", { class: "charts" }, dtypes.map(section)),
  );
}

function rooflineChart(title, levels, peak, results) {
  const intensity = (each) => each.flops / each.bytes;
  const across = [...results.map(intensity), ...levels.map((level) => peak / level.bytes_per_second)];
  const [left, right] = [Math.min(...across) / 3, Math.max(...across) * 2];
  // Named in the legend, since levels of nearly one speed leave no room for labels on their lines.
  const roofs = levels.map(({ name, bytes_per_second: rate }, index) => ({
    name: plain(name),
    mode: "lines",
    line: { color: themed("--muted"), dash: DASHES[(levels.length - 1 - index) % DASHES.length], width: 1.5 },
    x: [left, peak / rate, right],
    y: [left * rate, peak, peak].map((flops) => flops / 1e9),
    hoverinfo: "skip",
  }));
  const pointOf = (each) => [intensity(each), each.flops / each.value / 1e9];
  const shareText = (each) => [each.share ? `${percent(each.share)} of the roof, bound by ${each.bound}` : withoutShare(each), ...doubtsOf(each)].join(", ");
  const points = groupBy(results, ({ kernel }) => kernel.device).map(([variant, members]) => ({
    name: legendName(variant),
    mode: "markers",
    marker: { ...variantStyle(variant).marker, size: 10, opacity: 0.85 },
    ...coordinates(members, pointOf),
    customdata: members.map((each) => each.kernel.number),
    hovertext: members.map((each) => hover(each.kernel.label, shareText(each))),
  }));
  const traces = [...roofs, ...points, ...doubtRings(results.filter((each) => doubtsOf(each).length), pointOf)];
  const layout = {
    height: 360,
    xaxis: logAxis("FLOP per byte", [left, right]),
    yaxis: logAxis("GFLOP/s", traces.flatMap((trace) => trace.y)),
  };
  const describe = (number) => [historyLink(site.cases[number]), ` ${shareText(results.find(({ kernel }) => kernel.number === number))}`];
  return chart(`The roofline of ${title}. The table above has the same data.`, traces, layout, describe);
}
