// What can be acted on, and in what role.

const ROLES = new Set(
  `button checkbox combobox link menuitem menuitemcheckbox menuitemradio option radio searchbox slider
   spinbutton switch tab textbox treeitem`.split(/\s+/),
);
const INPUT_ROLES = {
  button: "button",
  submit: "button",
  reset: "button",
  image: "button",
  checkbox: "checkbox",
  radio: "radio",
  range: "slider",
  file: "file",
};
const TAG_ROLES = { button: "button", summary: "button", select: "combobox", textarea: "textbox" };
const NATIVE = "a[href],button,input,select,textarea";
const ROW = "tr,li,article,[role=row],[role=listitem]";
const LIST = "ul,ol,menu,table,tbody,[role=list],[role=listbox],[role=menu],[role=rowgroup],[role=grid]";
const MENU_WORDS = /autocomplete|choices|dropdown|listbox|menu|option|suggest/i;
const SHORT_TEXT = 300;
const ICON_PIXELS = 64;
const ROW_PIXELS = 120; // anything narrower is a button, and its icon an ornament

const isField = (element) => /^(input|select|textarea)$/.test(element.localName) || element.isContentEditable;
// A label stands in for a control that is hidden behind custom styling.
const controlOf = (element) => (element.localName === "label" && element.control) || element;
const hasHandler = (element) => listening.has(element) || element.hasAttribute("onclick") || Boolean(element.onclick);

// The role that the markup gives it, if that is a control's.
function roleOf(element) {
  const tag = element.localName;
  if (tag === "label" && element.control) return isShown(element.control) ? null : roleOf(element.control);
  if (tag === "input" && isBackingInput(element)) return null;
  const declared = declaredRole(element);
  if (ROLES.has(declared)) return declared;
  if ((tag === "a" || tag === "area") && element.hasAttribute("href")) return "link";
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (Object.hasOwn(TAG_ROLES, tag)) return TAG_ROLES[tag];
  return element.isContentEditable && !element.parentElement?.isContentEditable ? "textbox" : null;
}

// A custom control often keeps its value for the form in an input that nobody is meant to meet.
function isBackingInput(input) {
  if (input.tabIndex >= 0 || input.type === "file") return false;
  return (
    input.hidden || (input.ariaHidden === "true" && !input.labels?.length && getComputedStyle(input).opacity === "0")
  );
}

// Why an element with no role seems to take clicks, if it does. `scope` is the reader's.
function clickCue({ node: element, cursor }, scope) {
  const tag = element.localName;
  if (tag === "body" || tag === "html" || scope.labelling || scope.control?.indivisible) return null;
  if (tag === "label" && element.control && namedByLabel(element.control)) return null;
  if (scope.control?.declared) return hasHandler(element) ? "handler" : null; // such as the cross on a tab
  if (element.getAttribute("draggable") === "true") return "draggable";
  if (cursor !== scope.cursor && cursor === "pointer") return "pointer";
  if (cursor !== scope.cursor && (cursor === "grab" || cursor === "move")) return "draggable";
  if (hasHandler(element)) return cursor.endsWith("resize") || !isOneTarget(element) ? null : "handler";
  if (scope.delegate && (cursor === "pointer" || isOneTarget(element))) return scope.delegate;
  if (element.hasAttribute("tabindex") && isFocusTarget(element, scope)) return "focus";
  if (scope.control?.hasIcons && isIcon(element)) return "icon";
  return tag === "li" && isOption(element) ? "handler" : null;
}

// A handler on a large container only collects its children's clicks.
function isOneTarget(element) {
  if (element.textContent.length >= SHORT_TEXT && squeeze(element.textContent).length >= SHORT_TEXT) return false;
  return element.matches(ROW) || !element.querySelector(`${NATIVE},[role=row]`);
}

function isFocusTarget(element, scope) {
  const role = declaredRole(element);
  if (role === "gridcell" || role === "columnheader") return scope.listened;
  return element.tabIndex >= 0 && !role && element.localName !== "pre" && isOneTarget(element);
}

// A star or a bin in a row, whose handler may well ask which part was clicked.
function isIcon(element) {
  if (element.localName !== "svg" && (element.firstChild || !element.matches("i[class],span[class]"))) return false;
  if (/arrow|caret|chevron/.test(element.getAttribute("class"))) return false;
  const box = element.getBoundingClientRect();
  return box.width <= ICON_PIXELS && box.height <= ICON_PIXELS;
}

// An entry of a home-made menu, whose clicks some ancestor handles.
function isOption(item) {
  const list = item.parentElement;
  if (!list || item.querySelector(`${NATIVE},li`) || !isOneTarget(item)) return false;
  const floats = (element) => element && getComputedStyle(element).position === "absolute";
  const carriesValue = item.matches("[data-value],[data-id],[data-index],[data-key],[data-action]");
  const isMenu = MENU_WORDS.test(`${list.getAttribute("id")} ${list.className} ${list.role} ${item.className}`);
  return (
    carriesValue || isMenu || hasHandler(list) || floats(list) || floats(list.parentElement) || hasHoverStyle(item)
  );
}

// A list, a drawing or a row of like things is not one target: a click on its middle would hit just one of them.
function isGroup(element) {
  if (element.matches(LIST)) return true;
  const nodes = childrenOf(element);
  if (element.matches(ROW) || nodes.some((node) => node.nodeType === Node.TEXT_NODE && hasWords(node.data)))
    return false;
  const parts = nodes.filter((node) => isElement(node) && !SILENT.has(node.localName));
  if (parts.length < 2) return parts.length === 1 && isGroup(parts[0]);
  if (element instanceof SVGElement) {
    const { width, height } = element.getBoundingClientRect();
    return parts.length <= 100 && Math.max(width, height) > ICON_PIXELS;
  }
  const isAlike = (part) => part.localName === parts[0].localName && part.classList[0] === parts[0].classList[0];
  return parts.every(isAlike) || parts.every((part) => part.matches("span,a") && hasWords(part.textContent));
}

// An element with no text is worth a ref only if there is something to see and to hit.
function isPerceivable(element, cue) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && (cue === "pointer" || !element.closest("[aria-hidden=true]"));
}
