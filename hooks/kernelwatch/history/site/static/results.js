// The latest results: what makes one doubtful, and what keeps two from being compared.
"use strict";

const FRESH_COMMITS = 10; // an older result may say nothing of today's code
const STATES = { wrong: "wrong answer", ok: "not timed" };

// The latest result of each timing class's case on one machine.
function latestResults(line, cases) {
  const current = cases.filter((kernel) => kernel.device && !kernel.is_retired && line.latest[kernel.number]);
  return current.map((kernel) => ({ kernel, ...line.latest[kernel.number] }));
}

const isTimed = (result) => result?.value > 0;
const hasFailed = (result) => ["failed", "wrong"].includes(result?.state);
const stateOf = (result) => (result.value <= 0 ? "zero or negative" : (STATES[result.state] ?? result.state));
const stateCell = (kernel, result) => ({ show: historyLink(kernel, stateOf(result)), value: stateOf(result), class: hasFailed(result) && "alarm" });

// Why a time should not be taken at its face value.
function doubtsOf(result) {
  const age = ageOf(result.x);
  return [result.is_disturbed && "disturbed", age > FRESH_COMMITS && `${age} commits old`].filter(Boolean);
}

// A ratio has the doubts of both its times.
const doubtsOfRatio = (result, other, name) => [...doubtsOf(result), ...(other === result ? [] : doubtsOf(other).map((doubt) => `${name} ${doubt}`))];

const threadsOf = (result) => (result.threads ? counted(result.threads, "thread") : "all threads");

// Why the two times are not of the same work, if they are not.
function differenceFrom(other, result) {
  if (result.version !== other.version) return "another version";
  return result.is_cold !== other.is_cold && `${result.is_cold ? "cold" : "warm"} cache`;
}

// Such as "disturbed: 1, wrong answer: 2". A reason that holds for all of `total` needs no count.
function tally(reasons, total) {
  const groups = groupBy(reasons.filter(Boolean), (reason) => reason);
  return groups.map(([reason, all]) => (all.length === total ? reason : `${reason}: ${all.length}`)).join(", ");
}
