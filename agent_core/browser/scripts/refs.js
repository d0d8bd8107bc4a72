// Refs: which element each one means, and when an element that was drawn again keeps the ref it had.

const PAGER = /^(\W*(prev|previous|next)( (page|day|week|month|year))?\W*|[<>«»‹›]{1,2})$/i;

const documentId = String(Math.random());
const elements = { e: [], f: [] }; // controls and frames, in the order first seen
const refs = new WeakMap();
let lastReading = null;

function refOf(element, kind) {
  if (!refs.has(element)) refs.set(element, kind + elements[kind].push(new WeakRef(element)));
  return refs.get(element);
}

function elementOf(ref) {
  const element = elements[ref[0]][ref.slice(1) - 1]?.deref();
  return element?.isConnected ? element : null;
}

function hash(text) {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value;
}

function identityOf(element) {
  const host = element.getRootNode().host; // a component's text is slotted in from there
  const own = isField(element) ? element.labels?.[0]?.firstChild?.nodeValue : element.textContent;
  const text = squeeze(own) || (host && !isField(element) ? squeeze(host.textContent) : "");
  const value = element.matches("[type=radio],[type=checkbox],[type=submit],[type=button],button") && element.value;
  const attributes = ["href", "name", "aria-label"].map((name) => element.getAttribute(name));
  return hash([element.localName, text, value, ...attributes].join("\n"));
}

// Ten "Delete" buttons differ only by the text around them.
function surroundingsOf(element, known = new Map()) {
  while (!element.closest(ROW) && element.getRootNode().host?.closest(ROW)) element = element.getRootNode().host;
  let around = element.closest(ROW) ?? element;
  const enough = element.textContent.length + (around === element ? 20 : 0);
  for (;;) {
    if (!known.has(around)) known.set(around, squeeze(around.textContent.slice(0, 2000)));
    if (known.get(around).length > enough || !parentOf(around)) return hash(known.get(around));
    around = parentOf(around);
  }
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// For each ref: what the element is, and, if the page has others like it, where it stands.
function fingerprintsOf(controls) {
  const alike = grouped(controls, (control) => control.identity);
  const known = new Map();
  const prints = {};
  for (const { element, identity } of controls) {
    const ambiguous = alike.get(identity).length > 1 && !leadsSomewhere(element);
    prints[refOf(element, "e")] = [identity, ambiguous ? surroundingsOf(element, known) : null];
  }
  return prints;
}

// A reading is the page's `url`, its `words` in order, and its `controls`. A control's `region` is the range of
// words in its element, and links to the regions of the `parent` and the `previous` sibling.
// A new element takes the ref of one that went if the two are alike, stand among the same words, and have no rival.
function passOnRefs(reading) {
  const before = lastReading;
  lastReading = reading;
  if (before?.url !== reading.url) return;
  const kind = (control) => `${control.identity} ${control.name}`;
  const isGone = (control) => !control.element.isConnected && refs.has(control.element);
  if (!before.controls.some(isGone)) return;
  const [earlier, present] = [before, reading].map(({ controls }) => grouped(controls, kind));
  const lasting = new Set();
  for (const { region } of before.controls) {
    for (let at = region; at && !lasting.has(at.element); at = at.parent)
      if (at.element.isConnected) lasting.add(at.element);
  }
  for (const [key, old] of earlier) {
    if (!present.has(key) || !old.some(isGone)) continue;
    const heirs = byContext(present.get(key), reading, lasting);
    for (const [context, [gone, rival]] of byContext(old, before, lasting)) {
      const [heir, rivalHeir] = heirs.get(context) ?? [];
      if (context === null || !heir || rival || rivalHeir || !isGone(gone) || refs.has(heir.element)) continue;
      const ref = refs.get(gone.element);
      refs.delete(gone.element);
      refs.set(heir.element, ref);
      elements.e[ref.slice(1) - 1] = new WeakRef(heir.element);
    }
  }
}

// Groups look-alikes by the words that are theirs alone: their row's, or else those of all that was drawn again.
function byContext(twins, { words }, lasting) {
  twins.sort((a, b) => a.region.start - b.region.start);
  const contexts = new Map(
    twins.map((control, index) => {
      const neighbours = [twins[index - 1], twins[index + 1]].filter(Boolean).map((twin) => twin.region.start);
      const isShared = ({ start, end }) => neighbours.some((at) => start <= at && at < end);
      const row = regionAround(control.region, "tr,[role=row]");
      if (twins.length === 1 && !row && PAGER.test(control.name)) return [control, "pager"];
      let region = row ?? control.region;
      const isEnough = (at) => twins.length === 1 && lasting.has(at.element) && !regionAround(at.parent, ROW);
      while (region.parent && !isShared(region.parent) && !isEnough(region)) region = region.parent;
      if (region === control.region && region !== row) return [control, null];
      // A record may begin in the sibling before, as under a <dt>.
      const apart = region.element.matches(ROW) || !region.previous || isShared(region.previous);
      const start = apart ? region.start : region.previous.start;
      return [control, `${control.heading}\n${squeeze(words.slice(start, region.end).join(" "))}`];
    }),
  );
  return grouped(twins, (control) => contexts.get(control));
}

function regionAround(region, selector) {
  while (region && !region.element.matches(selector)) region = region.parent;
  return region;
}
