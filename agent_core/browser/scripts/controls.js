// What can be acted on: its role, its ref, and what tells it from any other element.

const ROLES = new Set(
  `button checkbox combobox link menuitem menuitemcheckbox menuitemradio option radio searchbox slider
   spinbutton switch tab textbox treeitem`.split(/\s+/),
);
const INPUT_ROLES = {
  button: "button", submit: "button", reset: "button", image: "button",
  checkbox: "checkbox", radio: "radio", range: "slider", file: "file",
};
const TAG_ROLES = { button: "button", summary: "button", select: "combobox", textarea: "textbox" };
const NATIVE = "a[href],button,input,select,textarea";
const ROW = "tr,li,article,[role=row],[role=listitem]";

const documentId = String(Math.random());
const elements = { e: [], f: [] }; // controls and frames, in the order first seen
const refs = new WeakMap();

function refOf(element, kind) {
  if (!refs.has(element)) refs.set(element, kind + elements[kind].push(new WeakRef(element)));
  return refs.get(element);
}

function elementOf(ref) {
  const element = elements[ref[0]][ref.slice(1) - 1]?.deref();
  return element?.isConnected ? element : null;
}

const squeeze = (text) => (text ?? "").replace(/\s+/g, " ").trim();
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
const isField = (element) => element.matches("input,select,textarea") || element.isContentEditable;
// A label stands in for a control that is hidden behind custom styling.
const controlOf = (element) => (element.localName === "label" && element.control) || element;

function roleOf(element, style, inheritedCursor) {
  const tag = element.localName;
  if (tag === "label" && element.control) return isShown(element.control) ? null : roleOf(element.control, {});
  const declared = element.getAttribute("role");
  if (ROLES.has(declared)) return declared;
  if ((tag === "a" || tag === "area") && element.hasAttribute("href")) return "link";
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (Object.hasOwn(TAG_ROLES, tag)) return TAG_ROLES[tag];
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textbox";
  if (tag === "body" || tag === "html") return null;
  if (style.cursor === "pointer" && inheritedCursor !== "pointer") return "clickable";
  // A handler on a large container only collects its children's clicks.
  const handled = listening.has(element) || element.hasAttribute("onclick") || element.onclick;
  return handled && !element.querySelector(NATIVE) && element.textContent.length < 300 ? "clickable" : null;
}

function hash(text) {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value;
}

function identityOf(element) {
  const text = isField(element) ? element.labels?.[0]?.firstChild?.nodeValue : element.textContent;
  const value = element.matches("[type=radio],[type=checkbox],[type=submit],[type=button],button") && element.value;
  const attributes = ["href", "name", "aria-label"].map((name) => element.getAttribute(name));
  return hash([element.localName, squeeze(text), value, ...attributes].join("\n"));
}

// Ten "Delete" buttons differ only by the text around them.
function surroundingsOf(element, known = new Map()) {
  let around = element.closest(ROW) ?? element;
  const enough = element.textContent.length + (around === element ? 20 : 0);
  for (;;) {
    if (!known.has(around)) known.set(around, squeeze(around.textContent.slice(0, 2000)));
    if (known.get(around).length > enough || !around.parentElement) return hash(known.get(around));
    around = around.parentElement;
  }
}
