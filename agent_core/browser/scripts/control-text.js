// A control as text: its ref, role, name and state, and then whatever else it holds.

const INDIVISIBLE = new Set(["button", "checkbox", "link", "radio", "slider", "switch"]);

function readField(reader, box, role, out, scope) {
  const field = controlOf(box.node);
  const name = fieldName(field, role);
  const value = valueOf(field, role, name);
  out.add(` ${reader.mark(box, role, name)} ${role} ${quoted(name)}${value}${statesOf(field, role)} `);
  reader.words.push(name, value);
  if (field !== box.node) reader.children(box, out, { ...scope, labelling: true });
}

// Reads what a control holds. `first` and `length` tell of the text that is its own, and not an inner control's.
function readContents(reader, box, scope, traits) {
  const control = { images: [], first: "", length: 0, ...traits };
  const [inside, before] = [new Lines(), reader.controls.length];
  reader.children(box, inside, { ...scope, control, nested: true, labelling: false });
  return { ...control, lines: inside.end(), inner: reader.controls.slice(before) };
}

function readClickable(reader, box, cue, out, scope) {
  const element = box.node;
  const role = cue === "draggable" ? cue : element.matches(CELL) ? "cell" : "clickable";
  const hasIcons = cue !== "focus" && element.clientWidth >= ROW_PIXELS && /\S/.test(element.textContent);
  const contents = readContents(reader, box, scope, { hasIcons });
  const { lines, inner, length } = contents;
  const isWrapper = role !== "draggable" && inner.length && !length && !contents.images.length;
  const holdsControls = inner.some((control) => roleOf(control.element)) && !element.matches(ROW);
  const isContainer = cue === "handler" && (length >= SHORT_TEXT || holdsControls);
  if (!isWrapper && !isContainer && (lines.length || isPerceivable(element, cue)))
    return writeControl(reader, box, role, contents, out);
  if (lines.length === 1 && lines[0][0] !== FRAME) out.addApart(lines[0]);
  else out.addLines(lines);
}

function readControl(reader, box, role, out, scope) {
  const contents = readContents(reader, box, scope, { declared: true, indivisible: INDIVISIBLE.has(role) });
  writeControl(reader, box, role, contents, out);
}

function writeControl(reader, box, role, contents, out) {
  const element = box.node;
  const { lines, images } = contents;
  const [text, rest] = takeName(element, contents);
  const name = controlName(element, text, images);
  const url = reader.withUrls && element.href ? ` (${printable(element.href.baseVal ?? element.href)})` : "";
  const facts = nameAndValue(element, role, name, text) + statesOf(element, role) + url;
  out.addApart(`${reader.mark(box, role, name)} ${role} ${facts}`);
  if (rest || /\s$/.test(element.lastChild?.nodeValue ?? "")) out.add(` ${rest}`);
  out.addLines(lines);
  if (hasWords(text) && role !== "link") for (const image of images) if (image !== text) out.add(` (image: ${image}) `);
}

// A card that is one big link is named by its first line of text, which is taken from `lines`.
// Returns that text, and what stood after it on the line.
function takeName(element, { lines, first, inner }) {
  if (!lines.length || lines[0][0] === FRAME) return ["", ""];
  if (lines[0][0] !== REF) {
    const line = lines.shift();
    const at = line.includes(REF) ? line.indexOf(REF) : line.length;
    return [line.slice(0, at).trim(), line.slice(at)];
  }
  const own = first ? lines.findIndex((line) => line.startsWith(first) && !line.includes(REF)) : -1;
  const borrowed = first || (ariaName(element) ? "" : inner[0]?.name) || "";
  return [own < 0 ? borrowed : lines.splice(own, 1)[0], lines.shift()];
}
