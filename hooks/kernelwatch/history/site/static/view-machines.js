// How do machines compare?
"use strict";

const architectureOf = (line) => (line.gpu_arch === "none" ? "no GPU" : line.gpu_arch);

function machinesView() {
  const all = branchLines();
  for (const label of parameters("without")) if (!all.some((line) => line.label === label)) nameUnknown("Machine", label);
  // The one with the most undisturbed times gives the most cases a ratio.
  const timed = (line) => Object.values(line.latest).filter((each) => isTimed(each) && !each.is_disturbed).length;
  const ranked = all.filter((line) => !parameters("without").includes(line.label)).sort((a, b) => timed(b) - timed(a));
  const baseline = chosen("baseline", "Baseline", ranked.map((line) => line.label));
  const lines = ranked.toSorted((a, b) => (b.label === baseline) - (a.label === baseline));
  const stored = chosenCases()
    .map((kernel) => ({ kernel, results: lines.map((line) => line.latest[kernel.number]) }))
    .filter(({ kernel, results }) => !kernel.is_retired && results.some(Boolean));
  const rows = stored.filter(({ kernel }) => kernel.unit === "seconds");
  const leftOut = rows.length < stored.length && note(`Left out: ${counted(stored.length - rows.length, "case")} whose value is not a time.`);
  const picker = lines.length > 1 && choice("baseline", "Baseline", pairs(ranked.map((line) => line.label)), baseline);
  const top = [element("h1", {}, "How do machines compare?"), machineBoxes(all, baseline), foldedFilters(caseFilters(), [picker, caseControls()])];
  if (!rows.length) return [top, note(lines.length ? "No matching case has a time on these machines." : "No machine is chosen."), leftOut];
  const headings = lines.flatMap((line, index) => [{ title: line.label, unit: "seconds" }, ...(index ? [{ title: `${line.label}: speed` }] : [])]);
  return [
    top,
    lines.length > 1 ? summaryOf(rows, lines) : note("With only one machine there is nothing to compare."),
    leftOut,
    element("h2", {}, "The latest time of each case"),
    table("Times by machine", ["Case", ...headings.map((heading) => ({ ...heading, hasDoubts: true })), "Speed over"], rows.map((row) => machineCells(row, lines))),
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

// Machines differ in their cores anyway, so another thread count is a doubt, and no reason to leave a time out.
function doubtsOfSpeed(result, base, baseName) {
  const threads = result.threads !== base.threads && `${threadsOf(result)} against ${threadsOf(base)}`;
  return [...doubtsOfRatio(result, base, baseName), threads].filter(Boolean);
}

// Where the baseline has no time, as for a CUDA case without a GPU, the next machine is the baseline.
function machineCells({ kernel, results }, lines) {
  const at = results.findIndex(isTimed);
  const time = (result) => {
    if (result?.value == null) return result ? stateCell(kernel, result) : "";
    return { ...quantityCell(result.value, "seconds"), doubts: [...doubtsOf(result), result.threads && threadsOf(result), result.is_cold && "cold cache"].filter(Boolean) };
  };
  const speed = (result) => {
    if (!isTimed(result) || results.filter(isTimed).length < 2) return "";
    const difference = differenceFrom(results[at], result);
    if (difference) return { doubts: [`${difference}, not compared`] };
    return { ...ratioCell(results[at].value / result.value), doubts: result === results[at] ? [] : doubtsOfSpeed(result, results[at], "baseline") };
  };
  return [caseCell(kernel), ...results.flatMap((result, index) => [time(result), ...(index ? [speed(result)] : [])]), results.filter(isTimed).length > 1 ? lines[at].label : ""];
}

// Why a case has no part in a machine's speed, if it has none. A disturbed time can be off by any factor.
function whyLeftOut(result, base) {
  if (!isTimed(result)) return result ? stateOf(result) : "not run";
  if (!isTimed(base)) return "no time on the baseline";
  return differenceFrom(base, result) || (result.is_disturbed && "disturbed") || (base.is_disturbed && "baseline disturbed");
}

// Each variant by itself, so that a GPU's failure cannot hide behind the CPU's time.
function speedsByVariant(rows, lines) {
  return groupBy(rows, ({ kernel }) => kernel.device ?? "plain benchmarks").flatMap(([variant, members]) => {
    const at = lines.findIndex((_, index) => members.some(({ results }) => isTimed(results[index])));
    return lines.map((line, index) => {
      const couples = members.map(({ results }) => [results[index], results[at]]);
      const used = couples.filter((couple) => !whyLeftOut(...couple));
      const logs = used.map(([result, base]) => Math.log(base.value / result.value));
      return {
        ...{ variant, line, base: lines[at], count: used.length, failed: couples.filter(([result]) => hasFailed(result)).length },
        speed: logs.length ? Math.exp(logs.reduce((sum, each) => sum + each) / logs.length) : null,
        doubts: tally(used.flatMap(([result, base]) => doubtsOfSpeed(result, base, "baseline")).map((doubt) => doubt.replace(/\d+ commits old$/, "old")), used.length),
        leftOut: couples.length - used.length,
        reasons: tally(couples.map((couple) => whyLeftOut(...couple)), couples.length - used.length),
      };
    });
  });
}

function summaryOf(rows, lines) {
  const entries = speedsByVariant(rows, lines);
  const countCell = (count) => numberCell(count, String(count));
  const row = ({ variant, line, speed, base, count, failed, doubts, leftOut, reasons }) => [
    ...[variant, line.label, { ...ratioCell(speed), doubts: [doubts] }, base?.label, countCell(count)],
    ...[{ ...countCell(failed), class: failed > 0 && "alarm" }, countCell(leftOut), reasons],
  ];
  const headings = ["Variant", "Machine", { title: "Speed", hasDoubts: true }, "Over", "Cases", "Failed", "Left out", "Why left out"];
  return [
    note("A speed is the geometric mean over the cases of one variant that both machines timed undisturbed. Where the baseline timed none, the next machine stands in."),
    speedChart(entries),
    table("Speed by variant", headings, entries.map(row)),
  ];
}

// Made of text and boxes, since Plotly would cut off or overprint the doubts beside a bar.
function speedChart(entries) {
  const most = Math.max(1, ...entries.map((each) => each.speed ?? 0));
  const bar = ({ line, speed, count, failed, doubts, leftOut, reasons }) => {
    const style = `width: ${(100 * speed) / most}%; background: ${styleOf(branchLines().indexOf(line)).line.color}`;
    const figure = speed ? [element("strong", {}, times(speed)), " ", small(`in ${counted(count, "case")}`), warning(doubts && `(${doubts})`)] : small("no speed");
    const missing = leftOut > 0 && [" · ", element("small", { class: failed > 0 && "alarm" }, `${leftOut} left out (${reasons})`)];
    return [element("dt", {}, line.label), element("dd", {}, speed && element("div", { class: doubts && "doubtful", style }), figure, missing)];
  };
  const group = ([variant, members]) => [element("h3", {}, variant, " ", members[0].base && small(`over ${members[0].base.label}`)), element("dl", {}, members.map(bar))];
  return element("figure", { class: "card speeds", "aria-label": "The speed of each machine in each variant" }, groupBy(entries, (each) => each.variant).map(group));
}
