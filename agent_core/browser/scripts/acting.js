// The one entry point that Python calls, and the commands that several actions share.

// Is `ref` still the element that the model was shown?
function inspect(ref) {
  const place = placeOf(ref);
  if (!place) return null;
  beginAction();
  const { element, range } = place;
  const control = controlOf(range ? (ancestry(element).find((node) => hasOwnRef(node) || node.control) ?? element) : element);
  return {
    document: documentId,
    identity: identityOf(element),
    surroundings: surroundingsOf(element),
    tag: control.localName,
    type: control.localName === "input" ? control.type : "",
    download: control.matches("a[download]") && control.origin === location.origin,
    cell: control.matches("[role=gridcell]"),
    radio: control.matches("[type=radio],[role$=radio]"),
    checked: isTicked(control),
    disabled: control.matches(":disabled,[aria-disabled=true]"),
  };
}

function isTicked(control) {
  if (control.matches("input[type=checkbox],input[type=radio]")) return control.indeterminate ? null : control.checked;
  return { true: true, false: false }[control.getAttribute("aria-checked")] ?? null;
}

// Returns what came of the last action, or null if the caller has to do the waiting and ask again.
async function finish(limitMs) {
  if (scriptless()) return document.readyState === "loading" ? null : {};
  const missed = takeMissed();
  await settle(limitMs);
  return { missed, download: takeDownloadAsked() };
}

function optionsOf(ref) {
  const list = elementOf(ref) && controlOf(elementOf(ref));
  if (!list?.options) return null;
  const facts = (option) => ({ label: squeeze(option.label), value: option.value, chosen: option.selected, disabled: option.matches(":disabled") });
  return { document: documentId, multiple: list.multiple, options: [...list.options].map(facts) };
}

function chooseOptions(ref, indexes) {
  const list = controlOf(elementOf(ref));
  list.selectedIndex = -1;
  for (const index of indexes) list.options[index].selected = true;
  announceChange(list);
}

function announceChange(field) {
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

function saveDocument() {
  Object.assign(document.createElement("a"), { href: location.href, download: "" }).click();
}

const commands = {
  read, inspect, finish, painted, optionsOf, chooseOptions, saveDocument, noteDownload, holdForms,
  aim, locate, refAt, boxesOnScreen, takeMissed, beginDrag, dragFacts,
  findText, selectedText, outline, addressOf,
  lookAlikes, describePlace, placeAt, pointFromCorner, holdsFocus, shownFrames,
  beforeSubmission, afterSubmission,
  choosePanes, scrollPane, advancePane, restorePane, describePane, findInPane, showMatch,
  inspectFocus, takeFocus, beginTyping, setValue, typeSecret, readBack, revealTyped,
};
// One JSON string crosses to Python far faster than a structure does.
const stringify = JSON.stringify;
function plainArrays(key, value) {
  return Array.isArray(this[key]) ? this[key] : value; // some libraries give arrays a toJSON of their own
}
const call = async (name, args) => stringify((await commands[name](...args)) ?? null, plainArrays);
const exported = { call, elementOf: (ref) => placeOf(ref)?.element };
Object.defineProperty(window, "__cachewatch", { value: Object.freeze(exported) });
