// What the style sheets add to the meaning of a page.

// Words and prices that a style sheet puts on the page. Icons and ornaments are left out.
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  if (style.content === "none" || style.display === "none" || style.visibility !== "visible") return "";
  const strings = [...style.content.matchAll(/url\(".*?"\)|"((?:[^"\\]|\\.)*)"/g)].map((hit) => hit[1] ?? "");
  const text = printable(
    strings
      .join("")
      .replace(/\\[0-9a-f]+ ?/g, " ")
      .replace(/\\(.)/g, "$1"),
  );
  return /[\p{L}\p{N}\p{Sc}%★]/u.test(text) || isPartOfNumber(element, pseudo, style) ? text : "";
}

// A sign or a decimal point touches its digits, as a bullet or a separator does not.
function isPartOfNumber(element, pseudo, style) {
  if (!/^"[-−–+.,]"$/.test(style.content) || style.display !== "inline") return false;
  if ([style.marginLeft, style.marginRight, style.paddingLeft, style.paddingRight].some(parseFloat)) return false;
  if (pseudo === "::before") return /^\p{Sc}?\d/u.test(element.textContent);
  return /\d$/.test(element.textContent) && /^\d/.test(element.nextSibling?.textContent ?? "");
}

function isStruck(element, style) {
  if (element.localName === "del" || element.localName === "s") return true;
  return style.textDecorationLine.includes("line-through") || hasLineAcross(element, style);
}

// The elements outside components that may have generated text, or null if any may.
// Asking each element for its ::before and ::after would be a large part of the cost of a reading.
function generatorsOfText() {
  const selectors = [];
  let budget = 3 * document.getElementsByTagName("*").length; // beyond this many rules, asking is cheaper
  const scan = (owner, nested) =>
    (budget -= owner.cssRules.length) >= 0 &&
    [...owner.cssRules].every((rule) => {
      if (rule.style?.content) {
        if (nested) return false;
        selectors.push(rule.selectorText.replace(/::(before|after)/g, ":is(*)"));
      }
      const inner = rule.styleSheet ?? (rule.cssRules?.length ? rule : null);
      return !inner || scan(inner, nested || "selectorText" in rule || "start" in rule);
    });
  try {
    if (![...document.styleSheets, ...document.adoptedStyleSheets].every((sheet) => scan(sheet, false))) return null;
    return new Set(selectors.length ? document.querySelectorAll(`:is(${selectors})`) : []);
  } catch {
    return null; // another origin's sheet cannot be read
  }
}

const hoverSelectors = new WeakMap(); // by style sheet
function hasHoverStyle(element) {
  for (const sheet of element.getRootNode().styleSheets) {
    if (!hoverSelectors.has(sheet)) hoverSelectors.set(sheet, hoverSelectorOf(sheet));
    if (hoverSelectors.get(sheet) && element.matches(hoverSelectors.get(sheet))) return true;
  }
  return false;
}

function hoverSelectorOf(sheet) {
  try {
    const selectors = [...sheet.cssRules].flatMap((rule) => rule.selectorText?.split(", ") ?? []);
    const hovered = selectors.filter((selector) => /^[^()"]*[\w\]]:hover$/.test(selector));
    return hovered.length ? `:is(${hovered.map((selector) => selector.slice(0, -":hover".length))})` : "";
  } catch {
    return ""; // another origin's sheet cannot be read
  }
}
