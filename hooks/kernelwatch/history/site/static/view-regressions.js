// What got worse, by how much, and at which commit?
"use strict";

const KINDS = {
  wrong: { sign: "✕", title: "Wrong answer" },
  "not running": { sign: "✕", title: "Not running" },
  "less accurate": { sign: "≠", title: "Less accurate" },
  slower: { sign: "▲", title: "Slower" },
  creep: { sign: "↗", title: "Creep" },
  environment: { sign: "▲", title: "Environment" },
};
const CASES_SHOWN = 8; // of one cause
const CAUSES_SHOWN = 25;

// The causes of this branch, each with only those of its harms that `isWanted`.
function causesWith(isWanted) {
  const [branch, lines] = [chosenBranch(), chosenLines()];
  // Machines of one kind share their paired series, and so its regressions.
  const isOnLines = (harm) => lines.some((line) => (harm.is_paired ? line.hardware === site.lines[harm.line].hardware : line.number === harm.line));
  return site.causes
    .filter((cause) => cause.branch === branch)
    .map((cause) => ({ ...cause, harms: cause.harms.filter((harm) => isWanted(harm, cause) && isOnLines(harm)) }))
    .filter((cause) => cause.harms.length);
}

function regressionsView() {
  const cases = new Set(chosenCases().filter((kernel) => !kernel.is_retired).map((kernel) => kernel.number));
  const kind = chosen("kind", "Kind", ["", ...Object.keys(KINDS)]);
  const causes = causesWith((harm, cause) => cases.has(harm.case) && ["", cause.kind === "creep" ? "creep" : harm.kind].includes(kind));
  const [open, accepted, passed] = ["open", "accepted", "passed"].map((state) => causes.filter((cause) => cause.state === state));
  const watched = new Set(chosenLines().flatMap((line) => Object.keys(line.latest).filter((each) => cases.has(+each))));
  const harmed = new Set(open.flatMap((cause) => cause.harms.map((harm) => harm.case)));
  const names = ["kind", "machine", ...caseFilters()];
  const kinds = choice("kind", "Kind", [["", "All"], ...Object.entries(KINDS).map(([name, { title }]) => [name, title])], kind);
  const lines = chosenLines().filter((line) => Object.keys(line.latest).some((each) => cases.has(+each)));
  const scope = `${counted(watched.size, "case")} on ${counted(distinct(lines.map((line) => line.machine)).length, "machine")}`;
  const doubts = site.doubts.filter((doubt) => doubt.branch === chosenBranch());
  const openOn = (branch) => site.causes.filter((cause) => cause.branch === branch && cause.state === "open").length;
  const hidden = openOn(chosenBranch()) - open.length;
  const age = ageOf(Math.max(...lines.map((line) => line.newest)));
  const elsewhere = [...site.branches.keys()].filter((branch) => branch !== chosenBranch() && openOn(branch));
  return [
    element("h1", {}, headline(open.length, hidden, watched.size, doubts.length || site.damaged)),
    note(
      open.length ? `In ${harmed.size} of ${scope}.` : names.some(parameter) ? `The filters leave ${scope}.` : `Watching ${scope}.`,
      watched.size > 0 && age > 0 && ` The newest result is ${counted(age, "commit")} old.`,
      hidden > 0 && [" ", link(cleared(names), `Show the ${hidden} that the filters hide`), "."],
      elsewhere.map((branch) => [" ", link({ ...cleared(names), branch }, `${branch} has ${counted(openOn(branch), "open regression")}`), "."]),
    ),
    foldedFilters(names, [kinds, machineFilter(), caseControls()]),
    firstOf("more causes", open, CAUSES_SHOWN, "regression", causeCard),
    doubts.map(doubtCard),
    site.damaged > 0 && note(`${counted(site.damaged, "stored file")} could not be read. The command kernelwatch regressions names each one.`),
    accepted.length > 0 && folded("accepted", counted(accepted.length, "accepted change"), () => accepted.map(causeCard)),
    passed.length > 0 &&
      folded("passed", `${counted(passed.length, "failure")} that a similar machine has since passed`, () => passed.map(causeCard)),
  ];
}

function headline(shown, hidden, cases, isInDoubt) {
  if (hidden) return `${shown} of ${counted(shown + hidden, "open regression")}`;
  if (shown) return counted(shown, "open regression");
  if (isInDoubt) return "No verdict";
  return cases ? "No open regressions" : "No results";
}

function doubtCard(doubt) {
  const [hash, , subject] = doubt.commit;
  const summary = [element("strong", { class: "change" }, "Undecided"), " ", element("span", { class: "what" }, someOf(doubt.cases)), " ", element("span", { class: "when" }, "at ", commitLink(hash), " ", subject)];
  const details = () => [
    note(`On ${someOf(doubt.machines)}, ${doubt.reason}.`),
    element("ul", {}, doubt.cases.map((name) => element("li", {}, name))),
    element("p", {}, "Next: ", element("code", { class: "command" }, doubt.command)),
  ];
  return folded(`doubt ${hash} ${doubt.reason}`, summary, details, { class: "card doubt" });
}

function someOf(names) {
  const all = [...new Set(names)];
  return all.length > 2 ? `${all[0]} and ${all.length - 1} more` : all.join("; ");
}

function changeOf(harm) {
  const sign = element("span", { "aria-hidden": "true" }, `${KINDS[harm.kind].sign}\u00a0`);
  return element("strong", { class: ["slower", "creep", "environment"].includes(harm.kind) ? "change" : "change alarm" }, sign, harm.change, harm.is_disturbed && warning("disturbed"));
}

