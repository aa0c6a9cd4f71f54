// How far is it from the hardware?
"use strict";

const percent = (share) => `${share < 0.095 ? Number((100 * share).toPrecision(1)) : Math.round(100 * share)}%`;

function rooflineView() {
  const [line, picker] = oneMachine();
  const results = (line ? latestResults(line, chosenCases()) : []).filter((each) => each.value > 0 && each.bytes > 0);
  const top = [element("h1", {}, "How far is it from the hardware?"), foldedFilters(caseFilters(), [picker, caseControls()])];
  if (!results.length) return [top, note("No matching case has run and states its cost.")];
  results.sort((a, b) => (a.share ?? Infinity) - (b.share ?? Infinity) || 0);
  const devices = groupBy(results, ({ kernel }) => kernel.device.split("/")[0]).filter(([kind]) => line.devices[kind]?.ceilings?.bytes_per_second > 0);
  return [
    top,
    note(`On ${line.label}, the furthest first. A case's roof is the least time that its arithmetic, or the cache or memory that holds its data, allows.`),
    sharesTable(results),
    devices.map(([kind, members]) => deviceSection(kind, line.devices[kind], members)),
  ];
}

function sharesTable(results) {
  const row = (each) => [
    caseCell(each.kernel),
    each.share ? { ...numberCell(each.share, percent(each.share)), share: each.share } : each.bound ? "beats its roof" : "no ceiling",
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
  const dtypes = groupBy(results.filter((each) => each.flops > 0 && peaks.get(each.kernel.dtype) > 0), ({ kernel }) => kernel.dtype);
  const section = ([dtype, members]) =>
    element("section", {}, element("h3", {}, `${dtype}, up to ${digits(peaks.get(dtype) / 1e9)}\u00a0GFLOP/s`), rooflineChart(`${name} in ${dtype}`, levels, peaks.get(dtype), members));
  return element(
    "section",
    { class: "card" },
    element("h2", {}, `${kind}: ${name}`),
    note(levels.map((level) => `${level.name}\u00a0${digits(level.bytes_per_second / 1e9)}\u00a0GB/s`).join(" · ")),
    element("div", { class: "charts" }, dtypes.map(section)),
  );
}

function rooflineChart(title, levels, peak, results) {
  const intensity = (each) => each.flops / each.bytes;
  const across = [...results.map(intensity), ...levels.map((level) => peak / level.bytes_per_second)];
  const [left, right] = [Math.min(...across) / 3, Math.max(...across) * 2];
  const roofs = levels.map(({ name, bytes_per_second: rate }, index) => ({
    name: plain(name),
    showlegend: false,
    mode: "lines",
    line: { color: themed("--muted"), dash: index < levels.length - 1 ? "dot" : "solid", width: 1.5 },
    x: [left, peak / rate, right],
    y: [left * rate, peak, peak].map((flops) => flops / 1e9),
    hoverinfo: "skip",
  }));
  // Each label sits further along its slope, so that levels of nearly one speed can both be read.
  const label = ({ name, x, y }, index) => {
    const along = (ends) => Math.log10(ends[0]) + (0.1 + (0.5 * index) / levels.length) * Math.log10(ends[1] / ends[0]);
    return { text: name, x: along(x), y: along(y), showarrow: false, bgcolor: themed("--card"), font: { size: 11 } };
  };
  const variants = distinct(site.cases.map((kernel) => kernel.device));
  const shareText = (each) => (each.share ? `${percent(each.share)} of the roof, bound by ${each.bound}` : "beats its roof");
  const points = groupBy(results, ({ kernel }) => kernel.device).map(([variant, members]) => ({
    name: legendName(variant),
    mode: "markers",
    marker: { ...styleOf(variants.indexOf(variant)).marker, size: 10, opacity: 0.85 },
    x: members.map(intensity),
    y: members.map((each) => each.flops / each.value / 1e9),
    customdata: members.map((each) => each.kernel.number),
    hovertext: members.map((each) => hover(each.kernel.label, shareText(each))),
  }));
  const traces = [...roofs, ...points];
  const layout = {
    xaxis: logAxis("FLOP per byte", [left, right]),
    yaxis: logAxis("GFLOP/s", traces.flatMap((trace) => trace.y)),
    annotations: roofs.map(label),
  };
  const describe = (number) => [historyLink(site.cases[number]), ` ${shareText(results.find(({ kernel }) => kernel.number === number))}`];
  return chart(`The roofline of ${title}. The table above has the same data.`, traces, layout, describe);
}
