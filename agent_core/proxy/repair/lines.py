"""Finding the lines of a system prompt that change at every call, and moving them to the request's end."""

import re
from dataclasses import dataclass
from itertools import count

from agent_core.providers.editing import Editor, Path, without_text
from storage.records import Json

MOST_LINES = 5
LONGEST_LINE = 300  # characters; a longer one is more than a value with its label
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d|\b1\d{9}")


@dataclass(frozen=True, slots=True)
class Lines:
    """A system prompt, line by line."""

    texts: tuple[str, ...] = ()
    changed: frozenset[int] = frozenset()  # since the call before
    moving: frozenset[int] = frozenset()
    history_length: int = 0  # of the request in which one last changed

    def then(self, editor: Editor, body: Json) -> "Lines":
        """A clock moves once it has changed, and any other line once it has changed twice running."""
        texts = tuple(line for _, text in editor.system_texts(body) for line in text.split("\n"))
        history = body.get(editor.history_field)
        length = len(history) if isinstance(history, list) else 1
        if len(texts) != len(self.texts):
            return Lines(texts)
        changed = frozenset(i for i, text in enumerate(texts) if text != self.texts[i])
        if len(changed | self.moving) > MOST_LINES or any(len(texts[i]) > LONGEST_LINE for i in changed):
            return Lines(texts)
        clocks = {i for i in changed if _TIME_OF_DAY.search(texts[i]) and _TIME_OF_DAY.search(self.texts[i])}
        moving = self.moving | clocks | (changed & self.changed)
        return Lines(texts, changed, moving, length if changed else self.history_length)


def moved(body: Json, editor: Editor, numbers: frozenset[int], after: int | None = None) -> Json:
    """The lines go to the end, or else `after` so many items of the history."""
    field, numbering, taken = editor.history_field, count(), []
    later = body[field][after:] if after else []
    result = body | {field: body[field][:after]} if later else body
    kept = {}
    for path, text in editor.system_texts(body):
        lines = [(next(numbering) in numbers, line) for line in text.split("\n")]
        if gone := [line for is_moving, line in lines if is_moving]:
            taken += gone
            kept[path] = "\n".join(line for is_moving, line in lines if not is_moving)
    closing = "\n".join(taken)
    if not closing.strip() or (closed := editor.with_closing_text(result, closing)) is None:
        return body
    for path, text in reversed(kept.items()):  # from the end, so that a removal shifts no path still to come
        closed = _with_text(editor, closed, path, text)
    return closed | {field: [*closed[field], *later]} if later else closed


def _with_text(editor: Editor, body: Json, path: Path, text: str) -> Json:
    changed: Json = editor.updated(body, path, lambda _: text) if text.strip() else without_text(body, path)
    return changed
