// With --approve, a form is submitted only once the user has agreed. A confirm dialog holds the page still meanwhile,
// so what the user is shown cannot change, and the real click or key then goes on its way.

const MOST_VALUE_CHARS = 4000;
const MOST_QUESTION_CHARS = 9000; // Chromium cuts a dialog's text at 10,240

function holdForms(marker) {
  const ask = confirm.bind(window);
  let agreed = null; // one press leads to several of these events, and needs only one answer

  function mayGo(form, button) {
    const { head, fields } = submissionOf(form, button);
    const submission = [head, ...fields].join("\n");
    if (agreed?.form === form && agreed.submission === submission) return true;
    const label = button && squeeze(button.innerText || button.value || button.ariaLabel || "");
    const lines = [head, ...(label && label.length < 200 ? [`Button: ${stringify(label)}`] : []), ...fields];
    agreed = ask(marker + fittingLines(lines)) ? { form, submission } : null;
    if (agreed) beginAction(); // the wait for the page's work starts only now
    else watch(); // what an earlier press sent is still waited for
    return agreed !== null;
  }

  function hold(event, form, button) {
    if (!form || mayGo(form, button)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  // Before the page's own handlers, which may send the form by themselves.
  function listen(root) {
    root.addEventListener("click", (event) => {
      const button = event.composedPath().find(isSubmitButton);
      hold(event, button?.form, button);
    }, true);
    root.addEventListener("keydown", (event) => {
      const field = event.composedPath()[0];
      if (event.key !== "Enter" || field.localName !== "input" || !field.form || BUTTON_TYPES.includes(field.type)) return;
      hold(event, field.form, fieldsOf(field.form).find(isSubmitButton));
    }, true);
    root.addEventListener("submit", (event) => hold(event, event.target instanceof HTMLFormElement && event.target, event.submitter), true);
    return root;
  }

  for (const type of ["keydown", "pointerdown"]) addEventListener(type, (event) => event.isTrusted && (agreed = null), true);
  listen(window);
  // A submit event does not leave its shadow root, and form.submit() fires none.
  intercept(Element.prototype, "attachShadow", (attach, host, args) => listen(Reflect.apply(attach, host, args)));
  intercept(HTMLFormElement.prototype, "submit", (submit, form) => void (mayGo(form) && Reflect.apply(submit, form, [])));
}

const BUTTON_TYPES = ["submit", "image", "button", "reset"];

function isSubmitButton(node) {
  return (node.localName === "button" || node.localName === "input") && ["submit", "image"].includes(node.type);
}

// A field named "action" or "elements" hides the form's own property.
const formProperty = (form, name) => Reflect.get(HTMLFormElement.prototype, name, form);
const fieldsOf = (form) => [...formProperty(form, "elements")];

function submissionOf(form, button) {
  const method = button?.formMethod || formProperty(form, "method");
  const address = button?.hasAttribute("formaction") ? button.formAction : formProperty(form, "action");
  const head = method === "dialog" ? "Submit the form of a dialog" : `Submit a form: ${method.toUpperCase()} ${whole(address)}`;
  return { head, fields: fieldsOf(form).flatMap(fieldLine) };
}

function fieldLine(field) {
  const isUnticked = ["checkbox", "radio"].includes(field.type) && !field.checked;
  if (field.value === undefined || field.disabled || isUnticked || BUTTON_TYPES.includes(field.type)) return [];
  const values = field.selectedOptions ? [...field.selectedOptions].map((option) => labelled(option.value, option.label))
    : field.files ? [...field.files].map((file) => labelled(file.name))
    : [labelled(field.value, field.checked && field.labels?.[0]?.innerText)];
  const shown = field.type === "password" && field.value ? "(a password)" : values.join(", ");
  const name = squeeze(field.name || field.id || field.ariaLabel || field.type || "field");
  return [`${whole(name)}${field.type === "hidden" ? " (hidden)" : ""}: ${shown}`];
}

// A choice is often sent as a code, which tells the user nothing.
function labelled(value, label) {
  const words = squeeze(label || "");
  return whole(stringify(String(value))) + (words && words !== value ? ` (${whole(words)})` : "");
}

// Nothing is cut in the middle, since half of a secret could not be masked.
function whole(text) {
  return text.length <= MOST_VALUE_CHARS ? text : `(${text.length} characters, too many to show)`;
}

function fittingLines(lines) {
  let room = MOST_QUESTION_CHARS;
  const kept = lines.filter((line) => line.length < room && (room -= line.length + 1) >= 0);
  return [...kept, ...(kept.length < lines.length ? [`(${lines.length - kept.length} more fields are not shown)`] : [])].join("\n");
}