function suspectsOf(cause) {
  const [first, , subject] = cause.commits[0];
  if (cause.kind === "environment") return ["after an update of the environment, first seen at ", commitLink(first)];
  if (cause.count === 1) return ["at ", commitLink(first), " ", subject];
  const range = [commitLink(first), " to ", commitLink(cause.newest)];
  if (cause.kind === "creep") return [`over ${cause.count} commits, `, range, ", none of them over the threshold"];
  return [`at one of ${cause.count} commits, `, range];
}

// One harm heads the line, so this says where the others differ from it.
function extentOf(harms) {
  const machines = distinct(harms.map((harm) => site.lines[harm.line].label));
  const where = `on ${machines.length > 2 ? `${machines.length} machines` : machines.join(" and ")}`;
  const figures = (members) => {
    const changes = members.toSorted((a, b) => a.new / a.old - b.new / b.old).map((harm) => harm.change);
    return changes[0] === changes.at(-1) ? changes[0] : `${changes[0].split(" ")[0]} to ${changes.at(-1)}`;
  };
  // A rise from zero or below has no figure, and so no place in a range.
  const kinds = groupBy(harms, (harm) => `${harm.change.split(" ").at(-1)} ${/^\d/.test(harm.change)}`);
  const parts = kinds.map(([, members]) => figures(members) + (kinds.length > 1 ? `: ${casesIn(members).length}` : ""));
  return harms.every((harm) => harm.change === harms[0].change) ? where : `${where} (${parts.join(", ")})`;
}

const casesIn = (harms) => [...new Set(harms.map((harm) => harm.case))];

// It names the same cause in the next publish.
const keyOf = (cause) => [cause.branch, cause.kind, cause.commits[0][0], cause.newest, cause.state].join(" ");

function causeCard(cause) {
  const [worst, kernel] = [cause.harms[0], site.cases[cause.harms[0].case]];
  const cases = counted(casesIn(cause.harms).length, "case");
  const summary = [
    changeOf(worst),
    " ",
    element("span", { class: "what" }, historyLink(kernel, someOf(cause.harms.map((harm) => site.cases[harm.case].kernel))), " ", small(`${cases} ${extentOf(cause.harms)}`)),
    " ",
    element("span", { class: "when" }, suspectsOf(cause)),
  ];
  return folded(`cause ${keyOf(cause)}`, summary, () => causeDetails(cause), { class: "card cause" });
}

function causeDetails(cause) {
  const item = ([hash, date, subject]) => element("li", {}, commitLink(hash), " ", subject, " ", dated(date));
  const unlisted = cause.count - cause.commits.length;
  return [
    element("ul", {}, cause.commits.map(item), unlisted > 0 && element("li", {}, `and ${unlisted} more, up to `, commitLink(cause.newest))),
    cause.state === "accepted" && note(`Accepted by ${cause.closed_by}`),
    element("p", {}, "Next: ", element("code", { class: "command" }, cause.command)),
    firstOf(`more cases ${keyOf(cause)}`, casesIn(cause.harms), CASES_SHOWN, "case", (number) => caseRow(cause.harms.filter((harm) => harm.case === number))),
  ];
}

// One case, with a line for each machine. The figure and the sparkline are those of the first.
function caseRow(harms) {
  const [first, kernel] = [harms[0], site.cases[harms[0].case]];
  const line = (harm) => {
    const [isError, age] = [harm.kind === "less accurate", ageOf(harm.last)];
    const values = [harm.old, harm.new].map((value) => quantity(value, isError ? "" : kernel.unit));
    const facts = [
      harm.change !== first.change && harm.change,
      harm.new != null && `${isError ? "error " : ""}${values.join("\u00a0→\u00a0")}`,
      harm.reason,
      site.lines[harm.line].label,
      age > 0 && `last measured ${counted(age, "commit")} ago`,
    ];
    return note(facts.filter(Boolean).join(" · "));
  };
  const about = element("div", {}, historyLink(kernel), harms.map(line));
  return element("div", { class: "harm" }, changeOf(first), about, sparkline(first.spark, first.kind === "less accurate"));
}

function sparkline([before, since], isLogarithmic) {
  const [width, height, margin] = [160, 40, 5];
  const scaled = (value) => (value != null && isLogarithmic ? Math.log(Math.max(value, 1e-18)) : value);
  const values = [...before, ...since].map(scaled);
  const known = values.filter((value) => value != null);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  // A line that merely ends is not blown up until its noise fills the picture.
  const span = Math.max(most - least, isLogarithmic ? 1 : 0.25 * Math.abs(most)) || 1;
  const x = (index) => margin + ((width - 2 * margin) * index) / Math.max(1, values.length - 1);
  const y = (value) => height / 2 - ((height - 2 * margin) * (value - (least + most) / 2)) / span;
  const step = (value, index) => (value == null ? "" : `${values[index - 1] == null ? "M" : "L"}${x(index)},${y(value)}h0`);
  const cross = (value, index) => (value == null ? `M${x(index) - 3},${height / 2 - 3}l6,6m0,-6l-6,6` : "");
  const start = x(before.length - 0.5);
  return element(
    "svg:svg",
    { class: "spark", viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
    element("svg:rect", { x: start, width: width - start, height }),
    element("svg:path", { d: values.map(step).join("") }),
    element("svg:path", { class: "failures", d: values.map(cross).join("") }),
  );
}
