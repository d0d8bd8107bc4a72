// The visible document as a tree, in which `collect` finds values: see collecting/outline.py.
// A node is [tag, marks, facts, children], and a child is a node or a string.

const MAX_DEPTH = 120;
const LATE_MS = 5000; // a timer that is further off is no part of drawing the page
const UNSTABLE_MARK = /\d|[^\w-]|^(is-)?(odd|even|alt|first|last|active|selected|current|open|focus|hover)$/;
const CLASS_HASH = /__(?=[\w-]{0,9}\d)[\w-]{5,10}$/; // that CSS modules add
const OLD_PRICE = /\b(old|was|former|previous|compare( at)?)\b/;
const COMMAND = /^\W*(add|change|copy|delete|edit|hide|remove|resend|set|show|update|verify|view)\b/i;
const BREAK = Symbol("line break");

let timersDue = 0;
for (const name of ["setTimeout", "setInterval"]) {
  intercept(window, name, (set, self, args) => {
    if (args[1] <= LATE_MS) timersDue = Math.max(timersDue, now() + Number(args[1]) + QUIET_MS);
    return Reflect.apply(set, self, args);
  });
}

function marksOf(element) {
  const marks = (sign, names) => names.filter((name) => name && !UNSTABLE_MARK.test(name)).map((name) => sign + name);
  return [
    ...marks(".", [...element.classList].map((name) => name.replace(CLASS_HASH, ""))),
    ...marks("@", [element.getAttribute("itemprop") ?? element.getAttribute(isField(element) ? "name" : "data-testid")]),
    ...marks("#", [element.getAttribute("id")]),
  ];
}

// An icon before a value is all the label that it has.
function iconMarks(children) {
  const [first, second] = children.filter((child) => typeof child !== "string" || child.trim());
  const isIcon = second && typeof first !== "string" && /^(i|span|svg)$/.test(first[0]) && !first[3].some((text) => hasWords(text));
  return isIcon ? first[1].filter((mark) => mark[0] === ".").map((mark) => `@${mark.slice(1)}`) : [];
}

function isOldPrice(element) {
  const words = (element.getAttribute("class") ?? "").replace(/[_-]+|(?=[A-Z][a-z])/g, " ").toLowerCase();
  return words.includes("price") && OLD_PRICE.test(words) && !/\b(has|with|no)\b/.test(words) && element.textContent.length < 60;
}

// A command in a cell, a footnote's mark, or a sentence for screen readers such as "It was: $9.".
function isExtra(element, style) {
  if (isOffScreen(element, style)) return /\.\s*$/.test(element.textContent);
  if (element.localName === "sup") return /^\s*\[[\w ]{1,20}\]\s*$/.test(element.textContent);
  return element.matches(":is(td,dd,li,p) :is(button,[role=button])") && COMMAND.test(element.textContent);
}

// Drawn for screen readers only.
function isOffScreen(element, style) {
  return style.position === "absolute" && (style.clip !== "auto" || parseFloat(style.left) < -999 || parseFloat(style.width) <= 1);
}

// What a field holds, as a person would say it. Of a group of radio buttons, only the chosen one speaks.
function fieldContent(field) {
  const name = fieldName(field, roleOf(field));
  if (field.type === "password" || passwords.has(field) || /password/.test(field.autocomplete)) return [name, ""];
  if (field.type === "radio") return field.checked ? [field.name, name] : ["", ""];
  if (field.type === "checkbox") return [name, field.checked ? "checked" : "unchecked"];
  if (field.localName !== "select") return [name, concealed.get(field) ?? field.value];
  const chosen = [...field.selectedOptions].filter((option) => option.value !== "");
  return [name, chosen.map((option) => option.label).join(", ")];
}

// Where an element holds several lines, each run of inline content becomes a node of its own.
function inLines(children) {
  const isBlock = (child) => child === BREAK || child[2]?.block;
  if (!children.some(isBlock)) return null;
  const runs = [[]];
  for (const child of children) {
    if (isBlock(child)) runs.push(child, []);
    else runs.at(-1).push(child);
  }
  return runs.flatMap((run, at) => {
    if (at % 2) return run === BREAK ? [] : [run];
    const content = run.filter((child) => typeof child !== "string" || child.trim());
    if (content.length === 1 && content[0][2]?.label !== undefined) content[0][2].block = true;
    if (content.length === 1 && content[0][2]?.block) return content;
    return content.length ? [["line", [], { block: true }, run]] : [];
  });
}

// As the cents of a price often are.
function isRaised(element, style) {
  if (style.display !== "inline" || !/^\d/.test(element.textContent) || !element.parentElement) return false;
  const isSmaller = parseFloat(style.fontSize) < parseFloat(getComputedStyle(element.parentElement).fontSize);
  return isSmaller || /super|top/.test(style.verticalAlign) || (style.position === "relative" && parseFloat(style.top) < 0);
}

// A block that waits to fade in or to unfold is content, unless it only follows other text, as "Copied" does.
// So is a field that the page draws in its own way.
function isTransparent(element, style) {
  if (element === document.body || isField(element)) return false;
  const isFaded = Number(style.opacity) < 0.05 || style.filter.includes("opacity(0)");
  const isFolded = style.overflowY === "hidden" && style.height === "0px";
  if (!isFaded && !isFolded) return false;
  const followsText = [...element.parentNode.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && hasWords(node.data));
  const isInFlow = !/^inline/.test(style.display) && !/absolute|fixed/.test(style.position);
  const moves = parseFloat(style.transitionDuration) > 0 || style.animationName !== "none" || style.transform !== "none";
  return followsText || (isFaded && !(isInFlow && moves));
}

