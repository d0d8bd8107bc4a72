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
    if (!isElement(node)) return node.nodeType === Node.TEXT_NODE && node.data.trim() ? [node] : [];
    if (SILENT.has(node.localName)) return [];
    const display = getComputedStyle(node).display;
    if (display === "none") return [];
    if (display === "table-cell" || node.matches(`td,th,${CELL}`)) return [node];
    return display === "contents" || node.querySelector(CELL) ? cellsOf(node) : [node];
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
  const firstIndex = (piece) => Number(piece.cells[0]?.element?.ariaColIndex);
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

const rowSpanOf = ({ element }) => Number(element?.rowSpan ?? element?.ariaRowSpan ?? 1) || Infinity;

// As HTML does: each cell takes the next columns that no cell from above still holds.
function placeBySpans(rows) {
  let heldUntil = [];
  rows.forEach((row, index) => {
    if (row.group !== rows[index - 1]?.group) heldUntil = [];
    let column = 0;
    for (const cell of row.cells) {
      while (heldUntil[column] > index) column++;
      cell.column = column;
      cell.span = Math.min(Number(cell.element?.colSpan ?? cell.element?.ariaColSpan) || 1, 1000);
      for (const end = column + cell.span; column < end; column++) heldUntil[column] = index + rowSpanOf(cell);
    }
  });
}

// The fullest row sets the columns, and a cell of a shorter row takes those that it stands under.
// Returns false if the cells are not lined up well enough for that.
function placeByPosition(rows) {
  if (!rows.every((row) => row.cells.every((cell) => cell.box))) return false;
  const columns = rows.reduce((fullest, row) => (row.cells.length > fullest.length ? row.cells : fullest), []);
  const indexOf = (cell) => cell.element.ariaColIndex;
  return rows.every(({ cells }) => {
    let next = 0;
    return cells.every((cell, position) => {
      const covers = ({ box }) => cell.box.left <= box.left + box.width / 2 && box.left + box.width / 2 <= cell.box.right;
      const aligned = (column) => covers(column) || Math.abs(column.box.left - cell.box.left) < 2;
      const matches = (column, at) => at >= next && (indexOf(cell) && indexOf(column) ? indexOf(cell) === indexOf(column) : aligned(column));
      cell.column = cells.length === columns.length ? position : columns.findIndex(matches);
      const room = columns.length - (cells.length - position - 1);
      const spills = (at) => at < room && covers(columns[at]) && cell.box.width > columns[at].box.width + 2;
      for (next = cell.column + 1; next > 0 && spills(next); ) next++;
      cell.span = next - cell.column;
      return cell.column >= 0;
    });
  });
}

// A spanning cell is repeated in each place that it covers. `above` holds those that reach down into this row.
function rowLines({ cells }, columns, above, headed) {
  const texts = columns.map((column, at) => {
    const cell = cells.length === columns.length ? cells[at] : cells.find((each) => each.column <= column && column < each.column + each.span);
    if (!cell) return above[at] && above[at].rows-- > 0 ? repeated(above[at].text, "(as above)") : null;
    const text = headed ? cell.lines.join(" ").replace(LONE_BAR, "&#124;") : cell.lines.join(" ");
    above[at] = { text, rows: rowSpanOf(cell) - 1 };
    return cell.column === column ? text : repeated(text, "(as before)");
  });
  // A table that lays out the page, rather than data, keeps its lines.
  const isLayout = ({ lines }) => (!headed && lines.length > 4) || lines.some((line) => line[0] === FRAME);
  if (cells.some(isLayout)) return cells.flatMap((cell) => cell.lines);
  if (!cells.some((cell) => cell.lines.length)) return [];
  const spansAll = cells.length === 1 && cells[0].column === 0 && cells[0].span > columns.at(-1);
  const used = spansAll ? 1 : texts.findLastIndex((text) => text !== null) + 1;
  return [squeeze(texts.slice(0, used).join(" | "))];
}

// Text is never cut here: half of a secret would slip the mask.
const repeated = (text, pointer) => (text.length > MAX_REPEATED ? pointer : text);

function undrawnNote(table, rows, columns) {
  const counts = [[rows, Number(table?.ariaRowCount), "rows"], [columns, Number(table?.ariaColCount), "columns"]];
  const partial = counts.filter(([drawn, all]) => all > drawn).map(([drawn, all, what]) => `${drawn} of ${all} ${what}`);
  return partial.length ? [`(this grid shows ${partial.join(" and ")}; the others appear as it is scrolled or paged)`] : [];
}
