// What an element is called and what stands around it, so that a routine can find it on another day.

const RECORD_CLASS = /(^|[\s_-])(card|entry|item|product|result|row|tile)(\s|$)/i;
const SECTION_TITLE = "h1,h2,h3,h4,h5,h6,[role=heading],legend,caption,summary,dt";
const ANY_TABLE = "table,[role=table],[role=grid],[role=treegrid]";
const MOST_PHRASES = { record: 30, block: 8, before: 4 };
const HIT_ANYWHERE = /^(button|checkbox|combobox|link|menuitem.*|option|radio|switch|tab|treeitem)$/;

// The runs of visible text under `nodes`. Buttons, fields and other rows than the target's say nothing of it.
function runsOf(nodes, target) {
  const around = new Set(ancestry(target));
  const runs = [{ text: "" }];
  let length = 0;
  const visit = (node, holder) => {
    if (node.nodeType === Node.TEXT_NODE) {
      runs.at(-1).text += printable(node.data);
      length += node.length;
    }
    if (!isElement(node) || SILENT.has(node.localName) || ++length > 5000) return;
    const isApart = !EMPHASIS.has(node.localName);
    const isOther = node.matches(ROW) && !around.has(node) && !nodes.includes(node);
    const isSkipped = isOther || isField(node) || roleOf(node) === "button" || getComputedStyle(node).display === "none";
    if (isApart) runs.push({ text: "", holder: node });
    if (!isSkipped) for (const child of childrenOf(node)) visit(child, isApart ? node : holder);
    if (isApart) runs.push({ text: "", holder });
  };
  for (const node of nodes) visit(node);
  return runs.map(({ text, holder }) => ({ text: squeeze(text.toWellFormed()), holder })).filter(({ text }) => hasWords(text));
}

const phrasesOf = (nodes, target) => runsOf(nodes, target).map(({ text }) => text);

// A table's column headings and where they lie, without sorting arrows and counts.
function headingsOf(table) {
  const first = [...(table.rows?.[0]?.cells ?? [])];
  const declared = [...table.querySelectorAll("thead th,thead td,[role=columnheader]")].filter((cell) => cell.closest(ANY_TABLE) === table);
  const cells = declared.length ? declared : first.every((cell) => cell.localName === "th" || !hasWords(cell.innerText)) ? first : [];
  return cells
    .filter((cell) => !cell.querySelector("select"))
    .map((cell) => ({ box: cell.getBoundingClientRect(), name: squeeze(printable(cell.innerText)).replace(/^\P{L}+|[^\p{L}\p{M}]+$/gu, "") }))
    .filter(({ name }) => name);
}

// Where a phrase stands in its record: under a heading, or else in a numbered cell, or else in a kind of element.
function columnOf(holder, record, headings) {
  if (!holder || holder === record) return "text";
  const cell = holder.closest(`td,th,${CELL}`);
  if (!cell || !encloses(record, cell)) return holder.localName + (marksOf(holder).find((mark) => mark[0] === ".") ?? "");
  const table = cell.closest(ANY_TABLE);
  if (!headings.has(table)) headings.set(table, table ? headingsOf(table) : []);
  const { left, right } = cell.getBoundingClientRect();
  const all = headings.get(table);
  const over = all.filter(({ box }) => box.left < (left + right) / 2 && (left + right) / 2 < box.right);
  const isDistinct = over.some(({ name }) => all.filter((other) => other.name === name).length === 1);
  return isDistinct ? over.map(({ name }) => name).join(" ") : `cell ${[...cell.parentNode.children].indexOf(cell) + 1}`;
}

function isRepeated(element) {
  const shape = (each) => `${each?.localName} ${each?.classList[0]} ${each?.firstElementChild?.localName}`;
  return [element.previousElementSibling, element.nextElementSibling].some((each) => shape(each) === shape(element));
}

