// Choosing the pane to scroll, and scrolling it.

const VERTICAL = { start: "top", end: "bottom", offset: "scrollTop", size: "clientHeight", content: "scrollHeight", overflow: "overflowY" };
const HORIZONTAL = { start: "left", end: "right", offset: "scrollLeft", size: "clientWidth", content: "scrollWidth", overflow: "overflowX" };
const DATA_GRID = "[role=grid],[role=treegrid]";
const MAX_PANES = 5;
const DRAWING_MS = 400; // for a virtual list to fill its pane
const LOADING_MS = 700; // for a list to grow once its end is reached
let panes = []; // each with the state of a search through it

const axisOf = (direction) => (["left", "right"].includes(direction) ? HORIZONTAL : VERTICAL);
const signOf = (direction) => (["up", "top", "left"].includes(direction) ? -1 : 1);
const pagePane = () => document.scrollingElement ?? document.documentElement;
const slack = (pane, axis) => pane[axis.content] - pane[axis.size];
const viewOf = (pane) => (pane === pagePane() ? new DOMRect(0, 0, innerWidth, innerHeight) : pane.getBoundingClientRect());
const floats = (element) => getComputedStyle(element).position === "fixed" || element.matches("dialog,[role=dialog]");

function scrolls(element, axis) {
  if (!isElement(element) || element === pagePane() || slack(element, axis) < 2) return false;
  // Unless the root has an overflow of its own, that of the body belongs to the page.
  if (element === document.body && getComputedStyle(document.documentElement).overflow === "visible") return false;
  const overflow = getComputedStyle(element)[axis.overflow];
  // A pane with a scroll bar of its own making hides its overflow and listens to the wheel.
  return /auto|scroll/.test(overflow) || (overflow === "hidden" && wheeled.has(element));
}

// The panes in `root` that nothing covers, largest first. A frame counts as one.
function panesIn(root, axis) {
  const found = [];
  (function visit(element) {
    if (element.matches("iframe,frame") || scrolls(element, axis)) found.push(element);
    for (const node of childrenOf(element)) if (isElement(node)) visit(node);
  })(root);
  const isCovered = (pane) => {
    const hits = gridOver(viewOf(pane)).map(hitAt).filter(Boolean);
    return hits.length && !hits.some((hit) => encloses(pane, hit));
  };
  const area = (pane) => pane.clientWidth * pane.clientHeight;
  return found.filter((pane) => area(pane) && isShown(pane) && !isCovered(pane)).sort((one, other) => area(other) - area(one));
}

// A grid's heading and a dialog's title lie outside the pane that they belong to.
function paneHolding(element, axis) {
  for (const outer of ancestry(element)) {
    if (scrolls(outer, axis)) return outer;
    const groups = outer === element || outer.matches(DATA_GRID) || floats(outer);
    const inner = groups && panesIn(outer, axis).find((pane) => scrolls(pane, axis));
    if (inner) return inner;
  }
  return pagePane();
}

// With no hint the page comes first, unless something floats over its middle.
function likelyPanes(axis) {
  const inner = panesIn(document.documentElement, axis).slice(0, MAX_PANES);
  const overlaid = ancestry(hitAt([innerWidth / 2, innerHeight / 2])).some(floats);
  return overlaid || slack(pagePane(), axis) < 2 ? [...inner, pagePane()] : [pagePane(), ...inner];
}

// The different panes that hold `held`, or with none the likely ones: for each, its ref if it is a frame.
function choosePanes(direction, held) {
  beginAction();
  const axis = axisOf(direction);
  const holders = held.map(placeOf).filter(Boolean).map(({ element }) => paneHolding(element, axis));
  panes = [...new Set(held.length ? holders : likelyPanes(axis))].map((pane) => ({ pane, from: pane[axis.offset] }));
  return panes.map(({ pane }) => ({
    frame: pane.matches("iframe,frame") ? refOf(pane, "f") : null,
    scrolls: slack(pane, axis) > 1,
    page: pane === pagePane(),
  }));
}

