// The document as lines of text. Control characters carry what page text must not be able to forge.

const [REF, REF_END, FRAME, VIEWPORT] = ["\x01", "\x02", "\x03", "\x04"];
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u00ad\u200b\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;
const SILENT = new Set(["script", "style", "noscript", "template", "head", "title", "desc", "video", "audio"]);
const STATES = ["checked", "selected", "pressed", "expanded", "disabled", "invalid"];
const MAX_OPTIONS = 60;
const passwords = new WeakSet(); // "show password" turns the field into plain text
const concealed = new WeakMap();

const printable = (text) => String(text ?? "").replace(UNPRINTABLE, "");
const quoted = (text) => JSON.stringify(squeeze(printable(text)));

class Lines {
  done = [];
  open = "";
  prefix = "";
  verbatim = false;
  images = [];

  add(text) {
    this.open += text;
  }

  end() {
    const line = this.verbatim ? this.open.trimEnd() : squeeze(this.open);
    if (line) {
      this.done.push(this.prefix + line);
      this.prefix = "";
    }
    this.open = "";
    this.verbatim = false;
    return this.done;
  }
}

function childrenOf(element) {
  if (element.shadowRoot) return element.shadowRoot.childNodes;
  if (element.localName === "details" && !element.open) return element.querySelectorAll(":scope>summary");
  const slotted = element.localName === "slot" && element.assignedNodes();
  return slotted?.length ? slotted : element.childNodes;
}

// Words and prices that a style sheet puts on the page. Icons and ornaments are left out.
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  if (style.content === "none" || style.display === "none" || style.visibility !== "visible") return "";
  const strings = [...style.content.matchAll(/url\(".*?"\)|"((?:[^"\\]|\\.)*)"/g)].map((hit) => hit[1] ?? "");
  const text = printable(strings.join("").replace(/\\[0-9a-f]+ ?/g, " ").replace(/\\(.)/g, "$1"));
  return /[\p{L}\p{N}\p{Sc}%★]/u.test(text) ? text : "";
}

function labelText(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE || isField(node) || SILENT.has(node.localName)) return "";
  return getComputedStyle(node).display === "none" ? "" : [...node.childNodes].map(labelText).join("");
}

function declaredName(element) {
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const labelled = ids.map((id) => element.getRootNode().getElementById(id)?.textContent).join(" ");
  const named = ["aria-label", "placeholder", "title", "alt"].map((name) => element.getAttribute(name));
  return squeeze(labelled) || named.find(Boolean) || "";
}

function fieldName(field, role) {
  if (role === "button") return field.value || declaredName(field) || field.type;
  const labels = squeeze([...(field.labels ?? [])].map(labelText).join(" "));
  return labels || declaredName(field) || field.name || "";
}

function valueOf(field, role) {
  if (field.type === "password") passwords.add(field);
  if (passwords.has(field) || /password/.test(field.autocomplete)) return field.value ? " password, filled" : " password";
  if (["button", "checkbox", "radio", "switch"].includes(role)) return "";
  if (field.localName === "select") {
    const labels = (options) => [...options].map((option) => quoted(option.label));
    const all = labels(field.options);
    const more = all.length > MAX_OPTIONS ? ` and ${all.length - MAX_OPTIONS} more` : "";
    const chosen = labels(field.selectedOptions).join(", ") || '""';
    return ` value=${chosen} options: ${all.slice(0, MAX_OPTIONS).join(", ")}${more}`;
  }
  const files = field.files && [...field.files].map((file) => file.name).join(", ");
  const held = files ?? (field.isContentEditable ? field.innerText : field.value);
  const value = held && (concealed.get(field) ?? held);
  const format = /date|time|month|week|color|number/.test(field.type) ? ` type=${field.type}` : "";
  const hint = field.placeholder && field.placeholder !== fieldName(field, role);
  return format + (value ? ` value=${quoted(value)}` : hint ? ` placeholder=${quoted(field.placeholder)}` : "");
}

