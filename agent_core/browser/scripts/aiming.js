// Where the mouse has to be to reach a place: an element, or a range of text in one.

const GRID = [0.5, 0.3, 0.7, 0.1, 0.9]; // fractions of a box, tried when its middle will not do
let aimed = null;
let intruder; // the control that appeared under the last click
let missed = false;

// Where the mouse lies, if typing has opened something under it since it last moved.
let typed = false;
let resting = null;
addEventListener("input", () => (typed = true), true);
addEventListener("mouseover", (event) => (resting = typed ? [event.clientX, event.clientY] : null), true);
addEventListener("mousemove", () => ([typed, resting] = [false, null]), true);

// The node and all that is drawn around it, through slots and shadow roots.
function ancestry(node) {
  const chain = [];
  for (; node; node = parentOf(node)) chain.push(node);
  return chain;
}

const encloses = (outer, node) => ancestry(node).includes(outer);
const hasOwnRef = (node) => refs.has(node) || node.matches?.("a[href],button,input,select,textarea");
const refAround = (node) => refs.get(ancestry(node).find((each) => refs.get(each)?.[0] === "e")) ?? null;
const rectsOf = (thing) => [...thing.getClientRects()].filter((box) => box.width && box.height);
const pointIn = (box, across = 0.5, down = 0.5) => [box.left + box.width * across, box.top + box.height * down];
const gridOver = (box) => GRID.flatMap((down) => GRID.map((across) => pointIn(box, across, down)));

function rangeOver(node) {
  const range = document.createRange();
  range.selectNodeContents(node);
  return range;
}

