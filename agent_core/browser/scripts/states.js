// The value and the state of a control.

const MAX_OPTIONS = 60;
const TICKED = new Set(["checkbox", "switch", "menuitemcheckbox"]);
const STATE_CLASS = /^(?!.*(?:not|no|non|un|in)-\w+$)(?:[\w-]+[-_])?(active|selected|checked|current|disabled)$/;
const passwords = new WeakSet(); // "show password" turns the field into plain text
const concealed = new WeakMap();

function valueOf(field, role, name) {
  if (field.type === "password") passwords.add(field);
  if (passwords.has(field) || /password/.test(field.autocomplete))
    return field.value ? " password, filled" : " password";
  if (["button", "checkbox", "radio", "switch"].includes(role)) return "";
  if (field.localName === "select") return choicesOf(field);
  if (field.type === "range")
    return ` value=${quoted(field.ariaValueText || field.value)} range=${Number(field.min)}..${Number(field.max || 100)}`;
  const files = field.files && [...field.files].map((file) => file.name).join(", ");
  const held = files ?? (field.isContentEditable ? field.innerText.trim() : field.value);
  const lines = printable(held && (concealed.get(field) ?? held))
    .split("\n")
    .map(squeeze);
  const value = (field.isContentEditable ? lines.filter(Boolean) : lines).join("\n");
  const format = /date|time|month|week|color|number/.test(field.type) ? ` type=${field.type}` : "";
  const hint = field.placeholder && field.placeholder !== name ? ` placeholder=${quoted(field.placeholder)}` : "";
  return format + (value ? ` value=${JSON.stringify(value)}` : hint);
}

function choicesOf(select) {
  const shown = [...select.options].filter((option) => !option.hidden);
  const alike = grouped(shown, (option) => option.label);
  const named = (option) => {
    const group = alike.get(option.label)?.length > 1 && option.closest("optgroup")?.label;
    return quoted(option.label) + (group ? ` in ${quoted(group)}` : "");
  };
  const listed = shown.slice(0, MAX_OPTIONS).map((option) => named(option) + (option.disabled ? " (disabled)" : ""));
  const more = shown.length > MAX_OPTIONS ? ` and ${shown.length - MAX_OPTIONS} more` : "";
  const chosen = [...select.selectedOptions].map(named).join(", ") || '""';
  return ` value=${chosen}${select.multiple ? " multiple" : ""} options: ${listed.join(", ") || "none"}${more}`;
}

// The value of a custom slider, spin button or progress bar. `text` is what it shows.
function rangeOf(element, text = "") {
  const [now, low, high] = ["ariaValueNow", "ariaValueMin", "ariaValueMax"].map((name) => aria(element, name));
  const value = aria(element, "ariaValueText") || now;
  if (!value) return "";
  const range = high ? ` range=${Number(low)}..${Number(high)}` : "";
  return ` value=${quoted(value)}${range}${hasWords(text) && text !== value ? ` text=${quoted(text)}` : ""}`;
}

function checkedState(control, role) {
  const native = control.localName === "input" && (control.type === "checkbox" || control.type === "radio");
  const declared = aria(control, "ariaChecked");
  if (declared === "mixed" || (native && control.type === "checkbox" && control.indeterminate)) return "mixed";
  if (native ? control.checked : declared === "true") return "checked";
  return TICKED.has(role) && "unchecked";
}

// The states that a row, a heading or a step of a form can have too.
function ariaStates(element) {
  const is = (property) => ![null, "", "false", "none", "undefined"].includes(aria(element, property));
  return [
    is("ariaSelected") && "selected",
    is("ariaCurrent") && "current",
    { true: "expanded", false: "collapsed" }[aria(element, "ariaExpanded")],
    is("ariaSort") && `sorted ${quoted(aria(element, "ariaSort")).slice(1, -1)}`,
    is("ariaBusy") && "busy",
  ].filter(Boolean);
}

function statesOf(control, role) {
  const is = (property) => aria(control, property) === "true";
  const field = isField(control);
  const states = [
    checkedState(control, role),
    { true: "pressed", mixed: "mixed" }[aria(control, "ariaPressed")],
    ...ariaStates(control),
    role === "button" && control.matches("details[open]>summary") && "expanded",
    /^(true|menu)$/.test(aria(control, "ariaHasPopup")) && !aria(control, "ariaExpanded") && "has-menu",
    (is("ariaDisabled") || control.matches(":disabled") || control.closest("[aria-disabled=true],[inert]")) &&
      "disabled",
    ((field && control.readOnly) || is("ariaReadOnly")) && "readonly",
    ((field && control.required) || is("ariaRequired")) && "required",
    (/^(true|grammar|spelling)$/.test(aria(control, "ariaInvalid")) || (field && control.matches(":user-invalid"))) &&
      "invalid",
  ].filter(Boolean);
  // Many pages mark a state only for the style sheet. That is a hint, and is shown as one.
  const hinted =
    !states.length && !field && [...control.classList].map((name) => name.match(STATE_CLASS)).find(Boolean);
  return hinted ? ` class=${hinted[1]}` : states.map((state) => ` ${state}`).join("");
}

// A cell's own states, unless it is a control and has given them.
function addStates(out, cell) {
  const states = ariaStates(cell).filter(
    (state) => state !== "current" && !(out.open || out.done.join()).includes(` ${state}`),
  );
  if (states.length) out.add(` (${states.join(", ")})`);
}

// What there is to say of an element that is no control, and whose text does not say it.
function remarkOn(element, role) {
  const tag = element.localName;
  if (tag === "progress" && element.position < 0) return " (progress: unknown) ";
  if (tag === "progress" || tag === "meter") return `(${tag}: ${element.value} of ${element.max})`;
  const isGauge = role === "progressbar" || role === "meter";
  if (!isGauge && tag !== "dialog" && role !== "dialog" && role !== "alertdialog") return "";
  const name = ariaName(element);
  return ` (${isGauge ? role : "dialog"}${name && ` ${quoted(name)}`}${isGauge ? rangeOf(element) : ""}) `;
}
