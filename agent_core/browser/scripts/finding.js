// Finding text that has no ref. Each match comes with its whole line, so that secrets can be masked.

const EMPHASIS = new Set(["b", "strong", "em", "i", "u", "mark"]); // as for the typed part of a suggestion
const MAX_MATCHES = 50;
// How well a match fits, best first.
const FIT = { exact: 0, otherCase: 1, words: 2, label: 3, partOfWord: 4 };
const MAX_PLACES = 1000;
const places = []; // the latest that were found by other means than a ref, called t0, t1, …
let placesNamed = 0;

function namePlace(place) {
  const index = placesNamed++ % MAX_PLACES;
  places[index] = place;
  return `t${index}`;
}

function placeOf(ref) {
  const place = ref[0] === "t" ? places[ref.slice(1)] : { element: elementOf(ref) };
  return place?.element?.isConnected ? place : null;
}

// The visible text under an element as one string, and the node behind each piece of it.
class ShownText {
  text = "";
  pieces = [];
  frames = [];
  labelled = [];
  hidesSecret = false;
  // Where the text of an element begins and ends.
  starts = new Set();
  ends = new Set();
  #atEdge = true;
  #end = 0;

  constructor(root) {
    if (root) this.#visit(root);
  }

  #visit(element) {
    const style = getComputedStyle(element);
    if (style.display === "none" || SILENT.has(element.localName)) return;
    const visible = style.visibility === "visible";
    const gap = element.localName === "br" || !["inline", "contents"].includes(style.display) ? "\n" : "";
    const isEdge = gap || !EMPHASIS.has(element.localName);
    if (isEdge) this.#edge(gap);
    if (visible && element.matches("[aria-label],[title],[alt],[placeholder]")) this.labelled.push(element);
    if (concealed.has(element)) this.hidesSecret ||= element.isContentEditable;
    else if (element.matches("iframe,frame")) visible && element.clientWidth > 1 && this.frames.push(element);
    else if (element.matches("textarea,input[type=button],input[type=submit],input[type=reset]")) visible && this.#add(element, element.value);
    else if (element.localName === "option") visible && rectsOf(element).length && this.#add(element, element.label);
    else if (style.contentVisibility !== "hidden") {
      for (const node of childrenOf(element)) {
        if (isElement(node)) this.#visit(node);
        else if (node.nodeType === Node.TEXT_NODE && visible) this.#add(node, node.data);
      }
    }
    if (isEdge) this.#edge(gap);
  }

  #edge(gap) {
    this.ends.add(this.#end);
    this.#atEdge = true;
    this.text += gap;
  }

  #add(node, text) {
    const start = this.text.length;
    this.text += text.replaceAll("\n", " ");
    if (!text.trim()) return;
    this.pieces.push({ node, start });
    if (this.#atEdge) this.starts.add(start + text.search(/\S/));
    this.#atEdge = false;
    this.#end = start + text.trimEnd().length;
  }

  // The text from `start` to `end`, and the rest of its line on each side.
  around(start, end) {
    const lineEnd = this.text.indexOf("\n", end);
    const before = this.text.slice(this.text.lastIndexOf("\n", start) + 1, start);
    return [before, this.text.slice(start, end), this.text.slice(end, lineEnd < 0 ? undefined : lineEnd)].map((part) => part.toWellFormed());
  }

  place(start, end) {
    const [first, last] = [start, end - 1].map((at) => this.pieces.findLast((piece) => piece.start <= at));
    if (first.node.nodeType !== Node.TEXT_NODE) return { element: first.node };
    const range = rangeOver(first.node);
    range.setStart(first.node, start - first.start);
    if (last.node.nodeType === Node.TEXT_NODE && last.node.getRootNode() === first.node.getRootNode()) {
      range.setEnd(last.node, end - last.start);
    }
    // Text that is all of a control means the control, which may draw an icon in its place.
    const control = ancestry(first.node).find(hasOwnRef);
    const isAll = control && !control.isContentEditable && squeeze(control.textContent) === squeeze(String(range));
    return isAll ? { element: control } : { element: parentOf(first.node), range };
  }

  fit(start, end, wanted) {
    if (this.starts.has(start) && this.ends.has(end)) {
      return squeeze(this.text.slice(start, end)) === wanted ? FIT.exact : FIT.otherCase;
    }
    const cuts = [start, end].filter((at) => at && !this.starts.has(at) && !this.ends.has(at));
    const pairs = cuts.map((at) => this.text.slice(at - 1, at + 1));
    if (pairs.some((pair) => /\d\d/.test(pair))) return null; // 30 is not in 300
    return pairs.some((pair) => /[\p{Lu}\p{Ll}\d]{2}/u.test(pair)) ? FIT.partOfWord : FIT.words;
  }

  search(text) {
    const wanted = squeeze(text);
    const pattern = new RegExp(wanted.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll(" ", "\\s+"), "giu");
    const hits = [...this.text.matchAll(pattern)]
      .map((hit) => [hit.index, hit.index + hit[0].length])
      .map((span) => ({ span, fit: this.fit(...span, wanted) }))
      .filter(({ fit }) => fit !== null)
      .sort((one, other) => one.fit - other.fit)
      .slice(0, MAX_MATCHES)
      .map(({ span, fit }) => ({ ...this.place(...span), fit, line: this.around(...span) }));
    const isLabel = (element) => ["aria-label", "title", "alt", "placeholder"].some(
      (name) => squeeze(element.getAttribute(name)).toLowerCase() === wanted.toLowerCase(),
    );
    const labels = this.labelled.filter(isLabel).map((element) => ({ element, fit: FIT.label, line: ["", wanted, ""] }));
    const matches = [...hits, ...labels.slice(0, MAX_MATCHES)].filter((match) => rectsOf(match.range ?? match.element).length);
    return matches.map((match) => {
      const point = pointIn(rectsOf(match.range ?? match.element)[0]);
      const onScreen = encloses(match.element, hitAt(point));
      return { name: namePlace(match), fit: match.fit, line: match.line, ref: refAround(match.element), inButton: isPartOfButton(match), point: onScreen ? point : null };
    });
  }
}

function isPartOfButton({ element, line }) {
  const control = ancestry(element).find(hasOwnRef);
  const acts = control && /^(button|menuitem|link)$/.test(roleOf(control)) && !leadsSomewhere(control);
  const words = acts ? squeeze(control.textContent) : "";
  return words.length <= 40 && /\p{L}/u.test(words.replace(squeeze(line[1]), ""));
}

function findText(text) {
  const shown = new ShownText(document.documentElement);
  return { matches: shown.search(text), frames: shown.frames.map((frame) => refOf(frame, "f")) };
}

// The selected text and all the text that it is part of, or null where a secret or password may be in it.
function selectedText() {
  const field = focusedElement();
  if (isPrivate(field)) return null;
  if (typeof field.selectionStart === "number") return [field.value.slice(field.selectionStart, field.selectionEnd), field.value];
  const selected = String(document.getSelection());
  const shown = new ShownText(selected && document.documentElement);
  return shown.hidesSecret ? null : [selected, shown.text];
}
