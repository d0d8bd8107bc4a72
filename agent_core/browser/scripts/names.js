// What a control is called. The words that a person sees come first, so that none is lost from the text.

const VALUED = new Set(["combobox", "searchbox", "slider", "spinbutton", "textbox"]);
const STYLING_CLASS = /[:[]|^[a-z]{1,2}-\d|\b(corner|default|flex|only|rounded|space|widget)\b/;
const hasWords = (text) => /[\p{L}\p{N}]/u.test(text);
const leadsSomewhere = (element) => /^(?!#$|javascript:)./.test(element.getAttribute("href") ?? "");

function labelText(node, evenHidden = false) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (!isElement(node) || isField(node) || SILENT.has(node.localName)) return "";
  const style = getComputedStyle(node);
  if (!evenHidden && (style.display === "none" || style.visibility !== "visible")) return "";
  const inside = childrenOf(node)
    .map((child) => labelText(child, evenHidden))
    .join("");
  const own = generatedText(node, "::before") + inside + generatedText(node, "::after");
  const text = own.trim() ? own : node.getAttribute("alt") || node.ariaLabel || own;
  const marked = text.trim() && isStruck(node, style) ? `~~${text.trim()}~~` : text;
  return node.localName !== "br" && /^(inline|contents)$/.test(style.display) ? marked : ` ${marked} `;
}

const labelsOf = (field) => squeeze([...(field.labels ?? [])].map((label) => labelText(label)).join(" "));

function ariaName(element) {
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  // The browser's own list also holds labels that a script set from outside the shadow root.
  const labels = element.ariaLabelledByElements ?? ids.map((id) => element.getRootNode().getElementById(id));
  const texts = labels.map((label) => (label ? labelText(label, !isShown(label)) : ""));
  return squeeze(texts.join(" ")) || squeeze(aria(element, "ariaLabel"));
}

function declaredName(element) {
  const hints = ["placeholder", "aria-placeholder", "data-placeholder", "title", "alt"];
  return ariaName(element) || hints.map((name) => element.getAttribute(name)).find(Boolean) || "";
}

// A component is often labelled from outside, and keeps the control itself in its shadow root.
function hostName(element) {
  const host = element.getRootNode().host;
  return host ? ariaName(host) || host.title : "";
}

function fieldName(field, role) {
  if (role === "button") return field.value || declaredName(field) || field.type;
  return (
    labelsOf(field) ||
    declaredName(field) ||
    hostName(field) ||
    field.name ||
    textBeside(field, role) ||
    markupName(field)
  );
}

// The short text that stands where a label would: after a box to tick, or before any other field.
function textBeside(field, role) {
  const side = role === "checkbox" || role === "radio" ? "nextSibling" : "previousSibling";
  for (let at = field, depth = 0; at && depth < 3; at = at.parentElement, depth++) {
    for (let node = at[side]; node; node = node[side]) {
      if (isElement(node) && (node.matches(`${NATIVE},td`) || node.querySelector(NATIVE))) return "";
      const text = squeeze(labelText(node));
      if (text) return text.length <= 30 && hasWords(text) ? text : "";
    }
  }
  return "";
}

// `text` is what the control shows; `images` are the names of the pictures in it.
function controlName(element, text, images) {
  if (/(…|\.\.\.)$/.test(text) && element.getAttribute("title")?.startsWith(text.replace(/\s*(…|\.\.\.)$/, "")))
    return element.title;
  if (hasWords(text)) return text;
  const symbol = text.replace(/\p{Co}/gu, "").trim(); // an icon font's characters mean nothing outside it
  const titled = element.querySelector("[title],[aria-label]");
  const name = declaredName(element) || images.join(" ") || (titled && declaredName(titled)) || hostName(element);
  const label = name || labelsOf(element);
  if (label || symbol) return `${symbol} ${label}`;
  return leadsSomewhere(element) ? element.getAttribute("href") : markupName(element);
}

// The last resort: what the page's author called it, or its icon.
function markupName(element) {
  const parts = [element, ...(isField(element) ? [] : element.querySelectorAll("i,span,svg,use,img"))].slice(0, 4);
  const words = parts.flatMap((part) => [
    part.getAttribute("id"),
    part.getAttribute("data-icon"),
    pictureFile(part),
    ...part.classList,
  ]);
  const plain = [...new Set(words)].filter((word) => word && !STYLING_CLASS.test(word));
  // A class that only prefixes another, as fa does fa-trash, adds nothing.
  const telling = plain.filter((word) => !plain.some((other) => other.startsWith(`${word}-`)));
  const isIconName = (word) => /^(fa|bi|mdi|lucide)-|icon-/.test(word);
  return (
    telling
      .sort((a, b) => isIconName(b) - isIconName(a))
      .slice(0, 4)
      .join(" ") || element.localName
  );
}

function pictureFile(element) {
  const source = element.getAttribute("src") ?? (element.localName === "use" ? element.href.baseVal : "");
  return source.startsWith("data:") ? "" : source.match(/([\w-]+)(\.\w+)?(\?.*)?$/)?.[1];
}

// A swatch or a shape has only its colour to go by.
function colourOf(element) {
  if (element.firstElementChild) return "";
  const style = getComputedStyle(element);
  const opaque = (element instanceof SVGGeometryElement ? style.fill : style.backgroundColor).match(/^rgb\((.*)\)$/);
  return opaque
    ? ` colour=#${opaque[1]
        .split(",")
        .map((part) => Number(part).toString(16).padStart(2, "0"))
        .join("")}`
    : "";
}

// The name, and what else it takes to know the control: a custom field's text is its value, not its name.
function nameAndValue(element, role, name, text) {
  if (VALUED.has(role) || role === "switch") {
    const label = declaredName(element) || hostName(element) || labelsOf(element);
    if (label && label !== text) return quoted(label) + (rangeOf(element, text) || (text && ` value=${quoted(text)}`));
  }
  if (!text && role === "clickable") return quoted(name) + colourOf(element);
  const label = hasWords(text) && text.length <= 20 ? ariaName(element) : "";
  const adds = label && !name.toLowerCase().includes(label.toLowerCase());
  return quoted(name) + (adds ? ` label=${quoted(label)}` : "") + (VALUED.has(role) ? rangeOf(element) : "");
}

// Whether its label's text will be given as its name, and so need not be given twice.
function namedByLabel(control) {
  const role = roleOf(control);
  return isField(control) && role !== null && role !== "button";
}