function statesOf(control, role) {
  const native = { checked: control.checked, expanded: control.matches("[open]>summary"), disabled: control.matches(":disabled") };
  const states = STATES.filter((state) => native[state] === true || control.getAttribute(`aria-${state}`) === "true");
  if (["checkbox", "switch"].includes(role) && !states.includes("checked")) states.unshift("unchecked");
  return states.map((state) => ` ${state}`).join("");
}

class Reader {
  controls = [];
  seekingViewport = scrollY > 0;

  constructor(withUrls) {
    this.withUrls = withUrls;
  }

  children(element, style, out, scope) {
    if (style.contentVisibility === "hidden") return;
    const speaks = style.visibility === "visible" && !scope.labelling;
    const inner = { ...scope, cursor: style.cursor, item: element.localName === "ol" ? element.start : null };
    if (speaks) out.add(generatedText(element, "::before"));
    for (const node of childrenOf(element)) {
      if (node.nodeType === Node.ELEMENT_NODE) this.element(node, out, inner);
      else if (node.nodeType === Node.TEXT_NODE && speaks) this.text(printable(node.data), style, out);
    }
    if (speaks) out.add(generatedText(element, "::after"));
  }

  text(text, style, out) {
    if (style.whiteSpaceCollapse === "collapse") return out.add(text);
    text.split("\n").forEach((line, index) => {
      if (index) out.end();
      out.verbatim = style.whiteSpaceCollapse !== "preserve-breaks";
      out.add(line);
    });
  }

  element(element, out, scope) {
    const tag = element.localName;
    if (SILENT.has(tag)) return;
    const style = getComputedStyle(element);
    const display = style.display;
    if (display === "none" && tag !== "area") return;
    const flows = display === "inline" || display === "contents" || display.startsWith("ruby");
    const block = tag === "br" || !(flows || display.startsWith("inline") || display === "math");
    const pad = () => (block ? out.end() : flows || out.add(" "));
    pad();
    if (block && this.seekingViewport && !scope.nested) this.markViewport(element, style, out);
    const prefix = block && this.prefix(element, style, scope);
    if (prefix) out.prefix = prefix;
    this.content(element, style, out, scope);
    pad();
    if (prefix) out.prefix = "";
  }

  markViewport(element, style, out) {
    const box = element.getBoundingClientRect();
    if (box.top < -1 || !box.height || style.position !== "static") return;
    this.seekingViewport = false;
    out.done.push(VIEWPORT);
  }

  prefix(element, style, scope) {
    if (scope.control) return "";
    if (/^h[1-6]$/.test(element.localName)) return "#".repeat(element.localName[1]) + " ";
    const numbered = scope.item !== null && style.display === "list-item" && style.listStyleType === "decimal";
    return numbered ? `${scope.item++}. ` : "";
  }

  content(element, style, out, scope) {
    const tag = element.localName;
    if (style.visibility !== "visible") return this.children(element, style, out, scope);
    if (tag === "iframe" || tag === "frame") return this.frame(element, out);
    const role = roleOf(element, style, scope.cursor);
    if (role && !(role === "clickable" && (scope.control || scope.labelling))) {
      return this.control(element, role, style, out, scope);
    }
    if (style.display === "table-row" || element.getAttribute("role") === "row") {
      return this.row(element, style, out, scope);
    }
    if (tag === "img" || tag === "svg" || element.getAttribute("role") === "img") this.image(element, out, scope);
    if (tag === "progress" || tag === "meter") return out.add(`(${tag}: ${element.value} of ${element.max})`);
    if (tag === "label" && element.control) scope = { ...scope, labelling: true }; // its text names the control
    const struck = tag === "del" || tag === "s" ? "~~" : "";
    out.add(struck);
    this.children(element, style, out, scope);
    out.add(struck);
  }

  frame(element, out) {
    if (element.clientWidth > 1 && element.clientHeight > 1) out.end().push(FRAME + refOf(element, "f"));
  }

