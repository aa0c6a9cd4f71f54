// Charts, drawn by Plotly, which only the views that have one load.
"use strict";

// Okabe and Ito's colours, which stay apart under colour blindness. Each comes with a shape and a dash too.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#888888"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-down", "pentagon", "star", "hexagram", "bowtie"];
const DASHES = ["solid", "dash", "dot", "dashdot"];

function styleOf(index) {
  const color = COLOURS[index % COLOURS.length];
  return {
    line: { color, dash: DASHES[index % DASHES.length], width: 2 },
    marker: { color, symbol: SYMBOLS[index % SYMBOLS.length], size: 8 },
  };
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

const HEIGHT = 420;
const undrawn = [];

// `describe` says what a clicked point is. A tap must not leave the page: on a phone it is the only way to ask.
function chart(description, traces, layout, describe) {
  // Its height is there before it is drawn, so that the page can return to where it was scrolled.
  const node = element("div", { class: "chart", role: "img", "aria-label": description, style: `height: ${layout.height ?? HEIGHT}px` });
  const panel = element("div", { class: "picked", "aria-live": "polite" });
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, color: themed("--text"), size: 13 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", maxheight: 0.35 },
    showlegend: true,
    hovermode: "closest",
    height: HEIGHT,
  };
  undrawn.push(async () => {
    if (!node.isConnected) return;
    const shown = traces.map((trace) => ({ hoverinfo: "text", ...trace }));
    await Plotly.newPlot(node, shown, { ...common, ...layout }, { responsive: true, displayModeBar: false });
    const picked = ({ points }) => points[0].customdata != null && panel.replaceChildren(element("div", {}, describe(points[0].customdata)));
    if (describe) node.on("plotly_click", picked);
  });
  return [node, panel];
}

async function drawCharts() {
  if (undrawn.length) await loadScript("plotly.min.js");
  for (const draw of undrawn.splice(0)) await draw();
}

function removeCharts() {
  for (const node of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(node);
}
