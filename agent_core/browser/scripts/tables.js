// Tables and grids: each value under its heading, however the cells are spanned, pinned or placed.
// A row is {cells, native, index}, and a cell is {element, lines}. Each cell is given a `column` and a `span`.

const CELL = "[role=cell],[role=gridcell],[role=columnheader],[role=rowheader]";
const LONE_BAR = /(?<!\S)\|(?!\S)/g; // in a cell, it would pass for the end of the cell
const MAX_REPEATED = 80; // characters of a spanning cell that are worth repeating

const isTable = (display, role) => display.endsWith("table") || /^(grid|table|treegrid)$/.test(role);
const isHeader = (cell) => cell.element?.matches("th,[role=columnheader]");

// A row's cells, from inside any wrappers.
function cellsOf(row) {
  return childrenOf(row).flatMap((node) => {
    if (!isElement(node)) return node.nodeType === Node.TEXT_NODE && node.data.trim() ? [{ node }] : [];
    const box = boxOf(node);
    if (!box.style || box.display === "none") return [];
    if (box.display === "table-cell" || node.matches(`td,th,${CELL}`)) return [box];
    return box.display === "contents" || node.querySelector(CELL) ? cellsOf(node) : [box];
  });
}

// `items` are the table's rows, among lines of other text.
function tableLines(items, table) {
  const pieces = items.filter((item) => item.cells);
  if (pieces.length === 0) return items;
  const native = pieces.every((row) => row.native);
  const rows = native ? pieces : joined(pieces);
  if (native || !placeByPosition(rows)) placeBySpans(rows);
  const cells = rows.flatMap((row) => row.cells);
  const columns = [...new Set(cells.map((cell) => cell.column))].sort((a, b) => a - b);
  const headed = cells.some(isHeader);
  const above = [];
  for (const [index, row] of rows.entries()) {
    if (row.group !== rows[index - 1]?.group) above.length = 0; // a span ends with its <thead> or <tbody>
    row.lines = rowLines(row, columns, above, headed);
  }
  const lines = items.flatMap((item) => (item.cells ? (item.lines ?? []) : item));
  return [...lines, ...undrawnNote(table, rows.length, columns.length)];
}

// A grid with pinned columns draws each row in pieces, which share an index.
function joined(pieces) {
  for (const piece of pieces) if (piece.native) sortCells(piece);
  const rows = [];
  const firstIndex = (piece) => colIndexOf(piece.cells[0] ?? {});
  for (const alike of grouped(pieces, (piece) => piece.index ?? piece).values()) {
    const ordered = alike.toSorted((a, b) => firstIndex(a) - firstIndex(b));
    alike[0].cells = ordered.flatMap((piece) => piece.cells);
    rows.push(alike[0]);
  }
  return rows;
}

// A sticky cell keeps to its edge, whatever has been scrolled under it.
function sortCells(row) {
  if (!row.cells.every((cell) => cell.element)) return;
  for (const cell of row.cells) {
    const { position, left, right } = getComputedStyle(cell.element);
    cell.box = cell.element.getBoundingClientRect();
    cell.edge = position === "sticky" ? ((right !== "auto") - (left !== "auto")) * (row.rightToLeft ? -1 : 1) : 0;
  }
  const compare = byPosition(row.rightToLeft);
  row.cells.sort((a, b) => a.edge - b.edge || compare(a, b));
}

const colSpanOf = ({ element }) => Math.min(Number(element?.colSpan ?? element?.ariaColSpan) || 1, 1000);
const colIndexOf = ({ element }) => Number(element?.ariaColIndex) || 0;
const rowSpanOf = ({ element }) => Number(element?.rowSpan ?? element?.ariaRowSpan ?? 1) || Infinity;

