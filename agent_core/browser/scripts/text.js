// The document as lines of text.

// The scope that the walk hands down from each element to its children.
const OUTERMOST = {
  control: null, // what is known of the enclosing control
  table: null, // the lines of the enclosing table
  region: null, // the parent's and the previous sibling's ranges of words: see refs.js
  sibling: null,
  cursor: "",
  delegate: null, // the parent's cue, if it takes clicks for each of its children
  item: null, // the next number of a numbered list
  struck: false,
  labelling: false, // the text has been given as a field's name
  listened: false, // something in the enclosing table handles clicks
  nested: false, // in a control or a row, whose lines are joined later
  inCell: false,
  inComponent: false,
};
class Reader {
  url = location.href;
  controls = [];
  words = [];
  heading = "";
  lastTextNode = null;
  generators = generatorsOfText();
  seekingViewport = scrollY > 0;

  constructor(withUrls) {
    this.withUrls = withUrls;
  }

  children(box, out, scope, delegate = null) {
    const { node: element, style, display } = box;
    if (style.contentVisibility === "hidden") return;
    const inner = this.within(box, scope, delegate);
    // The line that a style sheet draws does not reach into an inline block.
    if (scope.struck && display.startsWith("inline-"))
      inner.struck = isStruck(element, style) || Boolean(element.closest("del,s"));
    const speaks = box.visible && !scope.labelling;
    const generates = speaks && (inner.inComponent || (this.generators?.has(element) ?? true));
    if (generates) this.text(generatedText(element, "::before"), out, inner);
    for (const child of inVisualOrder(childrenOf(element).map(boxOf), style, display)) {
      if (child.style) this.element(child, out, inner);
      else if (child.node.nodeType === Node.TEXT_NODE && speaks) this.textNode(child.node, box, out, inner);
    }
    if (generates) this.text(generatedText(element, "::after"), out, inner);
  }

  within(box, scope, delegate) {
    const { node: element, style } = box;
    return {
      ...scope,
      delegate,
      cursor: box.cursor,
      region: box.region,
      sibling: null,
      inComponent: scope.inComponent || Boolean(element.shadowRoot),
      item: element.localName === "ol" ? firstNumber(element) : null,
      struck: scope.struck || isStruck(element, style),
      listened: scope.table && (scope.listened || hasHandler(element)),
    };
  }

  textNode(node, box, out, scope) {
    if (/\d$/.test(out.open)) out.add(breakInNumber(this.lastTextNode, node));
    if (node.length) this.lastTextNode = node;
    const collapse = (box.collapse ??= box.style.whiteSpaceCollapse);
    if (collapse === "collapse") return this.text(withStarsAsSeen(printable(node.data), box.node), out, scope);
    printable(node.data)
      .split("\n")
      .forEach((line, index) => {
        if (index) out.end();
        out.verbatim = collapse !== "preserve-breaks";
        this.text(line, out, scope);
      });
  }

  text(text, out, scope) {
    if (!/\S/.test(text)) return out.add(text);
    this.words.push(text);
    if (scope.control) {
      scope.control.first ||= squeeze(text);
      scope.control.length += text.trim().length;
    }
    out.add(scope.struck ? text.replace(/\S(.*\S)?/s, `${STRUCK}$&${STRUCK_END}`) : text);
  }

  element(box, out, scope) {
    const { node: element, style, display } = box;
    const tag = element.localName;
    if (display === "none" && tag !== "area") return;
    box.visible = style.visibility === "visible";
    box.cursor = style.cursor;
    const region = (box.region = { element, parent: scope.region, previous: scope.sibling, start: this.words.length });
    const flows = display === "inline" || display === "contents" || display.startsWith("ruby");
    const block = tag === "br" || !(flows || display.startsWith("inline") || display === "math");
    const pad = () => (block ? out.end() : flows || out.add(" "));
    pad();
    if (block && this.seekingViewport && !scope.nested) this.markViewport(element, style, out);
    const prefix = block && !scope.control && prefixOf(box, scope);
    if (prefix) out.prefix = prefix;
    const [lines, open] = [out.done.length, out.open.length];
    this.content(box, out, scope);
    const isBlank = out.done.length === lines && !out.open.slice(open).trim() && !hasText(element);
    if (isBlank && box.visible && !scope.control && !scope.labelling) out.add(remarkOnBlank(element, display));
    pad();
    if (prefix) out.prefix = "";
    region.end = this.words.length;
    if (region.end > region.start) scope.sibling = region;
    if (prefix && prefix[0] === "#") this.heading = this.words.slice(region.start).join(" ");
  }

  markViewport(element, style, out) {
    const box = element.getBoundingClientRect();
    if (box.top < -1 || !box.height || style.position !== "static") return;
    this.seekingViewport = false;
    out.done.push(VIEWPORT);
  }

