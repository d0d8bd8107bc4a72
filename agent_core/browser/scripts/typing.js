// The in-page half of typing: which fields took the keys, and what they hold afterwards.

const BOX_LENGTH = 6; // a field this short may be one of several that share a code
const everConcealed = new WeakMap();
let keysStrayed = false; // some went to no field
let typedInto = null; // while typing, each field that has had a key
let replacing = false;
let concealCopies = () => {};

const isEntry = (element) =>
  element.isContentEditable || element.matches("textarea,input:not([type=button],[type=submit],[type=reset],[type=image],[type=checkbox],[type=radio],[type=file])");
const isBox = (field) => field.maxLength > 0 && field.maxLength <= BOX_LENGTH;
const isPrivate = (field) => concealed.has(field) || passwords.has(field) || field.type === "password" || /password/.test(field.autocomplete);
const heldBy = (field) => (field.isContentEditable ? field.innerText : (field.value ?? "")).toWellFormed();

function focusedElement() {
  let element = document.activeElement ?? document.documentElement;
  while (element.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element;
}

// The frame that has the focus, or else the facts of the focused element.
function inspectFocus() {
  const element = focusedElement();
  if (element.matches("iframe,frame")) return { frame: refOf(element, "f") };
  const name = namePlace({ element });
  return { ...inspect(name), name, ref: refAround(element) };
}

function takeFocus(ref) {
  const element = controlOf(elementOf(ref));
  element.focus();
  const focused = focusedElement();
  return encloses(element, focused) || (focused !== document.body && encloses(focused, element));
}

// The field that a ref stands for: itself, that of its label, or the only one inside it.
function entryOf(element) {
  if (isEntry(controlOf(element))) return controlOf(element);
  const inside = [...(element.shadowRoot ?? element).querySelectorAll("input,textarea")].filter((field) => isEntry(field) && isShown(field));
  return inside.length === 1 ? inside[0] : null;
}

// Get ready for keys: focus the field and select its text, or with `replace` false leave the caret be.
async function beginTyping(ref, replace) {
  const { element } = placeOf(ref);
  const field = replace ? entryOf(element) : element;
  // A grid's cell or a canvas takes keys without being a field. A button or the page would act on them.
  if (!field || !(isEntry(field) || field.matches("canvas,[role=gridcell],[role=application]"))) return { refusal: "no field" };
  if (field.readOnly) return { refusal: "read-only" };
  const before = field.getBoundingClientRect().top;
  if (replace) {
    field.focus();
    await painted(); // masks move the caret just after
    if (focusedElement() !== field && !(field.isContentEditable && focusedElement().isContentEditable && focusedElement().contains(field))) return { refusal: "no focus" };
    if (field.isContentEditable) document.getSelection().selectAllChildren(field);
    else field.select();
    if (field.isContentEditable) await painted(); // editors learn of a selection by an event
  }
  [typedInto, replacing, keysStrayed] = [new Set([field]), replace, false];
  const selected = field.isContentEditable ? String(document.getSelection()) : heldBy(field).slice(field.selectionStart ?? 0, field.selectionEnd ?? 0);
  return {
    type: field.localName === "input" ? field.type : "",
    multiline: field.localName !== "input",
    editor: field.isContentEditable,
    entry: isEntry(field),
    // Such a field may pass the focus on, which can take the page a moment.
    slow: isBox(field) || !isEntry(field) || (field.clientWidth > 2 && field.clientWidth < 60),
    held: heldBy(field),
    selected,
    scrolled: field.getBoundingClientRect().top !== before,
  };
}

function noteField() {
  const field = focusedElement();
  keysStrayed ||= !isEntry(field);
  if (!typedInto || typedInto.has(field) || !isEntry(field)) return;
  typedInto.add(field);
  if (replacing && isBox(field)) field.select();
}

addEventListener("keydown", noteField, true);

// Dates, colours and ranges take no plain keys. One that refuses the value keeps what it had.
function setValue(value, placeholder) {
  const [field] = typedInto;
  const before = field.value;
  const { set } = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value"); // React watches the field's own
  if (placeholder) conceal(field, placeholder);
  set.call(field, value);
  if (value && field.type !== "range" && !field.value.startsWith(value.toLowerCase()) && !value.startsWith(field.value || "\0")) {
    set.call(field, before);
    return false;
  }
  announceChange(field);
  return true;
}

// Real keys go wherever the focus is, even to another site's frame. These stay in this document.
async function typeSecret(value, placeholder, slow) {
  const covered = new Set();
  // The page may share the value out among its boxes by itself.
  const others = [...focusedElement().getRootNode().querySelectorAll("input")].filter(isEntry).map((box) => [box, box.value]);
  concealCopies = () => {
    for (const [box, held] of others) {
      if (box.value && box.value !== held && value.toLowerCase().includes(box.value.toLowerCase()) && !concealed.has(box)) conceal(box, placeholder);
    }
  };
  for (const key of value) {
    const field = focusedElement();
    if (!isEntry(field)) return;
    if (!covered.has(field)) conceal(field, replacing || !heldBy(field).trim() ? placeholder : `…${placeholder}…`);
    covered.add(field);
    const code = key.codePointAt(0);
    const send = (type, keyCode) => field.dispatchEvent(
      new KeyboardEvent(type, { key, keyCode, charCode: type === "keypress" ? code : 0, bubbles: true, cancelable: true, composed: true }),
    );
    const keyCode = /[a-z0-9]/i.test(key) ? key.toUpperCase().charCodeAt(0) : 0;
    const announced = () => field.dispatchEvent(
      new InputEvent("beforeinput", { inputType: "insertText", data: key, bubbles: true, cancelable: true, composed: true }),
    );
    const taken = (key === "\n" || (send("keydown", keyCode) && send("keypress", code))) && announced();
    if (taken && focusedElement() === field) document.execCommand("insertText", false, key);
    send("keyup", keyCode);
    if (slow) await painted();
    concealCopies();
  }
}

// What the fields that took the keys hold, or null if the page has moved on from them.
function readBack() {
  concealCopies();
  [replacing, concealCopies] = [false, () => {}];
  const fields = [...(typedInto ?? [])].filter((field) => field.isConnected && isEntry(field));
  if (!typedInto || (!fields.length && !keysStrayed && [...typedInto].some(isEntry))) return null;
  if (fields.length === 1) noteNumber(fields[0]);
  return fields.map((field) => {
    const box = field.getBoundingClientRect();
    // Terminals and code editors take keys in a field that nobody sees, and draw the text elsewhere.
    const unseen = box.width < 3 || box.height < 3 || getComputedStyle(field).opacity === "0";
    return { ref: refs.get(field) ?? null, held: heldBy(field), private: isPrivate(field), limit: field.maxLength ?? -1, unseen };
  });
}

// A field that got a secret shows dots, and reads as what the model typed: cut or edited, it would slip the mask.
function conceal(field, placeholder) {
  concealed.set(field, placeholder);
  everConcealed.set(field, placeholder);
  field.style.setProperty("-webkit-text-security", "disc", "important");
}

function revealTyped() {
  for (const field of typedInto ?? []) {
    if (concealed.delete(field)) field.style.removeProperty("-webkit-text-security");
  }
}

// Undo can bring a secret back.
addEventListener("input", (event) => {
  const [field] = event.composedPath();
  if (event.inputType?.startsWith("history") && everConcealed.has(field)) conceal(field, everConcealed.get(field));
}, true);
