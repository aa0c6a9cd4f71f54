// The data, and the pieces that every view is made of.
"use strict";

const PUBLISH = document.documentElement.dataset.publish;
const site = {}; // the overview, once it has arrived

const scripts = new Map();
const parts = new Map();

function received(name, content) {
  parts.set(name, content);
}

function loadScript(path) {
  const start = (resolve, reject) => {
    const fail = () => {
      scripts.delete(path);
      reject(new Error(`${path} did not load. Reload the page, in a few minutes if the site is being published.`));
    };
    document.head.append(element("script", { src: `dashboard/${path}`, onload: resolve, onerror: fail }));
  };
  if (!scripts.has(path)) scripts.set(path, new Promise(start));
  return scripts.get(path);
}

// Each publish has its data in a folder of its own, which the next one removes. The page then starts again.
async function loadData(name) {
  const path = `data/${PUBLISH}/${name}.js`;
  // Some servers answer for a missing file with their front page, which does load.
  const failure = await loadScript(path).then(() => new Error(`${path} is not this site's data. Reload the page.`), (error) => error);
  if (parts.has(name)) return parts.get(name);
  if (recalled("reloaded from") === PUBLISH) throw failure; // a cache may go on serving this page
  remember("reloaded from", PUBLISH);
  savePlace();
  location.reload();
  return new Promise(() => {});
}

// Children that are strings become text nodes. Nothing on these pages is ever parsed as HTML.
function element(tag, attributes = {}, ...children) {
  const [, isSvg, name] = tag.match(/^(svg:)?(.*)/);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const note = (...children) => element("p", { class: "note" }, children);
const small = (...children) => element("small", {}, children);
const warning = (text) => text.length > 0 && element("small", { class: "alarm" }, " ", element("span", {}, text));
const dated = (seconds) => element("small", { class: "number" }, day(seconds));

// A long name breaks between its parts, and not within a size.
const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, element("wbr")]);

const link = (changes, ...children) => element("a", { href: address(changes), "data-view": "" }, children);

// It sets no filter, or the other views would be narrowed by a choice that the visitor never made.
const historyLink = (kernel, text = breakable(kernel.label)) => link({ view: "history", case: kernel.label, metric: "" }, text);

const hasCommitPages = () => /^https?:\/\//.test(site.commit_url);

function commitLink(hash) {
  const text = element("code", {}, hash.slice(0, 8));
  return hasCommitPages() ? element("a", { href: site.commit_url + hash }, text) : text;
}

// Its content is built when it is first opened. `key` names it in the visitor's place.
function folded(key, summary, build, attributes = {}) {
  const fill = () => node.childElementCount === 1 && node.append(element("div", {}, build()));
  const toggled = () => {
    if (!node.isConnected) return;
    remember(key, node.open);
    if (node.open) fill();
    drawCharts();
  };
  const open = recalled(key) ?? attributes.open ?? false;
  const node = element("details", { ...attributes, open, ontoggle: toggled }, element("summary", { id: `fold-${key}` }, summary));
  if (open) fill();
  return node;
}

function firstOf(key, items, most, noun, build) {
  const rest = () => items.slice(most).map(build);
  return [items.slice(0, most).map(build), items.length > most && folded(key, counted(items.length - most, `more ${noun}`), rest)];
}
