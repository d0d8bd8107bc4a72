// What came of a click or an Enter that may have sent a form: see targets/submissions.py.

const ERROR_CLASS = /(^|[\s_-])(errors?|error(list|note|message|text)|invalid|danger|fail(ed|ure))($|[\s_-])/i;
const NOTICE = "[role=alert],[class*=alert],[class*=flash],[class*=message],[class*=notice],[class*=toast],.errornote";
const ERROR_TITLE = /^(error|(an|server|internal server) error|(oops|sorry)?\W*something went wrong)\b/i;

let firstInvalid = null; // since the last press, unless a form has been sent after all
let lastPressed = null;
let writeStatus = 0; // of the last request to the page's own site that was no GET
addEventListener("invalid", (event) => (firstInvalid ??= event.target), true);
for (const type of ["submit", "click", "keydown"]) addEventListener(type, () => (firstInvalid = null), true);

function noteWrite(method, address, status) {
  if (!/^(get|head)$/i.test(method) && address.startsWith(`${location.origin}/`)) writeStatus = status;
}
intercept(window, "fetch", (fetch, self, args) =>
  Reflect.apply(fetch, self, args).then((response) => {
    noteWrite(args[1]?.method ?? args[0]?.method ?? "GET", response.url, response.status);
    return response;
  }));
intercept(XMLHttpRequest.prototype, "open", (open, request, args) => {
  request.addEventListener("load", () => noteWrite(args[0], request.responseURL, request.status), { once: true });
  return Reflect.apply(open, request, args);
});

const shownIn = (root, selector) => [...root.querySelectorAll(selector)].filter(isShown);
const FIELD = "input:not([type=submit],[type=button],[type=image],[type=reset]),select,textarea";
const keyOf = (control) =>
  control.getAttribute("name") || squeeze(isSubmitButton(control) ? control.innerText || control.value : fieldName(control, roleOf(control)));
const keyed = (keys) => shownIn(document, `${FIELD},button,[type=submit]`).filter((control) => keys.includes(keyOf(control)));
const hasAll = (controls, keys) => keys.length > 0 && new Set(controls.map(keyOf)).size === keys.length;

// Many apps have no <form>, only fields near a button.
function formAround(element) {
  const isBox = (node) => node.matches("form,dialog,[role$=dialog]") || node.querySelector(FIELD);
  return element.form ?? ancestry(element).find((node) => !node.matches("main,body,html") && isBox(node));
}

// The page's notices of an error, and the errors within the form, other than in its rows of data.
function errorsShown(form) {
  const isError = (element) => ERROR_CLASS.test(element.getAttribute("class"));
  const isData = (element) => element.closest("tr") && !element.closest("tr").querySelector(FIELD);
  const marked = [
    ...shownIn(document, NOTICE).filter(isError),
    ...shownIn(document, "h1").filter((title) => ERROR_TITLE.test(squeeze(title.innerText))),
    ...(form ? shownIn(form, "[class]").filter((each) => isError(each) && !isData(each) && !each.querySelector(FIELD)) : []),
  ].filter((element) => !element.closest("button,a") && !/\b(btn|button)\b/.test(element.getAttribute("class")));
  const invalid = form ? shownIn(form, FIELD).filter((field) => field.ariaInvalid === "true" || isError(field)) : [];
  const texts = [...marked.map((element) => element.innerText), ...invalid.map((field) => `${fieldName(field, roleOf(field))} is invalid`)];
  return texts.map((text) => squeeze(printable(text))).filter(hasWords);
}

// A form is known by its fields, or by its button if it has none. One with a twin on the page is not known at all.
function beforeSubmission(ref, byKey) {
  const place = placeOf(ref)?.element;
  const element = place && (place.closest("button,a,[role=button]") ?? place);
  const isButton = element && (roleOf(element) === "button" || (!roleOf(element) && hasHandler(element)));
  const form = element && (isButton || (byKey && isField(element))) && formAround(element);
  const fields = form ? shownIn(form, FIELD) : [];
  const own = fields.length || !(form && element.form && isSubmitButton(element)) ? fields : [element];
  const keys = [...new Set(own.map(keyOf))].filter(Boolean);
  const hasTwin = hasAll(keyed(keys).filter((control) => !own.includes(control)), keys);
  [firstInvalid, writeStatus, lastPressed] = [null, 0, element];
  guardNumbers();
  return {
    document: documentId,
    keys: hasTwin ? [] : keys,
    errors: form && (byKey || isSubmitButton(element)) ? errorsShown(form) : null,
  };
}

function afterSubmission(before) {
  const controls = keyed(before.keys);
  const stays = hasAll(controls, before.keys);
  const isSame = before.document === documentId;
  const status = isSame ? (stays ? writeStatus : 0) : (performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0);
  const isBlocked = isSame && firstInvalid && firstInvalid === focusedElement() && !firstInvalid.validity.valid;
  const form = stays && (controls[0].form ?? ancestry(controls[0]).find((node) => controls.every((each) => node.contains(each))));
  return {
    stays,
    altered: takeAlteredNumbers(),
    pressed: isSame && lastPressed?.isConnected && isPressable(lastPressed) ? squeeze(printable(lastPressed.innerText)) : null,
    status,
    blocked: isBlocked ? `${fieldName(firstInvalid, roleOf(firstInvalid))}: ${isPrivate(firstInvalid) && firstInvalid.value ? "not valid" : firstInvalid.validationMessage}` : null,
    error: before.errors && (errorsShown(form).find((text) => !before.errors.includes(text)) ?? null),
  };
}
