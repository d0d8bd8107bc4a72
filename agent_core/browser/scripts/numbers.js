// Pages round or limit a number once its field is left, which is often by the very press that sends it.
// That press is swallowed, once. Leaving the field beforehand would close suggestions and editors.

const PLAIN_NUMBER = /^-?(0|[1-9]\d{0,8})([.,]\d+)?$/; // longer ones, and those that start with 0, are codes
const typedNumbers = new Map();
let guardsPress = false; // only while someone will ask what came of it
let alteredNumbers = [];

function noteNumber(field) {
  typedNumbers.delete(field);
  const typed = heldBy(field);
  if (field.localName === "input" && !isPrivate(field) && PLAIN_NUMBER.test(typed)) typedNumbers.set(field, { typed, left: false });
}

// What one figure may mean, with a decimal point and with a decimal comma.
function valuesOf(text) {
  const [, before, figure] = text.replace("−", "-").match(/^([^\d•*]{0,4})(\d(?:[\d.,'’\s]*\d)?)\D*$/) ?? [];
  if (!figure) return [];
  return [figure.replace(/[,'’\s](?=\d{3}\b)/g, ""), figure.replace(/[.'’\s](?=\d{3}\b)/g, "").replace(",", ".")]
    .map((digits) => Number(digits) * (before.includes("-") ? -1 : 1))
    .filter(Number.isFinite);
}

function isAltered(field, { typed, left }) {
  const values = valuesOf(heldBy(field));
  return left && field.isConnected && !isPrivate(field) && values.length > 0 && !valuesOf(typed).some((value) => values.includes(value));
}

function noteLeaving(event) {
  const [field] = event.composedPath();
  const number = typedNumbers.get(field);
  if (!number || number.left) return;
  if (heldBy(field) === number.typed) number.left = true;
  else typedNumbers.delete(field); // more keys, a stepper or a suggestion changed it
}

function guardPress(event) {
  if (!typedNumbers.size) return;
  const sends = event.type === "submit" || event.composedPath().some((node) => node instanceof Element && roleOf(node) === "button");
  for (const [field, number] of typedNumbers) {
    if (!isAltered(field, number)) {
      if (number.left) typedNumbers.delete(field); // from here on, a change is the doing of this press
    } else if (sends && guardsPress) {
      typedNumbers.delete(field);
      alteredNumbers.push({ name: fieldName(field, roleOf(field)), typed: number.typed, held: heldBy(field) });
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  }
}

for (const type of ["change", "blur"]) addEventListener(type, noteLeaving, true);
for (const type of ["click", "submit"]) addEventListener(type, guardPress, true);
addEventListener("keydown", (event) => /^(Enter|Tab|Shift)$/.test(event.key) || typedNumbers.delete(event.composedPath()[0]), true);

function guardNumbers() {
  [guardsPress, alteredNumbers] = [true, []];
}

function takeAlteredNumbers() {
  guardsPress = false;
  return alteredNumbers;
}