function hitAt([x, y]) {
  let hit = document.elementFromPoint(x, y);
  while (hit?.shadowRoot) {
    const inner = hit.shadowRoot.elementFromPoint(x, y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  if (!hit?.shadowRoot) return hit;
  // For slotted text the browser names the host, though events go to the slot.
  const covers = (box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
  return [...hit.childNodes].find((node) => rectsOf(rangeOver(node)).some(covers))?.assignedSlot ?? hit;
}

// The first words of a control, which name it. Those of a control inside it do not count.
function firstWords(element) {
  for (const node of childrenOf(element)) {
    if (node.nodeType === Node.TEXT_NODE && node.data.trim() && rectsOf(rangeOver(node)).length) return rangeOver(node);
    const words = isElement(node) && !hasOwnRef(node) && firstWords(node);
    if (words) return words;
  }
  return null;
}

// The elements on which a click counts as one on this place.
function receiversOf({ element, range }) {
  if (range) {
    const transparent = getComputedStyle(element).pointerEvents === "none";
    return transparent ? [ancestry(element).find(hasOwnRef) ?? element.ownerSVGElement ?? element] : [element];
  }
  return element.matches("[type=checkbox],[type=radio]") ? [element, ...(element.labels ?? [])] : [element];
}

function bringIntoView({ element, range }) {
  const boxed = ancestry(range?.startContainer ?? element).find((node) => node.getClientRects?.().length);
  boxed?.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  if (!range) return;
  for (const pane of [...ancestry(boxed).filter((node) => scrolls(node, VERTICAL)), pagePane()]) {
    const top = pointIn(range.getBoundingClientRect())[1] - pointIn(viewOf(pane))[1]; // of a long element
    pane.scrollBy({ top, behavior: "instant" });
  }
}

// A point at which the mouse reaches the place and no other control inside it, or else what is in the way.
function reach(place, { mayScroll = true, middle = false } = {}) {
  const { element } = place;
  const wordless = middle || isField(element) || element.matches("[role=slider]");
  const words = place.range ?? (wordless ? null : firstWords(element));
  const receivers = receiversOf(place);
  const receiverAt = (hit) => receivers.find((receiver) => encloses(receiver, hit));
  const best = () => rectsOf(words ?? element).map((box) => pointIn(box));
  const before = String(best());
  if (mayScroll && !best().some((point) => receiverAt(hitAt(point)))) bringIntoView({ element, range: words });
  const scrolled = String(best()) !== before;

  const isRival = (node) => {
    if (node === controlOf(element) || (words && encloses(node, words.startContainer))) return false;
    return hasOwnRef(node) || listening.has(node) || (words && node.textContent.trim());
  };
  // A custom field often lies under its own decoration.
  if (!place.range && element.matches("input,select,textarea")) receivers.push(parentOf(element));
  const rest = (place.range ? [place.range] : [element, ...(element.labels ?? [])]).flatMap(rectsOf).flatMap(gridOver);
  const rivals = new Map();
  let cover = null;
  for (const point of [...best(), ...rest]) {
    const hit = hitAt(point);
    const receiver = receiverAt(hit);
    const chain = ancestry(hit);
    const rival = receiver && chain.slice(0, chain.indexOf(receiver)).findLast(isRival);
    if (receiver === document.body || !receiver) cover ??= hit;
    else if (!rival) return { point, scrolled, receiver, hit };
    else if (!rivals.has(rival)) rivals.set(rival, { point, scrolled, receiver, hit });
  }
  // A mere wrapper stands for the one control that fills it.
  if (rivals.size === 1 && !words && !isField(element) && !encloses(element, intruder)) return [...rivals.values()][0];
  return { scrolled, cover: cover ?? [...rivals.keys()][0] };
}

// What `inspect` says, with a point for the mouse, or else the text of what is in the way.
function aim(ref, options) {
  const found = inspect(ref);
  if (!found) return null;
  const { point, scrolled, cover, receiver, hit } = reach(placeOf(ref), options);
  aimed = point ? { receiver, hit } : null;
  return { ...found, point, scrolled, resting, cover: squeeze(cover?.innerText), coverRef: refAround(cover) };
}

// The middle of a place, and for text its two ends. Null if it is out of view, unless `scroll` brings it in.
function locate(ref, scroll) {
  const place = placeOf(ref);
  if (!place || (!scroll && !reach(place, { mayScroll: false, middle: true }).point)) return null;
  if (scroll) bringIntoView(place);
  const { left, top, right, bottom } = (place.range ?? place.element).getBoundingClientRect();
  const point = [(Math.max(left, 0) + Math.min(right, innerWidth)) / 2, (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2];
  if (!place.range) return { point, first: null, last: null };
  const lines = rectsOf(place.range);
  return { point, first: [lines[0].left + 1, pointIn(lines[0])[1]], last: [lines.at(-1).right - 1, pointIn(lines.at(-1))[1]] };
}

function refAt(point) {
  beginAction();
  aimed = null;
  return refAround(hitAt(point));
}

// The boxes of those refs that can be seen on the screen.
function boxesOnScreen(wanted) {
  const boxes = {};
  for (const ref of wanted) {
    const element = elementOf(ref);
    const box = element?.getBoundingClientRect();
    if (!box || box.bottom < 0 || box.top > innerHeight) continue;
    if (reach({ element }, { mayScroll: false }).point) boxes[ref] = [box.left, box.top, box.right, box.bottom];
  }
  return boxes;
}

// The page can move between aiming and clicking, or put a button under the mouse. Such a click is swallowed.
function misses(event) {
  const path = event.composedPath();
  const inside = path.slice(0, path.indexOf(aimed.receiver));
  intruder = inside.findLast((node) => hasOwnRef(node) && !encloses(node, aimed.hit));
  return !path.includes(aimed.receiver) || Boolean(intruder);
}

for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick", "auxclick", "contextmenu"]) {
  addEventListener(type, (event) => {
    if (!event.isTrusted) return;
    if (type === "pointerdown" && aimed) missed = misses(event);
    aimed = null;
    if (!missed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, true);
}

function takeMissed() {
  const wasMissed = missed;
  aimed = null;
  missed = false;
  return wasMissed;
}
