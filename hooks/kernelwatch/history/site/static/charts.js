// Charts, drawn by Plotly, which only the views that have one load.
"use strict";

// Okabe and Ito's colours, which stay apart under colour blindness. Each comes with a shape and a dash too.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#888888"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-down", "pentagon", "star", "hexagram", "bowtie"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];

function styleOf(index) {
  const color = COLOURS[index % COLOURS.length];
  return {
    line: { color, dash: DASHES[index % DASHES.length], width: 2 },
    marker: { color, symbol: SYMBOLS[index % SYMBOLS.length], size: 8 },
  };
}

// The same in every chart, whatever the filters leave.
const variantStyle = (variant) => styleOf(site.variants.indexOf(variant));

const coordinates = (items, pointOf) => ({ x: items.map((each) => pointOf(each)[0]), y: items.map((each) => pointOf(each)[1]) });

function doubtRings(results, pointOf) {
  const marker = { symbol: "circle-open", size: 18, color: themed("--alarm") };
  return results.length ? [{ name: "In doubt", mode: "markers", marker, hoverinfo: "skip", ...coordinates(results, pointOf) }] : [];
}

// Plotly reads tags and entities in every label.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const legendName = (text) => plain(text.length > 45 ? `${text.slice(0, 45)}…` : text);

function hover(...lines) {
  const cut = (line) => (line.length > 60 ? `${line.slice(0, 60)}…` : line);
  return lines.filter(Boolean).map(cut).map(plain).join("<br>");
}

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function axis(title, more = {}) {
  const lines = { gridcolor: themed("--rule"), zeroline: false, fixedrange: matchMedia("(pointer: coarse)").matches };
  return { title: { text: plain(title), standoff: 8 }, automargin: true, exponentformat: "power", ...lines, ...more };
}

// Labelled at 1, 2 and 5, or at the powers of ten alone where those would crowd.
function logAxis(title, values, more = {}) {
  const positive = values.filter((value) => value > 0);
  const decades = Math.log10(positive.reduce((a, b) => Math.max(a, b), 0) / positive.reduce((a, b) => Math.min(a, b), Infinity));
  const dtick = decades > 2.5 ? Math.ceil(decades / 6) : decades > 0.7 ? "D2" : undefined;
  return axis(title, { type: "log", dtick, minorloglabels: "complete", exponentformat: "none", ...more });
}

const LETTER_WIDTH = 8; // pixels, in a label
const LEGEND_ROW = 22; // pixels
const MOST_LEGEND_ROWS = 16; // more are scrolled
const undrawn = [];

// The least width of a plot. On a wide screen, two charts stand side by side.
const plotWidth = () => Math.min(innerWidth, 540) - 110;

// The chart grows by this much, so that its legend takes nothing from the plot.
function legendHeight(traces) {
  const names = traces.filter((trace) => trace.name && trace.showlegend !== false).map((trace) => trace.name);
  const columns = Math.floor(plotWidth() / (45 + LETTER_WIDTH * Math.max(0, ...names.map((name) => name.length))));
  return LEGEND_ROW * Math.min(Math.ceil(names.length / Math.max(1, columns)), MOST_LEGEND_ROWS);
}

// `describe` says what a clicked point is. A tap must not leave the page: on a phone it is the only way to ask.
// `ticksWithin` gives the ticks of the horizontal axis for a zoomed range.
function chart(description, traces, layout, describe, ticksWithin) {
  const height = layout.height + legendHeight(traces);
  // Its height is there before it is drawn, so that the page can return to where it was scrolled.
  const node = element("div", { class: "chart", role: "img", "aria-label": description, style: `height: ${height}px` });
  const panel = element("div", { class: "picked", "aria-live": "polite" });
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, color: themed("--text"), size: 13 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", maxheight: LEGEND_ROW * MOST_LEGEND_ROWS },
    showlegend: true,
    hovermode: "closest",
  };
  undrawn.push(async () => {
    if (!node.isConnected) return;
    const shown = traces.map((trace) => ({ hoverinfo: "text", ...trace }));
    await Plotly.newPlot(node, shown, { ...common, ...layout, height }, { responsive: true, displayModeBar: false });
    node.on("plotly_click", ({ points: [{ customdata }] }) => {
      if (customdata == null) return;
      panel.replaceChildren(element("div", {}, describe(customdata)));
      panel.scrollIntoView({ block: "nearest" });
    });
    node.on("plotly_relayout", (changes) => {
      if (!ticksWithin || "xaxis.tickvals" in changes) return;
      const { tickvals, ticktext } = ticksWithin(...node.layout.xaxis.range);
      Plotly.relayout(node, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
    });
  });
  return element("div", {}, node, panel);
}

async function drawCharts() {
  if (undrawn.length) await loadScript("plotly.min.js");
  for (const draw of undrawn.splice(0)) await draw();
}

function removeCharts() {
  for (const node of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(node);
}