async function movePane(pane, axis, distance) {
  watch();
  const before = pane[axis.offset];
  pane.scrollBy({ [axis.start]: distance, behavior: "instant" });
  const moved = pane[axis.offset] !== before;
  await painted(); // scroll handlers run with the next frame
  return moved;
}

async function scrollPane(index, direction, pixels) {
  const [{ pane }, axis] = [panes[index], axisOf(direction)];
  const screen = Math.min(pane[axis.size], pagePane()[axis.size]) * 0.9;
  const distance = ["top", "bottom"].includes(direction) ? pane[axis.content] : (pixels ?? screen);
  const moved = await movePane(pane, axis, distance * signOf(direction));
  await painted(); // and lazy loaders with the one after
  return moved;
}

function restorePane(index, direction) {
  const [{ pane, from }, axis] = [panes[index], axisOf(direction)];
  return movePane(pane, axis, from - pane[axis.offset]);
}

function describePane(index, direction) {
  const [{ pane }, axis] = [panes[index], axisOf(direction)];
  const share = Math.round(Math.abs((100 * pane[axis.offset]) / slack(pane, axis))) || 0;
  // A chat is often laid out from the bottom, and then its offset counts from there.
  const isReversed = axis === VERTICAL && getComputedStyle(pane).flexDirection === "column-reverse";
  const percent = isReversed ? 100 - share : share;
  const length = slack(pane, axis);
  if (pane === pagePane()) return { percent, length };
  const shown = new ShownText(pane);
  const view = viewOf(pane);
  const inView = ({ node }) => {
    const [x, y] = pointIn((node.nodeType === Node.TEXT_NODE ? rangeOver(node) : node).getBoundingClientRect());
    return view.left <= x && x <= view.right && view.top <= y && y <= view.bottom;
  };
  const first = shown.pieces.find(inView) ?? shown.pieces[0];
  const shows = first ? shown.around(first.start, first.start).join("") : "";
  return { percent, length, label: pane.getAttribute("aria-label"), ref: refs.get(pane) ?? null, shows };
}

// How far past the near edge of the pane its text is drawn without a gap.
function drawnLength(pane, direction) {
  const [axis, sign, view] = [axisOf(direction), signOf(direction), viewOf(pane)];
  const [near, far] = sign > 0 ? [axis.start, axis.end] : [axis.end, axis.start];
  const spans = new ShownText(pane).pieces
    .map(({ node }) => rangeOver(node).getBoundingClientRect())
    .map((box) => [near, far].map((edge) => (box[edge] - view[near]) * sign))
    .sort((one, other) => one[0] - other[0]);
  let length = 0;
  for (const [from, to] of spans) if (from - length < pane[axis.size] / 2) length = Math.max(length, to);
  return length;
}

// One step of a search. False at the end of the pane, once nothing more loads there.
async function advancePane(index, direction) {
  const [{ pane, virtual }, axis] = [panes[index], axisOf(direction)];
  const length = pane[axis.content];
  // A virtual list draws rows beyond its edge, and those need not be visited again.
  const distance = Math.max(pane[axis.size] * 0.9, virtual ? drawnLength(pane, direction) : 0);
  const moved = await movePane(pane, axis, distance * signOf(direction));
  if (!moved || awaitsResponse()) {
    await settle(BUDGET_MS);
    pending.clear();
  }
  const waitFor = async (isDone, limitMs) => {
    for (const end = now() + limitMs; !scriptless() && !isDone() && now() < end; ) await painted();
  };
  const grew = () => pane[axis.content] !== length;
  if (!moved) await waitFor(grew, LOADING_MS);
  else if (virtual || pending.size) await waitFor(() => drawnLength(pane, direction) > pane[axis.size] * 0.6, DRAWING_MS);
  return moved || grew();
}

function findInPane(index, text) {
  const search = panes[index];
  const shown = new ShownText(search.pane.closest(DATA_GRID) ?? search.pane);
  search.virtual ||= !shown.text.includes(search.text ?? ""); // text has gone as well as come
  search.text = shown.text.trim();
  return shown.search(text);
}

async function showMatch(ref) {
  beginAction();
  const place = placeOf(ref);
  if (place) bringIntoView(place);
  await painted();
}
