// How does each variant's time depend on the size, or on another axis?
"use strict";

function axisCharts(results) {
  const timed = results.filter(isTimed);
  const axes = ["size", ...furtherAxes(timed.map(({ kernel }) => kernel)), "dtype"];
  const along = chosen("against", "Axis", axes);
  const charts = groupBy(results, ({ kernel }) => kernel.workload).map(([workload, members]) => axisChart(workload, members, along));
  const [title, without] = [filterTitle(along).toLowerCase(), charts.filter((each) => !each).length];
  return [
    element("h2", {}, `Time against ${title}`),
    element("div", { class: "filters" }, choice("against", "Plot against", axes.map((name) => [name, filterTitle(name)]), along)),
    without > 0 && note(`Left out: ${counted(without, "workload")} in which no variant has times at more than one ${title}.`),
    element("div", { class: "charts" }, charts),
  ];
}

const amountIn = (value) => (value.match(/^\d+(\.\d+)?(x\d+)*/)?.[0] ?? "0").split("x").reduce((product, each) => product * each, 1);

// Only what has run at two places of the axis makes a line.
function axisChart(workload, all, along) {
  const valueOf = ({ kernel }) => valueOn(kernel, along);
  const results = all.filter((each) => isTimed(each) && valueOf(each) != null);
  const others = (kernel) => ["device", "dtype", "size", ...furtherAxes([kernel])].filter((name) => name !== along);
  const varies = new Map(caseFilters().map((name) => [name, distinct(results.map(({ kernel }) => valueOn(kernel, name))).length > 1]));
  const part = (kernel, name) => (name.startsWith(AXIS) ? `${filterTitle(name)}=` : "") + valueOn(kernel, name);
  const nameOf = ({ kernel }) => others(kernel).filter((name) => name === "device" || varies.get(name)).map((name) => part(kernel, name)).join(" ");
  const groups = groupBy(results, nameOf);
  if (!groups.some(([, members]) => members.length > 1)) return false;
  const values = distinct(results.map(valueOf)).sort((a, b) => amountIn(a) - amountIn(b));
  const [scale, unit] = scaleFor(Math.min(...results.map((each) => each.value)) * 10, "seconds");
  const pointOf = (each) => [values.indexOf(valueOf(each)), each.value / scale];
  const facts = (each) => [quantity(each.value, "seconds"), ...remarksOn(each)].join(", ");
  const countByVariant = new Map();
  const traces = groups.map(([name, members]) => {
    members.sort((a, b) => values.indexOf(valueOf(a)) - values.indexOf(valueOf(b)));
    const { device } = members[0].kernel;
    const { line, marker } = variantStyle(device);
    const rank = countByVariant.set(device, (countByVariant.get(device) ?? -1) + 1).get(device);
    return {
      name: legendName(name),
      mode: "lines+markers",
      line: { ...line, dash: DASHES[rank % DASHES.length] },
      marker: { ...marker, symbol: marker.symbol + (rank % 2 ? "-open" : "") },
      ...coordinates(members, pointOf),
      customdata: members.map((each) => each.kernel.number),
      hovertext: members.map((each) => hover(facts(each), each.kernel.label)),
    };
  });
  // Names that do not fit side by side would be turned, and take the plot's room. They go in a list below it.
  const fits = values.length * (1 + Math.max(...values.map((value) => value.length))) * LETTER_WIDTH < plotWidth();
  const step = fits ? 1 : Math.ceil(values.length / 12);
  const tickvals = [...values.keys()].filter((index) => index % step === 0);
  const layout = {
    height: 320,
    xaxis: axis(filterTitle(along) + (fits ? "" : ", as numbered below"), {
      ...{ tickvals, tickangle: 0, range: [-0.3, values.length - 0.7] },
      ticktext: tickvals.map((index) => plain(fits ? values[index] : `#${index + 1}`)),
    }),
    yaxis: logAxis(unit, traces.flatMap((trace) => trace.y)),
  };
  const describe = (number) => [historyLink(site.cases[number]), ` ${facts(results.find(({ kernel }) => kernel.number === number))}`];
  const description = `${workload}: time against ${filterTitle(along)}. The tables above have the same data.`;
  const missing = tally(all.filter((each) => !isTimed(each)).map(stateOf));
  const doubtful = results.filter((each) => doubtsOf(each).length || each.apart);
  return element(
    "section",
    {},
    element("h3", {}, workload),
    chart(description, [...traces, ...doubtRings(doubtful, pointOf)], layout, describe),
    !fits && element("ol", { class: "note key", "aria-label": filterTitle(along) }, values.map((value) => element("li", {}, breakable(value)))),
    missing && note(`Not drawn (${missing}).`),
  );
}
