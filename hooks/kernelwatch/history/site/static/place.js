// Where the visitor is. Choices live in the address; folds, sorting and scrolling in the browser's history.
"use strict";

const parameters = (name) => new URLSearchParams(location.search).getAll(name);
const parameter = (name) => parameters(name)[0] ?? "";

function address(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, values] of Object.entries(changes)) {
    query.delete(name);
    for (const value of [values].flat()) if (value !== "" && value != null) query.append(name, value);
  }
  return `?${query}`;
}

// What the address asks for and the site lacks. The page says so above everything else.
const unknowns = new Set();

function nameUnknown(title, value) {
  unknowns.add(`The address asks for the ${title.toLowerCase()} “${value}”, which is not here.`);
}

// The value of a parameter that must be one of `values`. The first of them is the default.
function chosen(name, title, values) {
  const asked = parameter(name);
  const match = values.find((each) => each === asked) ?? values.find((each) => each.toLowerCase() === asked.toLowerCase());
  if (asked && match == null) nameUnknown(title, asked);
  return match ?? values[0];
}

// Folds and sorting last for the whole visit. Scrolling belongs to one entry of the browser's history.
const kept = history.state?.kept ?? {};
let place = history.state?.place ?? {};
let pendingSave;

const recalled = (key) => kept[key];

function remember(key, value) {
  kept[key] = value;
  saveSoon();
}

// Browsers limit how often a page may write its history.
function saveSoon() {
  clearTimeout(pendingSave);
  pendingSave = setTimeout(savePlace, 400);
}

function savePlace() {
  clearTimeout(pendingSave);
  history.replaceState({ kept, place }, "");
  places.set(place.id, place);
}

const places = new Map(); // they are newer than the history's copies when Back follows a scroll at once

function movePlace(target, isNewView) {
  savePlace();
  place = { ...(isNewView ? {} : place), id: Math.random() };
  history.pushState({ kept, place }, "", target);
  places.set(place.id, place);
}

function returnToPlace() {
  place = places.get(history.state?.place?.id) ?? history.state?.place ?? {};
  savePlace();
}

function restoreScrolling() {
  for (const node of document.querySelectorAll(".scroll")) node.scrollTo(...(place[node.id] ?? [0, 0]));
  scrollTo(0, place.scroll ?? 0);
}

history.scrollRestoration = "manual";
addEventListener(
  "scroll",
  ({ target }) => {
    if (document.querySelector("main").ariaBusy === "true") return;
    if (target === document) place.scroll = scrollY;
    else if (target.matches(".scroll")) place[target.id] = [target.scrollLeft, target.scrollTop];
    saveSoon();
  },
  true,
);
