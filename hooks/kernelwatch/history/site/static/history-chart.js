// Curves across commits, with their bands, their errors, their marks and the suspects of each regression.
"use strict";

const MARKS = {
  failure: { name: "Failure", symbol: "x", size: 12, colour: "--alarm" },
  wrong: { name: "Wrong answer", symbol: "cross", size: 12, colour: "--alarm" },
  skipped: { name: "Skipped", symbol: "x-open", size: 12 },
  disturbed: { name: "Disturbed", symbol: "circle-open", size: 18, colour: "--alarm" },
  version: { name: "New version", symbol: "diamond-open", size: 18 },
  anchor: { name: "New anchor", symbol: "square-open", size: 15 },
  driver: { name: "Driver update", symbol: "triangle-up-open", size: 20 },
  software: { name: "Software update", symbol: "circle-open", size: 13 },
};
const MOST_MARKERS = 80; // on a line; more would hide it

function historyChart(description, curves, unit, commits, causes) {
  const points = curves.flatMap((curve) => curve.points);
  const typical = points.findLast((point) => point.values[0])?.values[0] ?? 1;
  const [scale, symbol] = scaleFor(typical, unit);
  const errors = points.map((point) => point.error).filter((error) => error != null);
  const about = (point, figure) => hover(figure, `${commits[point.x][0].slice(0, 8)} ${commits[point.x][2]}`, point.line?.label);
  const traces = curves.flatMap((curve) => curveTraces(curve, scale, unit, about, errors.length > 0));
  const positions = [...new Set(points.map((point) => point.x))].sort((a, b) => a - b);
  const breaks = points.filter((point) => point.marks.some(({ kind }) => kind === "version")).map((point) => point.x - 0.5);
  const tall = (x0, x1, more) => ({ x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below", ...more });
  const layout = {
    height: errors.length ? 500 : 380,
    xaxis: axis("", { ...commitTicks(positions, commits, positions[0], positions.at(-1)), anchor: errors.length ? "y2" : "y" }),
    yaxis: axis(symbol, { domain: [errors.length ? 0.3 : 0, 1], range: valueRange(points, scale) }),
    shapes: [
      ...[...new Set(breaks)].map((x) => tall(x, x, { type: "line", line: { dash: "dot", width: 1, color: themed("--muted") } })),
      ...causes.map((cause) => tall(cause.first - 0.5, cause.last + 0.5, { type: "rect", fillcolor: themed("--tint"), line: { width: 0 } })),
    ],
    annotations: causes.map((cause, index) => ({
      ...{ x: (cause.first + cause.last) / 2, yref: "paper", y: 1, yanchor: "top", showarrow: false },
      text: plain(innerWidth > 640 && causes.length < 4 ? `${index + 1}: ${cause.harms[0].change}` : index + 1),
      yshift: -16 * (index % 2),
    })),
  };
  // An exact result has no logarithm.
  const errorAxis = errors.every((error) => error > 0) ? logAxis : (title, _, more) => axis(title, { ...more, rangemode: "tozero" });
  if (errors.length) layout.yaxis2 = errorAxis("error", errors, { domain: [0, 0.22], exponentformat: "power", ...errorRange(errors) });
  const describe = (x) => {
    const values = curves.flatMap(({ label, points: ofCurve }) => ofCurve.filter((point) => point.x === x).map((point) => pointText(point, label, unit)));
    return [commitLink(commits[x][0]), " ", commits[x][2], " ", dated(commits[x][1]), values.map((text) => note(text))];
  };
  return chart(description, [...traces, ...markTraces(curves, scale, about)], layout, describe, (from, to) => commitTicks(positions, commits, from, to));
}

function pointText(point, label, unit) {
  const [value, ...ends] = point.values;
  const band = ends.filter((end) => end != null).sort((a, b) => a - b).map((end) => quantity(end, unit));
  const facts = [
    quantity(value, unit),
    band.length === 2 && ends[0] !== ends[1] && `${point.usesPair ? "99% interval" : "quartiles"} ${band.join(" to ")}`,
    point.error != null && `error ${quantity(point.error, "")}`,
    ...point.marks.map(({ kind, text }) => `${MARKS[kind].name}, ${text}`),
  ];
  return `${point.line?.label ?? label}: ${facts.filter(Boolean).join(" · ")}`;
}

// Labels keep their distance, however unevenly the commits were measured.
function commitTicks(positions, commits, from, to) {
  const gap = (Math.min(to, positions.at(-1)) - Math.max(from, positions[0])) / Math.max(1.5, Math.min(innerWidth, 1100) / 140);
  const tickvals = positions.filter((x) => from <= x && x <= to).reduce((ticks, x) => (ticks.length && x - ticks.at(-1) < gap ? ticks : [...ticks, x]), []);
  return { tickvals, ticktext: tickvals.map((x) => `${commits[x][0].slice(0, 8)}<br>${day(commits[x][1])}`), tickangle: 0 };
}

// A step of a few percent must show, and noise must not fill the picture.
function valueRange(points, scale) {
  const values = points.map((point) => point.values[0]).filter((value) => value != null).map((value) => value / scale);
  if (!values.length) return undefined;
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const margin = Math.max(0.15 * (most - least), 0.08 * Math.abs(most)) || 1;
  return [least < 0 ? least - margin : Math.max(least - margin, -margin / 4), most + margin];
}

// At least two decades, so that a change in the last digit does not look like a loss.
function errorRange(errors) {
  if (!errors.every((error) => error > 0)) return {};
  const exponents = errors.map(Math.log10).sort((a, b) => a - b);
  const [low, high] = [Math.floor(exponents[0] - 0.5), Math.ceil(exponents.at(-1) + 0.5)];
  return { range: [low, high], dtick: Math.ceil((high - low) / 4) };
}

function curveTraces({ label, style: number, points }, scale, unit, about, withErrors) {
  const style = styleOf(number);
  const segments = groupBy(points.filter((point) => point.values[0] != null), (point) => point.segment).map(([, members]) => members);
  const joined = (valueOf, gap = null) => segments.flatMap((segment) => [...segment.map((point) => valueOf(point, segment)), gap]);
  const outline = (segment) => [...segment.map((point) => [point, 1]), ...segment.toReversed().map((point) => [point, 2]), null];
  const corners = segments.flatMap(outline);
  const common = { legendgroup: label, showlegend: false };
  const drawn = { ...common, mode: "lines+markers", line: style.line };
  const isSparse = points.length <= MOST_MARKERS;
  const band = {
    ...common,
    x: corners.map((corner) => corner && corner[0].x),
    y: corners.map((corner) => corner && (corner[0].values[corner[1]] ?? corner[0].values[0]) / scale),
    mode: "none",
    fill: "toself",
    fillcolor: `${style.line.color}38`,
    hoverinfo: "skip",
  };
  const values = {
    ...drawn,
    name: legendName(label),
    showlegend: true,
    x: joined((point) => point.x),
    y: joined((point) => point.values[0] / scale),
    marker: {
      ...style.marker,
      color: joined((point) => (point.isHollow ? themed("--page") : style.marker.color), style.marker.color),
      size: joined((_, segment) => (isSparse || segment.length === 1 ? 7 : 0), 0),
      opacity: 1,
      line: { width: 1, color: style.marker.color },
    },
    customdata: joined((point) => point.x),
    hovertext: joined((point) => about(point, quantity(point.values[0], unit))),
  };
  const errors = {
    ...drawn,
    yaxis: "y2",
    x: points.map((point) => point.x),
    y: points.map((point) => point.error),
    marker: { ...style.marker, size: isSparse ? 6 : 2 },
    customdata: points.map((point) => point.x),
    hovertext: points.map((point) => about(point, `error ${quantity(point.error, "")}`)),
  };
  return withErrors ? [band, values, errors] : [band, values];
}

// A failure has no value of its own, so it sits at the height of the last one.
function markTraces(curves, scale, about) {
  const marks = curves.flatMap(({ points }) => {
    let height = points.find((point) => point.values[0] != null)?.values[0] ?? 0;
    return points.flatMap((point) => {
      height = point.values[0] ?? height;
      return point.marks.map(({ kind, text }) => ({ kind, x: point.x, y: height / scale, text: about(point, `${MARKS[kind].name}, ${text}`) }));
    });
  });
  return groupBy(marks, (mark) => mark.kind).map(([kind, members]) => ({
    name: MARKS[kind].name,
    mode: "markers",
    marker: { symbol: MARKS[kind].symbol, size: MARKS[kind].size, color: themed(MARKS[kind].colour ?? "--text") },
    x: members.map((mark) => mark.x),
    y: members.map((mark) => mark.y),
    customdata: members.map((mark) => mark.x),
    hovertext: members.map((mark) => mark.text),
  }));
}