  content(box, out, scope) {
    const { node: element, display } = box;
    const tag = element.localName;
    if (!box.visible) return this.children(box, out, scope);
    if (tag === "iframe" || tag === "frame") return this.frame(element, out);
    const role = roleOf(element);
    if (role)
      return isField(controlOf(element))
        ? readField(this, box, role, out, scope)
        : readControl(this, box, role, out, scope);
    if (tag === "input") return;
    const declared = declaredRole(element);
    const cue = clickCue(box, scope);
    if (display === "table-row" || tag === "tr" || declared === "row") return readRow(this, box, cue, out, scope);
    const delegate = cue && cue !== "draggable" && cue !== "focus" && isGroup(element) ? cue : null;
    if (tag === "table" || isTable(display, declared)) return readTable(this, box, out, scope, delegate);
    if (cue && !delegate) return readClickable(this, box, cue, out, scope);
    if (tag === "img" || tag === "svg" || declared === "img") this.image(element, out, scope);
    out.add(remarkOn(element, declared));
    if (!scope.control && isInvisibleText(element, box.style)) out.add(" (invisible) ");
    if (tag === "progress" || tag === "meter") return;
    // A label's text is given as the name of its field.
    const labelling = tag === "label" && element.control && namedByLabel(element.control);
    this.children(box, out, labelling ? { ...scope, labelling } : scope, delegate);
    if (element.ariaCurrent && element.ariaCurrent !== "false") out.addToLast(" (current)");
  }

  frame(element, out) {
    if (element.clientWidth > 1 && element.clientHeight > 1) out.end().push(FRAME + refOf(element, "f"));
  }

  image(element, out, scope) {
    const name = squeeze(printable(declaredName(element) || element.querySelector("title")?.textContent));
    this.words.push(name || (element.getAttribute("src") ?? ""));
    if (name && scope.control) scope.control.images.push(name);
    else if (name && !scope.labelling) out.add(` (image: ${name}) `);
  }

  // Stands for the control's ref, which is settled once the whole page is known.
  mark({ node: element, region }, role, name) {
    this.words.push("");
    const control = { element, region, role, name, identity: identityOf(element), heading: this.heading };
    return REF + (this.controls.push(control) - 1) + REF_END;
  }
}

const ROMAN = Object.entries({ m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 });
const inLetters = (number) => (number > 0 ? inLetters(Math.floor((number - 1) / 26)) + String.fromCharCode(97 + ((number - 1) % 26)) : "");
function inRoman(number) {
  const [sign, value] = ROMAN.find(([, value]) => value <= number && number < 4000) ?? [];
  return sign ? sign + inRoman(number - value) : "";
}
// By list-style-type. Each gives nothing for a number that it cannot write, which the browser then shows in digits.
const COUNTERS = {
  __proto__: null,
  decimal: String,
  "decimal-leading-zero": (number) => String(number).padStart(2, "0"),
  alpha: inLetters,
  latin: inLetters,
  roman: inRoman,
};
const firstNumber = (list) => (list.reversed && !list.hasAttribute("start") ? list.children.length : list.start);

function prefixOf({ node: element, style, display }, scope) {
  if (/^h[1-6]$/.test(element.localName)) return "#".repeat(element.localName[1]) + " ";
  if (element.getAttribute("role") === "heading")
    return "#".repeat(/^[1-6]$/.test(element.ariaLevel) ? element.ariaLevel : 2) + " ";
  if (scope.item === null || display !== "list-item") return "";
  const counter = COUNTERS[style.listStyleType.replace(/^(lower|upper)-/, "")];
  if (!counter) return "";
  const number = element.hasAttribute("value") ? Number(element.value) : scope.item;
  scope.item = number + (element.parentNode.reversed ? -1 : 1);
  const mark = counter(number) || String(number);
  return `${style.listStyleType.startsWith("upper") ? mark.toUpperCase() : mark}. `;
}

function read(withUrls) {
  const reader = new Reader(withUrls);
  const out = new Lines();
  if (document.documentElement) reader.element(boxOf(document.documentElement), out, OUTERMOST);
  passOnRefs(reader);
  const withRef = (_, index) => REF + refOf(reader.controls[index].element, "e");
  const text = out
    .end()
    .join("\n")
    .replace(/\x01(\d+)/g, withRef);
  return {
    document: documentId,
    title: squeeze(printable(document.title)).toWellFormed(),
    text: text.toWellFormed(),
    fingerprints: fingerprintsOf(reader.controls),
    type: document.contentType,
    status: performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0,
    // Deferred scripts and modules run between the end of parsing and the start of watching.
    parsing: document.readyState === "loading" || (document.readyState === "interactive" && began === Infinity),
  };
}
