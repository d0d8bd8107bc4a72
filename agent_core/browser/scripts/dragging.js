// What becomes of a drag: a selection, or a drop that may be refused.

let dragState = { starting: false };

function beginDrag() {
  dragState = { starting: true, selecting: false, refused: false };
}

const dragFacts = () => dragState;

// A drag that starts on selected text selects afresh.
addEventListener("mousedown", (event) => {
  if (!dragState.starting) return;
  dragState.starting = false;
  const [pressed] = event.composedPath();
  if (typeof pressed.selectionStart === "number") pressed.setSelectionRange(0, 0);
  else if (document.getSelection().containsNode(pressed, true)) document.getSelection().removeAllRanges();
}, true);
addEventListener("selectstart", (event) => later(() => (dragState.selecting = !event.defaultPrevented)), true);

// Selected text is never carried off: it could be part of a secret.
addEventListener("dragstart", (event) => {
  const [source] = event.composedPath();
  if (source.nodeType === Node.TEXT_NODE || (isEntry(source) && !source.draggable)) event.preventDefault();
}, true);
addEventListener("dragend", (event) => (dragState.refused = event.dataTransfer?.dropEffect === "none"), true);
