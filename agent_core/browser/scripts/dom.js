// The document as it is drawn: through shadow roots and slots, and in the order that a person sees.

const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u00ad\u200b\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;
const SILENT = new Set(["script", "style", "noscript", "template", "head", "title", "desc", "video", "audio"]);
const TABLE_PARTS = { "table-caption": -2, "table-header-group": -1, "table-footer-group": 1 };

const printable = (text) => String(text ?? "").replace(UNPRINTABLE, "");
const squeeze = (text) => (text ?? "").replace(/\s+/g, " ").trim();
const quoted = (text) => JSON.stringify(squeeze(printable(text)));
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host ?? null;

// A custom element may declare its role and states here, where no attribute shows them.
const internals = new WeakMap();
intercept(HTMLElement.prototype, "attachInternals", (attach, element) => {
  internals.set(element, Reflect.apply(attach, element, []));
  return internals.get(element);
});

const ATTRIBUTES = { role: "role" }; // by property, filled in as they are asked for
function aria(element, property) {
  ATTRIBUTES[property] ??= `aria-${property.slice(4).toLowerCase()}`;
  return element.getAttribute(ATTRIBUTES[property]) ?? internals.get(element)?.[property] ?? null;
}
const declaredRole = (element) => aria(element, "role")?.trim().split(" ")[0];

function childrenOf(element) {
  if (element.shadowRoot) return [...element.shadowRoot.childNodes];
  if (element.localName === "details" && !element.open) return [...element.querySelectorAll(":scope>summary")];
  const children = element.localName === "slot" ? element.assignedNodes() : [];
  if (!children.length) for (let node = element.firstChild; node; node = node.nextSibling) children.push(node);
  return children;
}

function boxOf(node) {
  if (!isElement(node) || SILENT.has(node.localName)) return { node };
  const style = getComputedStyle(node);
  return { node, style, display: style.display };
}

// Lines from the top, and along each line in the direction of writing.
function byPosition(rightToLeft) {
  return ({ box: a }, { box: b }) => {
    const shared = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
    if (shared < Math.min(a.height, b.height) / 2) return a.top - b.top;
    return rightToLeft ? b.right - a.right : a.left - b.left;
  };
}

// Sorts `some` of the children among the places that they hold.
function reorder(children, some, compare) {
  const places = new Set(some);
  const sorted = some.toSorted(compare).values();
  return children.map((child) => (places.has(child) ? sorted.next().value : child));
}

// A style sheet can move the boxes of `children` by flex or grid order, by position or by transform.
function inVisualOrder(children, style, display) {
  if (children.length < 2 || display === "inline") return children;
  const blocks = children.filter((child) => child.style && !/^(none|inline|contents)$/.test(child.display));
  if (blocks.length < 2) return children;
  if (display === "table") {
    return reorder(children, blocks, (a, b) => (TABLE_PARTS[a.display] ?? 0) - (TABLE_PARTS[b.display] ?? 0));
  }
  const flex = display.endsWith("flex");
  const isPlaced = ({ style }) => style.order !== "0" || (!flex && style.gridArea !== "auto");
  const arranged = (flex || display.endsWith("grid")) && (style.flexFlow.includes("reverse") || blocks.some(isPlaced));
  const isMoved = ({ style }) => style.position === "absolute" || style.transform !== "none";
  // Scrolling moves what is sticky or fixed, and must not change the text.
  const moved = (arranged ? blocks : blocks.filter(isMoved)).filter(
    ({ style }) => !/sticky|fixed/.test(style.position),
  );
  if (moved.length < 2) return children;
  for (const child of moved) child.box = child.node.getBoundingClientRect();
  return reorder(children, moved, byPosition(style.direction === "rtl"));
}
