// How do machines compare?
"use strict";

const architectureOf = (line) => (line.gpu_arch === "none" ? "no GPU" : line.gpu_arch);
const hasFailed = (result) => ["failed", "wrong"].includes(result?.state);

function machinesView() {
  const all = branchLines();
  for (const label of parameters("without")) if (!all.some((line) => line.label === label)) nameUnknown("Machine", label);
  // The one that has run the most gives the most cases a ratio.
  const timed = (line) => Object.values(line.latest).filter((each) => each.value > 0).length;
  const ranked = all.filter((line) => !parameters("without").includes(line.label)).sort((a, b) => timed(b) - timed(a));
  const baseline = chosen("baseline", "Baseline", ranked.map((line) => line.label));
  const lines = ranked.toSorted((a, b) => (b.label === baseline) - (a.label === baseline));
  const rows = chosenCases()
    .filter((kernel) => !kernel.is_retired && kernel.unit === "seconds")
    .map((kernel) => machineRow(kernel, lines))
    .filter((row) => row.base >= 0 || row.results.some(hasFailed));
  const picker = lines.length > 1 && choice("baseline", "Baseline", pairs(ranked.map((line) => line.label)), baseline);
  const top = [element("h1", {}, "How do machines compare?"), machineBoxes(all, baseline), foldedFilters(caseFilters(), [picker, caseControls()])];
  if (!rows.length) return [top, note("No timing matches.")];
  const headings = lines.flatMap((line, index) => [{ title: line.label, unit: "seconds" }, ...(index ? [`${line.label}: speed`] : [])]);
  return [
    top,
    lines.length > 1 ? summaryOf(rows, lines) : note("With only one machine there is nothing to compare."),
    element("h2", {}, "The latest time of each case"),
    table("Times by machine", ["Case", ...headings, "Speed over"], rows.map((row) => machineCells(row, lines))),
  ];
}

function machineBoxes(all, baseline) {
  const box = (line) => {
    const isShown = !parameters("without").includes(line.label);
    const without = isShown ? [...parameters("without"), line.label] : parameters("without").filter((label) => label !== line.label);
    const onchange = () => navigate(address({ without, ...(line.label === baseline ? { baseline: "" } : {}) }));
    const about = [line.cpu, line.gpu !== "none" && line.gpu, architectureOf(line)].filter(Boolean).join(", ");
    const input = element("input", { type: "checkbox", id: `machine-${line.number}`, checked: isShown, onchange });
    return element("label", {}, input, ` ${line.label} `, small(about));
  };
  return element("div", { class: "boxes", role: "group", "aria-label": "Machines to compare" }, all.map(box));
}

// Where the baseline has no time, as for a CUDA case without a GPU, the next machine is the baseline.
function machineRow(kernel, lines) {
  const results = lines.map((line) => line.latest[kernel.number]);
  const alike = comparable(results);
  const seconds = results.map((each) => (alike.includes(each) ? each.value : null));
  return { kernel, results, seconds, base: seconds.findIndex(Boolean) };
}

function machineCells({ kernel, results, seconds, base }, lines) {
  const time = (result, index) => {
    if (!seconds[index]) return result ? stateCell(kernel, result) : "";
    const doubts = doubtsOf(result).join(", ");
    return numberCell(seconds[index], [quantity(seconds[index], "seconds"), doubts && [" ", element("small", { class: "alarm" }, doubts)]]);
  };
  const speed = (index) => ratioCell(seconds[index] && seconds.filter(Boolean).length > 1 ? seconds[base] / seconds[index] : null);
  return [caseCell(kernel), ...results.flatMap((result, index) => [time(result, index), ...(index ? [speed(index)] : [])]), lines[base]?.label];
}

// Each variant by itself, so that a GPU's failure cannot hide behind the CPU's time.
function summaryOf(rows, lines) {
  const entries = groupBy(rows, ({ kernel }) => kernel.device ?? "plain benchmarks").flatMap(([variant, members]) => {
    const base = lines.findIndex((_, index) => members.some((row) => row.seconds[index]));
    const entry = (line, index) => {
      const logs = members.filter((row) => row.seconds[base] && row.seconds[index]).map((row) => Math.log(row.seconds[base] / row.seconds[index]));
      const speed = logs.length ? Math.exp(logs.reduce((sum, each) => sum + each) / logs.length) : null;
      return { variant, line, speed, base: lines[base], count: logs.length, failed: members.filter((row) => hasFailed(row.results[index])).length };
    };
    return lines.map(entry).filter((each) => each.count || each.failed);
  });
  const row = ({ variant, line, speed, base, count, failed }) => [
    ...[variant, line.label, ratioCell(speed), base?.label],
    ...[numberCell(count, String(count)), { ...numberCell(failed, String(failed)), class: failed > 0 && "alarm" }],
  ];
  return [
    note("A speed is the geometric mean over the cases of one variant that both machines ran. Where the baseline ran none, the next machine stands in."),
    speedChart(entries, lines),
    table("Speed by variant", ["Variant", "Machine", "Speed", "Over", "Cases", "Failed"], entries.map(row)),
  ];
}

function speedChart(entries, lines) {
  const variants = distinct(entries.map((each) => each.variant));
  const trace = (line, index) => {
    const ofLine = entries.filter((each) => each.line === line);
    return {
      ...{ type: "bar", orientation: "h", textposition: "outside", cliponaxis: false, constraintext: "none", hoverinfo: "skip" },
      name: legendName(line.label),
      marker: { color: COLOURS[index % COLOURS.length], pattern: { shape: ["", "/", ".", "x", "-"][index % 5] } },
      y: ofLine.map((each) => variants.indexOf(each.variant)),
      x: ofLine.map((each) => each.speed ?? 0),
      text: ofLine.map((each) => [each.speed && times(each.speed), each.failed && `${each.failed} failed`].filter(Boolean).join(", ")),
    };
  };
  const layout = {
    height: 130 + variants.length * (14 + 20 * lines.length),
    xaxis: axis("speed", { range: [0, 1.5 * Math.max(1, ...entries.map((each) => each.speed ?? 0))] }),
    yaxis: axis("", { tickvals: [...variants.keys()], ticktext: variants.map(plain), autorange: "reversed", showgrid: false, fixedrange: true }),
  };
  return chart("The speed of each machine in each variant. The table below has the same data.", lines.map(trace), layout);
}
