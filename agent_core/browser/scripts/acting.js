// The in-page half of the actions, and the one entry point that Python calls.

let aimedAt = null;
let missed = false;

// Is `ref` still the element that the model was shown?
function inspect(ref) {
  const element = elementOf(ref);
  if (!element) return null;
  beginAction();
  const control = controlOf(element);
  return {
    document: documentId,
    identity: identityOf(element),
    surroundings: surroundingsOf(element),
    tag: control.localName,
    type: control.localName === "input" ? control.type : "",
    concealed: concealed.has(control),
    disabled: control.matches(":disabled,[aria-disabled=true]"),
  };
}

// The same, with a point at which a click reaches it, or else what is in the way.
function aim(ref) {
  const found = inspect(ref);
  if (!found) return null;
  const element = elementOf(ref);
  const { point, cover } = reach(element);
  if (point) {
    aimedAt = element;
    return { ...found, point };
  }
  // A styled checkbox hides behind its label, and a region of an image map has no box.
  const labels = ["checkbox", "radio"].includes(found.type) ? [...(element.labels ?? [])] : [];
  const boxless = element.localName === "area" || labels.some((label) => reach(label).point);
  return { ...found, boxless, cover: squeeze(cover?.innerText) };
}

function reach(element) {
  let cover = null;
  for (const scrolled of [false, true]) {
    if (scrolled) element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    for (const box of element.getClientRects()) {
      const point = [box.left + box.width / 2, box.top + box.height / 2];
      cover = element.getRootNode().elementFromPoint(...point);
      if (element.contains(cover)) return { point };
    }
  }
  return { cover };
}

// The page can move between aiming and clicking. A click that lands elsewhere is swallowed.
for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
  addEventListener(type, (event) => {
    if (!event.isTrusted) return;
    if (type === "pointerdown" && aimedAt) missed = !event.composedPath().includes(aimedAt);
    aimedAt = null;
    if (!missed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, true);
}

// Returns whether the last click missed, or null if the caller has to do the waiting and ask again.
async function finish(limitMs) {
  if (scriptless()) return document.readyState === "loading" ? null : false;
  const wasMissed = missed;
  aimedAt = null;
  missed = false;
  await settle(limitMs);
  return wasMissed;
}

function paneAround(element) {
  for (; element; element = element.parentElement ?? element.getRootNode().host) {
    const scrolls = /auto|scroll/.test(getComputedStyle(element).overflowY);
    if (scrolls && element.scrollHeight > element.clientHeight + 1 && element !== document.documentElement) return element;
  }
  return null;
}

// Returns how far down the pane now is, in percent, or null if it did not move.
async function scrollPane(direction, ref) {
  beginAction();
  const page = document.scrollingElement ?? document.documentElement;
  const fixedPage = page.scrollHeight <= page.clientHeight + 1;
  const inside = ref ? elementOf(ref) : fixedPage && document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  const pane = paneAround(inside) ?? page;
  const screen = pane.clientHeight * 0.9;
  const before = pane.scrollTop;
  const top = { down: screen, up: -screen, bottom: pane.scrollHeight, top: -pane.scrollHeight }[direction];
  pane.scrollBy({ top, behavior: "instant" });
  const percent = Math.round((100 * pane.scrollTop) / (pane.scrollHeight - pane.clientHeight));
  const moved = pane.scrollTop !== before;
  await painted(); // scroll handlers and lazy loaders run with the next frames
  await painted();
  return moved ? percent : null;
}

function optionsOf(ref) {
  return [...controlOf(elementOf(ref)).options].map((option) => [squeeze(option.label), option.value]);
}

// A field that got a secret shows dots, and reads as what the model typed: cut or edited, it would slip the mask.
function conceal(ref, typed) {
  const field = controlOf(elementOf(ref));
  concealed.set(field, typed);
  field.style.setProperty("-webkit-text-security", "disc", "important");
}

function reveal(ref) {
  const field = controlOf(elementOf(ref));
  concealed.delete(field);
  field.style.removeProperty("-webkit-text-security");
}

function saveDocument() {
  Object.assign(document.createElement("a"), { href: location.href, download: "" }).click();
}

const commands = { read, inspect, aim, finish, scrollPane, optionsOf, conceal, reveal, saveDocument, beginAction };
// One JSON string crosses to Python far faster than a structure does.
const stringify = JSON.stringify;
function plainArrays(key, value) {
  return Array.isArray(this[key]) ? this[key] : value; // some libraries give arrays a toJSON of their own
}
const call = async (name, args) => stringify((await commands[name](...args)) ?? null, plainArrays);
Object.defineProperty(window, "__cachewatch", { value: Object.freeze({ call, elementOf }) });
