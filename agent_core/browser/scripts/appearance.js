// What a person reads from how things look, and bare text would lose: a raised figure, a tick, a gap in a row.

const VERDICT = "check(mark)?|tick|yes|times|x|xmark|cross|close|minus|dash|ban|no";
const VERDICT_ICON = new RegExp(
  `(^| )((fa|bi|mdi|lucide|feather|\\w*icon)-(circle-|square-)?(${VERDICT})(-(circle|square|lg|fill|o|2))*` +
    "|(check|tick|cross)(mark)?(-icon)?)( |$)",
);
const RATING = /(^| )(star-rating|rating|stars)[ -](one|two|three|four|five|\d)/i;
const SIGN = /[✓✔✗✘✕✖×☐☑☒]/;
const ICON_SIDES = [6, 64];
const CELLS_COMPARED = 40;

const hasText = (element) => /\S/.test(element.textContent);

function characterBox(node, at) {
  const range = document.createRange();
  range.setStart(node, at);
  range.setEnd(node, at + 1);
  return range.getBoundingClientRect();
}

// What stands between two text nodes that would otherwise read as one number, as 19 and a raised 99 would.
function breakInNumber(before, after) {
  if (!/\d$/.test(before?.data ?? "") || !/^[-−+]?\d/.test(after.data)) return "";
  const [left, right] = [characterBox(before, before.length - 1), characterBox(after, 0)];
  if (right.top >= left.bottom || !left.height || !right.height) return "";
  const tolerance = left.height / 8;
  if (right.height < left.height - 1 || right.bottom < left.bottom - tolerance)
    return right.bottom > left.bottom + tolerance / 2 ? "_" : "^";
  return right.left - left.right > tolerance || right.height > left.height + 1 ? " " : "";
}

function isIconSized(element) {
  const { width, height } = element.getBoundingClientRect();
  const fits = (side) => side >= ICON_SIDES[0] && side <= ICON_SIDES[1];
  return fits(width) && fits(height) && element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
}

function drawnSign(element) {
  const drawn = getComputedStyle(element, "::before").content + getComputedStyle(element, "::after").content;
  return drawn.match(SIGN)?.[0];
}

const iconRemark = (icon) => ` (icon: ${printable(declaredName(icon) || drawnSign(icon) || markupName(icon))}) `;

// A tick or a cross beside a line of text says whether that line holds.
function verdictIcon(element) {
  const isNamed = VERDICT_ICON.test(element.getAttribute("class") ?? "");
  return isNamed && isIconSized(element) ? iconRemark(element) : "";
}

// A rating or a badge that is only drawn.
function drawnFact(element, display) {
  const label = squeeze(printable(element.ariaLabel));
  const classes = element.getAttribute("class") ?? "";
  if (!(label || RATING.test(classes)) || display === "contents" || !isPerceivable(element, "pointer")) return "";
  return ` (icon: ${label || squeeze(printable(classes)).slice(0, 60)}) `;
}

const isGrey = (colour) => {
  const [red, green, blue] = colour.match(/[\d.]+/g).map(Number);
  return colour.startsWith("rgb") && Math.max(red, green, blue) - Math.min(red, green, blue) < 30;
};

// A rating often draws all its stars alike, and greys those that were not earned.
function withStarsAsSeen(text, element) {
  if (!/^\s*★[★\s]*$/.test(text) || !isGrey(getComputedStyle(element).color)) return text;
  const row = ancestry(element).find((each) => each.textContent.split("★").length > text.split("★").length);
  const holdsStar = (each) => [...each.childNodes].some((node) => node.data?.includes("★"));
  const isLit = (each) => holdsStar(each) && !isGrey(getComputedStyle(each).color);
  return row?.textContent.length < 200 && [row, ...row.querySelectorAll("*")].some(isLit) ? text.replaceAll("★", "☆") : text;
}

// Some themes strike an old price out with a thin box across its middle.
function hasLineAcross(element, style) {
  if (style.position !== "relative" || element.childElementCount > 2 || !/^\D{0,12}\d[^]{0,20}$/.test(element.textContent.trim())) return false;
  const { width, height } = element.getBoundingClientRect();
  return ["::before", "::after"].some((pseudo) => {
    const line = getComputedStyle(element, pseudo);
    if (line.content === "none" || line.position !== "absolute") return false;
    const [top, thickness, length] = [line.top, line.height, line.width].map(parseFloat);
    return thickness <= 3 && length >= 0.8 * width && top > 0.25 * height && top < 0.7 * height;
  });
}

function iconInCell(cell) {
  const icon = [...cell.querySelectorAll("i,span,svg,img")].slice(0, 4).find(isIconSized);
  return icon || drawnSign(cell) ? iconRemark(icon ?? cell) : "";
}

// In a table that is only boxes, a cell with no text must keep its place, or the next value would take it.
function isBlankCell(element) {
  const row = element.parentElement;
  if (!row?.parentElement || row.childElementCount < 2 || !hasText(row)) return false;
  const box = element.getBoundingClientRect();
  if (!box.width || /absolute|fixed/.test(getComputedStyle(element).position)) return false;
  const holdsText = (others, fits) =>
    others.filter(hasText).some((other) => [...other.getClientRects()].some(fits));
  const cells = [...row.children];
  const index = cells.indexOf(element);
  const near = cells.slice(Math.max(0, index - CELLS_COMPARED), index + CELLS_COMPARED);
  const isBeside = ({ left, right, top, bottom }) =>
    (right <= box.left + 1 || left >= box.right - 1) && top <= box.bottom && bottom >= box.top;
  if (!holdsText(near, isBeside)) return false;
  const rows = [row.parentElement.firstElementChild, row.previousElementSibling, row.nextElementSibling];
  const column = rows.filter((other) => other?.childElementCount === cells.length).map((other) => other.children[index]);
  const isInColumn = ({ left, width }) => Math.abs(left - box.left) < 2 && Math.abs(width - box.width) < 2;
  return holdsText([...column, ...near], isInColumn);
}

// Such as a notice of success that waits to be shown. Controls that appear under the mouse are no such thing.
function isInvisibleText(element, style) {
  if (style.opacity !== "0" || !hasText(element) || element.querySelector(NATIVE)) return false;
  return isTransparent(element, style) && !element.getAnimations().length;
}

// For an element that has given no text.
function remarkOnBlank(element, display) {
  if (display === "table-cell" || element.matches(CELL)) return iconInCell(element);
  if (display !== "inline" && isBlankCell(element)) return iconInCell(element) || " (empty) ";
  return verdictIcon(element) || drawnFact(element, display);
}