// The row, card or dialog that the element belongs to, or else the few words right around it.
// Neither ever reaches into another record, or a look-alike that is left alone would take on its words.
function recordAround(element, name, isShared) {
  let block = null;
  for (const node of ancestry(element)) {
    const isRow = node.matches(ROW);
    if (node.matches("body,main") || (!isRow && isShared(node))) break;
    const phrases = phrasesOf([node], element);
    if (!isRow && (phrases.length > MOST_PHRASES.record || node.querySelector("h1"))) break;
    if (phrases.every((phrase) => phrase === name)) continue;
    const isCard = RECORD_CLASS.test(node.getAttribute("class")) || node.matches("dialog,[role$=dialog]");
    if (isRow || isCard || (isRepeated(node) && !node.matches("td,th") && !node.parentElement?.closest(ROW)))
      return { node, phrases, kind: isRow ? "row" : "card" };
    if (phrases.length <= MOST_PHRASES.block && (!block || node.querySelector(SECTION_TITLE)))
      block = { node, phrases, kind: phrases.length <= 3 && !node.matches("form,nav,header,footer") ? "card" : "block" };
  }
  return block ?? { node: element, phrases: [], kind: "block" };
}

// The column, headings and labelled regions that the element comes under, nearest first.
function titlesOver(element, record) {
  const cell = element.closest("td");
  const column = cell?.closest("table").rows[0].cells[cell.cellIndex];
  const titles = column?.localName === "th" ? [column.innerText] : [];
  let rank = 7;
  for (const node of ancestry(element)) {
    if (node !== element) titles.push(ariaName(node));
    if (node !== record && node.matches(ROW) && encloses(node, record)) titles.push(phrasesOf([node], element)[0]);
    for (let before = node.previousElementSibling, n = 0; before && n < 50 && !node.matches("tr,li"); before = before.previousElementSibling, n++) {
      const title = before.matches(SECTION_TITLE) ? before : before.matches("header,[class*=head]") && before.querySelector(SECTION_TITLE);
      if (!title || !isShown(title)) continue;
      const level = Number(/^h(\d)$/.exec(title.localName)?.[1]);
      if (!(level >= rank)) titles.push(title.innerText);
      rank = Math.min(rank, level || rank);
      break;
    }
  }
  return titles.map(squeeze).filter(hasWords);
}

function phrasesBefore(element) {
  let phrases = [];
  for (const node of ancestry(element).slice(0, 3)) {
    const siblings = [];
    for (let before = node.previousSibling; before && siblings.length < 8; before = before.previousSibling) siblings.unshift(before);
    phrases = [...phrasesOf(siblings, element), ...phrases];
    if (phrases.length >= MOST_PHRASES.before) break;
  }
  return phrases.slice(-MOST_PHRASES.before);
}

function markupOf(element) {
  const hasFixedValue = element.matches("button,[type=radio],[type=checkbox]");
  const given = ["href", "name", hasFixedValue && "value", "aria-label", "title", "data-id", "id"]
    .filter((name) => name && element.getAttribute(name))
    .map((name) => `${name}=${element.getAttribute(name)}`);
  const action = element.form?.getAttribute("action");
  return action ? [...given, `action=${action}`] : given;
}

function candidatesFrom(found) {
  const [holding, headings] = [new Map(), new Map()];
  for (const { element } of found) for (const node of ancestry(element)) holding.set(node, (holding.get(node) ?? 0) + 1);
  return found.map(({ element, ref, name }) => {
    const { node, phrases, kind } = recordAround(element, name, (each) => holding.get(each) > 1);
    const isLink = element.matches("a:not([download],[data-method],[data-turbo-method])") && /^https?:/.test(element.href);
    return {
      ref,
      name,
      kind,
      phrases,
      columns: phrases.length ? runsOf([node], element).map(({ holder }) => columnOf(holder, node, headings)) : [],
      row: node.parentElement ? [...node.parentElement.children].indexOf(node) : 0,
      under: titlesOver(element, node),
      before: phrasesBefore(element),
      markup: markupOf(controlOf(element)),
      link: isLink && leadsSomewhere(element) && element.getAttribute("href")[0] !== "#" ? element.href : null,
    };
  });
}

const plainName = (element) => squeeze(declaredName(element) || element.getAttribute("id"));