// As HTML does: each cell takes the next columns that no cell from above still holds.
function placeBySpans(rows) {
  let heldUntil = [];
  rows.forEach((row, index) => {
    if (row.group !== rows[index - 1]?.group) heldUntil = [];
    let column = 0;
    for (const cell of row.cells) {
      if (!row.native) column = Math.max(column, colIndexOf(cell) - 1);
      while (heldUntil[column] > index) column++;
      cell.column = column;
      cell.span = colSpanOf(cell);
      for (const end = column + cell.span; column < end; column++) heldUntil[column] = index + rowSpanOf(cell);
    }
  });
}

// The fullest row sets the columns, and a cell of a shorter row takes those that it stands under.
// Returns false if the cells are not lined up well enough for that.
function placeByPosition(rows) {
  if (!rows.every((row) => row.cells.every((cell) => cell.box && rowSpanOf(cell) === 1))) return false;
  const columns = rows.reduce((fullest, row) => (row.cells.length > fullest.length ? row.cells : fullest), []);
  if (columns.length > 1 && columns.every(({ box }) => box.left === columns[0].box.left)) return false;
  return rows.every(({ cells }) => {
    let next = 0;
    return cells.every((cell, position) => {
      const isFull = cells.length === columns.length;
      cell.column = isFull ? position : columns.findIndex((column, at) => at >= next && startsIn(cell, column));
      if (cell.column < 0) return false;
      const room = columns.length - (cells.length - position - 1);
      const spillsInto = ({ box }) => covers(cell.box, box) && cell.box.width > box.width + 2;
      for (next = cell.column + 1; next < room && (next < cell.column + colSpanOf(cell) || spillsInto(columns[next]));)
        next++;
      cell.span = next - cell.column;
      return !isFull || colSpanOf(cell) === 1 || colIndexOf(cell);
    });
  });
}

const covers = (wide, { left, width }) => wide.left <= left + width / 2 && left + width / 2 <= wide.right;

function startsIn(cell, column) {
  if (colIndexOf(cell) && colIndexOf(column)) return colIndexOf(cell) === colIndexOf(column);
  return covers(cell.box, column.box) || Math.abs(column.box.left - cell.box.left) < 2;
}

// A spanning cell is repeated in each place that it covers. `above` holds those that reach down into this row.
function rowLines({ cells }, columns, above, headed) {
  const texts = columns.map((column, at) => {
    const holds = (cell) => cell && cell.column <= column && column < cell.column + cell.span;
    const cell = holds(cells[at]) ? cells[at] : cells.find(holds);
    if (!cell) return above[at] && above[at].rows-- > 0 ? repeated(above[at].text, "(as above)") : null;
    const text = headed ? cell.lines.join(" ").replace(LONE_BAR, "&#124;") : cell.lines.join(" ");
    above[at] = { text, rows: rowSpanOf(cell) - 1 };
    return cell.column === column ? text : repeated(text, "(as before)");
  });
  // A table that lays out the page, rather than data, keeps its lines.
  const isLong = (lines) => lines.length > 4 && lines.join("").length > MAX_REPEATED;
  const isLayout = ({ lines }) => (!headed && isLong(lines)) || lines.some((line) => line[0] === FRAME);
  if (cells.some(isLayout)) return cells.flatMap((cell) => cell.lines);
  if (!cells.some((cell) => cell.lines.length)) return [];
  const spansAll = cells.length === 1 && cells[0].column === 0 && cells[0].span > columns.at(-1);
  const used = spansAll ? 1 : texts.findLastIndex((text) => text !== null) + 1;
  return [squeeze(texts.slice(0, used).join(" | "))];
}

// Text is never cut here: half of a secret would slip the mask.
const repeated = (text, pointer) => (text.length > MAX_REPEATED ? pointer : text);

function undrawnNote(table, rows, columns) {
  const counts = [
    [rows, Number(table?.ariaRowCount), "rows"],
    [columns, Number(table?.ariaColCount), "columns"],
  ];
  const partial = counts
    .filter(([drawn, all]) => all > drawn)
    .map(([drawn, all, what]) => `${drawn} of ${all} ${what}`);
  return partial.length
    ? [`(this grid shows ${partial.join(" and ")}; the others appear as it is scrolled or paged)`]
    : [];
}
