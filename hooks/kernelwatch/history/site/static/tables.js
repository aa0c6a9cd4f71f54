// Tables that can be sorted, copied and downloaded.
"use strict";

// A cell is a text, or { show, value, doubts }: what the page shows, what is sorted and downloaded, and what qualifies both.
const cellValue = (cell) => (typeof cell === "string" ? cell : cell?.value) ?? "";
const doubtsIn = (cell) => cell?.doubts?.join(", ") ?? "";
const caseCell = (kernel) => ({ show: historyLink(kernel), value: kernel.label });
const commitCell = (hash) => ({ show: commitLink(hash), value: hash });
const numberCell = (value, show = value == null ? "" : digits(value)) => ({ show, value: shortened(value), isNumber: true });
const quantityCell = (value, unit) => ({ show: quantity(value, unit), value, isNumber: true });
const ratioCell = (ratio) => numberCell(ratio, ratio == null ? "" : times(ratio));

// A heading is a text, or { title, unit, hasDoubts }. The page's cells carry their units and doubts.
// A file has the units in its headings, and the doubts in further columns.
const titleOf = (heading) => heading.title ?? heading;

// The first cell of each row is its heading. Cells hold no blocks, which would break a copied row apart.
function table(caption, headings, rows, key = caption) {
  const body = element("tbody");
  const built = new Map(rows.map((row) => [row, tableRow(row)]));
  let ordered = rows;
  const arrange = () => {
    const [title, direction] = recalled(`sort ${key}`) ?? [];
    const column = headings.map(titleOf).indexOf(title);
    ordered = column < 0 ? rows : rows.toSorted((a, b) => inOrder(cellValue(a[column]), cellValue(b[column]), direction));
    heads.forEach((head, index) => (head.ariaSort = index !== column ? null : direction > 0 ? "ascending" : "descending"));
    for (const row of ordered) body.append(built.get(row));
  };
  const sortBy = (title) => {
    const [before, direction] = recalled(`sort ${key}`) ?? [];
    remember(`sort ${key}`, [title, before === title ? -direction : 1]);
    arrange();
  };
  const heads = headings.map(titleOf).map((title) => {
    const onkeydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), sortBy(title));
    // A browser leaves the text of a real button out of a copy.
    return element("th", { scope: "col", onclick: () => sortBy(title) }, element("span", { role: "button", tabindex: 0, onkeydown }, title));
  });
  arrange();
  const content = element("table", {}, element("thead", {}, element("tr", {}, heads)), body);
  const save = () => download(`${caption.toLowerCase().replace(/\W+/g, "-")}.csv`, asCsv(headings, ordered));
  return [
    element("div", { id: `table-${key}`, class: "scroll", role: "region", "aria-label": caption, tabindex: 0 }, content),
    element("button", { class: "download", onclick: save, "aria-label": `Download CSV: ${caption}` }, "Download CSV"),
  ];
}

function tableRow(cells) {
  const cell = (each, column) => {
    const classes = [each?.isNumber && "number", each?.share != null && "bar", each?.class].filter(Boolean).join(" ");
    const style = each?.share != null && `--share: ${Math.max(1, Math.min(100, 100 * each.share))}%`;
    return element(column ? "td" : "th", { scope: !column && "row", class: classes || null, style, title: each?.title }, each?.show ?? cellValue(each), warning(doubtsIn(each)));
  };
  return element("tr", {}, cells.map(cell));
}

// Numbers come before texts, and empty cells last, in either direction.
function inOrder(a, b, direction) {
  const rank = (value) => (typeof value === "number" ? 0 : value ? 1 : 2);
  return rank(a) - rank(b) || direction * (rank(a) ? naturally(a, b) : a - b);
}

function asCsv(headings, rows) {
  // A spreadsheet would run a text that starts like a formula.
  const inert = (text) => text.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'");
  const field = (value) => (typeof value === "number" ? String(value) : `"${inert(value).replaceAll('"', '""')}"`);
  const titles = headings.map((heading) => titleOf(heading) + (heading.unit ? ` (${heading.unit})` : ""));
  const doubted = [...headings.keys()].filter((column) => headings[column].hasDoubts);
  const header = [...titles, ...doubted.map((column) => `${titleOf(headings[column])}: doubts`)];
  const lines = rows.map((row) => [...row.map(cellValue), ...doubted.map((column) => doubtsIn(row[column]))]);
  return [header, ...lines].map((line) => `${line.map(field).join(",")}\r\n`).join("");
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })); // Excel needs the mark
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