function placesNamedAs(role, fits, text) {
  if (role === "text" || role === "words") {
    const fit = role === "text" ? FIT.exact : FIT.words;
    const { matches } = findText(text);
    return matches.filter((match) => match.fit === fit).map(({ name }) => ({ ...placeOf(name), ref: name, name: text }));
  }
  if (role[0] === "<") {
    const all = [...document.getElementsByTagName(role.slice(1, -1))].filter((each) => fits(plainName(each)) && isShown(each));
    return all.slice(0, MAX_PLACES / 2).map((element) => ({ element, ref: namePlace({ element }), name: plainName(element) }));
  }
  return lastReading.controls
    .map(({ element, role, name }) => ({ element, role, ref: refs.get(element), name: squeeze(printable(name)) }))
    .filter((control) => control.role === role && fits(control.name));
}

// All that has this role, and a name that holds each of `parts`: a name comes in parts where it hides a secret.
function lookAlikes(role, parts) {
  read(false);
  const fits = (name) => (parts.length === 1 ? name === parts[0] : parts.every((part) => name.includes(part)));
  return candidatesFrom(placesNamedAs(role, fits, parts[0]));
}

function controlAround(element) {
  const chain = ancestry(element);
  const known = () => new Map(lastReading.controls.map((control) => [control.element, control]));
  if (!lastReading || !known().has(element) || lastReading.controls.some((control) => !control.element.isConnected)) read(false);
  const controls = known();
  return controls.get(chain.find((node) => controls.has(node))) ?? [...(element.labels ?? [])].map((label) => controls.get(label)).find(Boolean);
}

const rangesOverlap = (one, other) =>
  one.startContainer === other.startContainer && one.compareBoundaryPoints(Range.START_TO_END, other) > 0 && one.compareBoundaryPoints(Range.END_TO_START, other) < 0;

// The place's role, its look-alikes, and which of them it is. With `exactly`, a part never stands for its control.
function describePlace(ref, exactly) {
  const place = placeOf(ref);
  if (!place) return null;
  const control = controlAround(place.element);
  const isItself = control?.element === place.element && !place.range;
  const isControl = isItself || (control && !exactly && (!place.range || HIT_ANYWHERE.test(control.role)));
  const element = isControl ? control.element : place.element;
  const name = isControl ? squeeze(printable(control.name)) : place.range ? squeeze(String(place.range)) : plainName(element);
  for (const role of isControl ? [control.role] : place.range ? ["text", "words"] : [`<${element.localName}>`]) {
    const found = placesNamedAs(role, (each) => each === name, name);
    const index = found.findIndex((each) => (each.range && place.range ? rangesOverlap(each.range, place.range) : each.element === element));
    if (index >= 0) return { role, index, candidates: candidatesFrom(found) };
  }
  return null;
}

// What is under a point, and how far the point is from its corner. `anywhere` says that any point of it would do.
function placeAt([x, y]) {
  const hit = hitAt([x, y]) ?? document.documentElement;
  if (hit.matches("iframe,frame")) return { frame: refOf(hit, "f") };
  const control = controlAround(hit);
  const covers = (box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
  const words = childrenOf(hit).find((node) => node.nodeType === Node.TEXT_NODE && node.data.trim() && rectsOf(rangeOver(node)).some(covers));
  const isWhole = Boolean(control) && hit.localName !== "canvas" && (HIT_ANYWHERE.test(control.role) || squeeze(words?.data) === control.name);
  const place = isWhole ? { element: control.element } : { element: hit, range: words && !isField(hit) ? rangeOver(words) : undefined };
  const { left, top } = (place.range ?? place.element).getBoundingClientRect();
  return { ref: namePlace(place), at: [Math.round(x - left), Math.round(y - top)], anywhere: isWhole || Boolean(place.range) };
}

// The point that is so far from the place's corner, if the mouse would reach the place there.
function pointFromCorner(ref, [across, down], mayScroll) {
  const place = placeOf(ref);
  const point = () => {
    const { left, top } = (place.range ?? place.element).getBoundingClientRect();
    const at = [left + across, top + down];
    const chain = ancestry(hitAt(at));
    const inside = chain.slice(0, chain.indexOf(place.element));
    return chain.includes(place.element) && !inside.some(hasOwnRef) ? at : null;
  };
  if (place && mayScroll && !point()) bringIntoView(place);
  return place && point();
}

function holdsFocus(ref) {
  const element = placeOf(ref)?.element;
  return Boolean(element) && encloses(controlOf(element), focusedElement());
}

const shownFrames = () => new ShownText(document.documentElement).frames.map((frame) => refOf(frame, "f"));
