// From a case's stored columns to the curves of its history. The chart and the table both show these.
"use strict";

// Each is a title, a unit, and what it makes of a point's time.
const TIMED = {
  time: ["Time", null, (point, seconds) => seconds],
  gflops: ["GFLOP/s", "GFLOP/s", (point, seconds) => (point.flops && seconds ? point.flops / seconds / 1e9 : null)],
  gbps: ["GB/s", "GB/s", (point, seconds) => (point.bytes && seconds ? point.bytes / seconds / 1e9 : null)],
};
const OBSERVED = {
  device_time: ["Device time", "seconds"],
  host_time: ["Host time", "seconds"],
  peak_memory: ["Peak memory", "bytes"],
  peak_device_memory: ["Peak device memory", "bytes"],
  first_call: ["First call", "seconds"],
};
const COMPILED = {
  registers: ["Registers", "registers"],
  spills: ["Spills", "bytes"],
  local_memory: ["Local memory", "bytes"],
  shared_memory: ["Shared memory", "bytes"],
  occupancy: ["Occupancy", "of the most"],
};
const METRICS = { ...TIMED, ...OBSERVED, ...COMPILED };

function pointsOf(series, isPaired) {
  const [line, copies] = [site.lines[series.line], new Set(series.copies)];
  const marks = new Map(groupBy(series.marks, ([index]) => index));
  let [segment, hadStretch] = [0, false];
  return series.x.map((x, index) => {
    const itsMarks = (marks.get(index) ?? []).map(([, kind, text]) => ({ kind, text }));
    const [stretch, ...paired] = series.paired[index] ?? [];
    const [, flops, bytes] = series.work.findLast(([from]) => from <= index) ?? [];
    const plain = [series.value, series.low, series.high].map((column) => column[index]);
    const usesPair = isPaired && stretch != null;
    // A failure or a new version ends a run of joined points, and so does a paired series in between.
    if (plain[0] == null || itsMarks.some(({ kind }) => kind === "version") || hadStretch) segment++;
    hadStretch = usesPair;
    return {
      ...{ x, line, flops, bytes, plain, paired, usesPair, marks: itsMarks, isCopy: copies.has(index) },
      error: series.error[index],
      times: usesPair ? paired : plain,
      segment: usesPair ? `stretch ${stretch}` : `${line.number} ${segment}`,
      metrics: Object.fromEntries(Object.entries(series.metrics).map(([name, column]) => [name, column[index]])),
    };
  });
}

// Paired times make one curve for each kind of hardware. Plain ones cannot be joined across machines.
function timedCurves(points, metric, isPaired) {
  const valuesOf = (point) => (metric in TIMED ? point.times.map((each) => each && TIMED[metric][2](point, each)) : [point.metrics[metric]]);
  const withPairs = new Set(points.filter((point) => isPaired && point.usesPair).map((point) => point.line.hardware));
  return groupBy(points, ({ line }) => (withPairs.has(line.hardware) ? line.hardware : line.label)).map(([, members]) => ({
    label: someOf(members.map((point) => point.line.label)),
    style: branchLines().indexOf(members[0].line),
    points: members.map((point) => ({ ...point, values: valuesOf(point), isHollow: isPaired && !point.usesPair })).sort((a, b) => a.x - b.x),
  }));
}

function compiledCurves(compiled, metric) {
  return compiled.kernels.map(([label, figures], style) => ({
    label,
    style,
    points: compiled.x.map((x, index) => ({ x, segment: "", marks: [], values: [figures[metric]?.[index]] })),
  }));
}

function metricsOf(points, compiled) {
  const has = (name) => (point) => (name in TIMED ? TIMED[name][2](point, 1) : point.metrics[name]) != null;
  const measured = Object.keys({ ...TIMED, ...OBSERVED }).filter((name) => points.some(has(name)));
  return [...measured, ...(compiled ? Object.keys(COMPILED) : [])];
}