// Of its own text. Lettering that is cut out of a background has no colour either.
function hasNoInk(element, style) {
  if (style.fontSize === "0px") return true;
  const isCutOut = (node) => getComputedStyle(node).backgroundClip === "text";
  return /^rgba\(.*, 0\)$/.test(style.color) && !ancestry(element).filter(isElement).some(isCutOut);
}

// Enabled, and no menu or fold.
function isPressable(element) {
  if (!element.matches("a,button,[role=button],[type=button],[type=submit]") && !hasHandler(element)) return false;
  if (element.matches("a") && !element.hasAttribute("href") && !hasHandler(element)) return false;
  const isOff = element.matches(":disabled,[aria-expanded],[aria-haspopup]") || element.closest("[aria-disabled=true],[class*=disabled]:not([class*='disabled:'])");
  return !isOff && isShown(element) && element.textContent.length < 300;
}

class Outliner {
  transparent = false; // within an element that is
  looks = new Map(); // each way of setting text, numbered
  generators = generatorsOfText();
  target = document.querySelector(":target");

  node({ node: element, style, display }, depth) {
    const tag = element.localName.replace(/[^\w-]/g, "-");
    if (tag === "br") return BREAK;
    const facts = {};
    if (!/^(inline|contents|ruby|math)/.test(display)) facts.block = true;
    else if (display.startsWith("inline-")) facts.apart = true;
    if (element === this.target) facts.target = true;
    if (isStruck(element, style) || isOldPrice(element)) facts.struck = true;
    if (isExtra(element, style)) facts.extra = true;
    if (isOffScreen(element, style)) facts.unseen = true;
    const look = `${style.fontWeight} ${style.fontSize} ${style.color} ${style.textTransform}`;
    if (!this.looks.has(look)) this.looks.set(look, this.looks.size);
    facts.look = this.looks.get(look);
    if (declaredRole(element) === "heading") facts.heading = true;
    if (element.matches(`td,th,${CELL}`)) facts.columns = colSpanOf({ element });
    if (facts.columns && element.hasAttribute("rowspan")) facts.rows = element.rowSpan || 1;
    if (element.matches("th,thead td,[role=columnheader],[role=rowheader]")) facts.header = true;
    if (tag === "a" && typeof element.href === "string" && leadsSomewhere(element)) {
      facts.href = element.href;
      facts.hint = squeeze(`${element.rel} ${declaredName(element)}`);
    }
    if (isPressable(element)) facts.button = squeeze(printable(element.textContent || element.value)) || declaredName(element);
    if (isRaised(element, style)) facts.raised = true;
    const wasTransparent = this.transparent;
    this.transparent ||= isTransparent(element, style);
    const children = this.content(element, style, display, facts, depth);
    this.transparent = wasTransparent;
    const lines = inLines(children);
    if (lines) facts.block = true;
    const marks = marksOf(element);
    return [tag, marks.length ? marks : iconMarks(children), facts, lines ?? children];
  }

  content(element, style, display, facts, depth) {
    const tag = element.localName;
    const visible = style.visibility === "visible" && !this.transparent;
    if (style.contentVisibility === "hidden") return [];
    if (/^(input|select|textarea)$/.test(tag)) {
      if (!visible || [null, "button"].includes(roleOf(element))) return [];
      const [label, value] = fieldContent(element);
      facts.label = squeeze(printable(label));
      return [printable(value)];
    }
    if (tag === "iframe" || tag === "frame") {
      if (visible && element.clientWidth > 1 && element.clientHeight > 1) facts.frame = refOf(element, "f");
      return [];
    }
    if (tag === "img" || tag === "svg") {
      facts.image = true;
      return visible ? [printable(declaredName(element))] : [];
    }
    if (depth > MAX_DEPTH) return [printable(element.innerText)];
    // A label's text is given as the name of its field.
    const labelling = tag === "label" && element.control && isShown(element.control) && namedByLabel(element.control);
    const speaks = visible && !labelling && !hasNoInk(element, style);
    const generated = (side) => (speaks && (this.generators?.has(element) ?? true) ? generatedText(element, side) : "");
    const children = inVisualOrder(childrenOf(element).map(boxOf), style, display).flatMap((box) => {
      if (labelling && !box.node.contains(element.control)) return [];
      if (box.style) return box.display === "none" ? [] : [this.node(box, depth + 1)];
      if (box.node.nodeType !== Node.TEXT_NODE || !speaks) return [];
      const text = printable(box.node.data);
      if (style.whiteSpaceCollapse === "collapse") return [text];
      return text.split("\n").flatMap((line, at) => (at ? [BREAK, line] : [line]));
    });
    return [generated("::before"), ...children, generated("::after")].filter(Boolean);
  }
}

function outline() {
  const body = document.body ?? document.documentElement;
  return {
    title: squeeze(printable(document.title)),
    tree: body ? new Outliner().node(boxOf(body), 0) : ["body", [], {}, []],
    status: performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0,
    password: [...document.querySelectorAll("input[type=password]")].some(isShown),
    loading: document.readyState === "loading",
    awaiting: awaitsResponse(),
    unfinished: now() < timersDue || awaitsResponse() || document.readyState === "loading",
  };
}

const addressOf = (ref) => placeOf(ref)?.element.closest("a[href],area[href]")?.href ?? null;
