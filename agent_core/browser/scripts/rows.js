// Reading the rows and cells of a table, which tables.js then lines up.

function readTable(reader, box, out, scope, delegate) {
  // A grid may keep its headings and its body in a <table> each.
  const isPart = scope.table && !scope.inCell && !declaredRole(box.node)?.match(/grid|table/);
  if (isPart) return reader.children(box, out, scope, delegate);
  const inside = new Lines();
  reader.children(box, inside, { ...scope, table: inside, inCell: false }, delegate);
  out.addLines(tableLines(inside.end(), box.node));
}

function readRow(reader, box, cue, out, scope) {
  const element = box.node;
  const inner = { ...reader.within(box, scope, null), nested: true, inCell: true };
  let native = box.display === "table-row";
  const cells = cellsOf(element).map((cell) => {
    const [node, lines] = [cell.node, new Lines()];
    if (cell.style) reader.element(cell, lines, inner);
    else reader.text(printable(node.data), lines, inner);
    if (cell.style && node.hasAttributes()) {
      native &&= cell.style.transform === "none";
      addStates(lines, node);
    }
    return { element: cell.style && node, lines: lines.end() };
  });
  const declaresCells = !native && cells.some((cell) => cell.element?.matches(CELL));
  const row = {
    cells: declaresCells ? cells.filter((cell) => cell.lines.length || cell.element?.matches(CELL)) : cells,
    native,
    index: element.ariaRowIndex,
    group: native && element.parentNode,
    rightToLeft: !native && box.style.direction === "rtl",
  };
  if (!native) sortCells(row);
  if (row.cells.length) leadRow(reader, box, cue, row.cells[0].lines);
  if (out === scope.table) out.end().push(row);
  else out.addLines(tableLines([row]));
}

// A row's own ref and state go in its first cell, so that the others stay in their columns.
function leadRow(reader, box, cue, lines) {
  const states = box.node.hasAttributes() ? ariaStates(box.node).join(", ") : "";
  if (states) lines.push(`(${states})`);
  if (!cue || lines.some((line) => line[0] === FRAME)) return;
  const name = lines.length > Boolean(states) && !lines[0].includes(REF) ? lines.shift() : "row";
  const role = cue === "draggable" ? cue : "clickable";
  lines.unshift(`${reader.mark(box, role, name)} ${role} ${quoted(name)}`);
}