  image(element, out, scope) {
    const name = squeeze(printable(declaredName(element) || element.querySelector("title")?.textContent));
    if (name && scope.control) out.images.push(name);
    else if (name) out.add(` (image: ${name}) `);
  }

  row(element, style, out, scope) {
    const cells = [];
    const inner = { ...scope, cursor: style.cursor, nested: true };
    for (const cell of childrenOf(element)) {
      const lines = new Lines();
      if (cell.nodeType === Node.TEXT_NODE) lines.add(printable(cell.data));
      else if (cell.nodeType === Node.ELEMENT_NODE) this.element(cell, lines, inner);
      if (lines.end().length || (cell.nodeType === Node.ELEMENT_NODE && isShown(cell))) cells.push(lines.done);
    }
    // A table that lays out the page, rather than data, keeps its lines.
    const layout = cells.some((lines) => lines.length > 4 || lines.some((line) => line[0] === FRAME));
    if (layout) for (const line of cells.flat()) out.end().push(line);
    else if (cells.some((lines) => lines.length)) out.add(cells.map((lines) => lines.join(" ")).join(" | "));
  }

  control(element, role, style, out, scope) {
    const ref = refOf(element, "e");
    const control = controlOf(element);
    this.controls.push([ref, element]);
    const start = `${REF}${ref}${REF_END} ${role} `;
    if (isField(control)) {
      out.add(` ${start}${quoted(fieldName(control, role))}${valueOf(control, role)}${statesOf(control, role)} `);
      if (control === element) return;
      return this.children(element, style, out, { ...scope, labelling: true });
    }
    const inside = new Lines();
    const inner = { ...scope, control: true, nested: true, labelling: false };
    if (style.display === "table-row") this.row(element, style, inside, inner);
    else this.children(element, style, inside, inner);
    const lines = inside.end();
    // A card that is one big link is named by its first line; the rest follows as text.
    const text = lines.length && !/[\x01\x03]/.test(lines[0]) ? lines.shift() : "";
    const url = this.withUrls && element.href ? ` (${printable(String(element.href))})` : "";
    const name = quoted(this.name(element, text, inside.images));
    out.add(`${/[^\s([]$/.test(out.open.slice(-1)) ? " " : ""}${start}${name}${statesOf(element, role)}${url}`);
    if (/\s$/.test(element.lastChild?.nodeValue ?? "")) out.add(" ");
    for (const line of lines) out.end().push(line);
  }

  name(element, text, images) {
    if (/(…|\.\.\.)$/.test(text) && element.title?.startsWith(text.replace(/\s*(…|\.\.\.)$/, ""))) return element.title;
    if (/[\p{L}\p{N}]/u.test(text)) return text;
    const fallback = text ? "" : element.getAttribute("href") || element.id || element.getAttribute("class");
    return `${text} ${declaredName(element) || images.join(" ") || fallback || ""}`;
  }

  // For each ref: what the element is, and, if the page has others like it, where it stands.
  fingerprints() {
    const identities = this.controls.map(([, element]) => identityOf(element));
    const counts = new Map();
    for (const identity of identities) counts.set(identity, (counts.get(identity) ?? 0) + 1);
    const known = new Map();
    const prints = {};
    this.controls.forEach(([ref, element], index) => {
      const leadsSomewhere = /^(?!#$|javascript:)./.test(element.getAttribute("href") ?? "");
      const ambiguous = counts.get(identities[index]) > 1 && !leadsSomewhere;
      prints[ref] = [identities[index], ambiguous ? surroundingsOf(element, known) : null];
    });
    return prints;
  }
}

function read(withUrls) {
  const reader = new Reader(withUrls);
  const out = new Lines();
  if (document.documentElement) reader.element(document.documentElement, out, { item: null });
  return {
    document: documentId,
    title: squeeze(printable(document.title)).toWellFormed(),
    text: out.end().join("\n").toWellFormed(),
    fingerprints: reader.fingerprints(),
    type: document.contentType,
    status: performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0,
    parsing: document.readyState === "loading",
  };
}
