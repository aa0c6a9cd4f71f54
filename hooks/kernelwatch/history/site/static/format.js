// Numbers and lists as people read them.
"use strict";

const SCALES = {
  seconds: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
  bytes: [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]],
};

function digits(value) {
  if (Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  return size < 1e-3 || size >= 1e6 ? value.toExponential(size < 1 ? 1 : 2) : String(Number(value.toPrecision(3)));
}

function scaleFor(value, unit) {
  const scales = Object.hasOwn(SCALES, unit) ? SCALES[unit] : [[1, unit]];
  return scales.find(([scale]) => Math.abs(value) >= scale) ?? scales.at(-1);
}

function quantity(value, unit) {
  if (value == null) return "";
  const [scale, symbol] = scaleFor(value, unit);
  return `${digits(value / scale)}\u00a0${symbol}`.trim();
}

// A quotient of rounded times has no more true digits than they have.
const shortened = (value) => (value == null || Number.isInteger(value) ? value : Number(value.toPrecision(6)));

const times = (ratio) => `${digits(ratio)}×`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const day = (seconds) => (seconds ? new Date(1000 * seconds).toLocaleDateString("sv") : "");

const naturally = new Intl.Collator("en", { numeric: true }).compare;
const distinct = (values) => [...new Set(values)].filter((value) => value != null).sort(naturally);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return [...groups].sort(([a], [b]) => naturally(a, b));
}
