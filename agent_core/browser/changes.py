"""The lines of a page that went and came, with enough of their neighbours to say what they are."""

import difflib
import re
from collections.abc import Sequence
from itertools import takewhile

MAX_DIFF_LINES = 600  # difflib is quadratic
MAX_CONTEXT_LINES = 4
CONTEXT_CHARS = 160
VALUE_CHARS = 20

_Hunk = tuple[int, int, int, int]  # where it starts and ends among the old lines, and among the new


def changed_lines(old: list[str], new: list[str]) -> tuple[int, list[str] | None]:
    """The first line that differs, and the changed lines, or None if there are too many."""
    shortest = min(len(old), len(new))
    first = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - first) if old[-1 - i] != new[-1 - i]), shortest - first)
    hunks = _hunks(old[first : len(old) - tail], new[first : len(new) - tail], first)
    if hunks is None:
        return first, None
    page = "\n".join(["", *new, ""])
    lines: list[str] = []
    shown = 0  # the new lines before this one are dealt with
    for i, i_end, j, j_end in hunks:
        went, came = old[i:i_end], new[j:j_end]
        labelled = _is_labelled(went, came, page)
        start = j if labelled else max(shown, _context_start(new, j, page))
        if not went:
            start = min(start, max(shown, j - 1))  # says where the new lines stand
        if lines and start > shown:
            lines.append("  …")
        lines += [
            *map(_context, new[start:j]),
            *(f"- {line}" for line in went),
            *(f"+ {line}" for line in came),
        ]
        shown = j_end
        # A figure often stands above its label.
        is_free = j_end < len(new) and not any(hunk[2] == j_end for hunk in hunks if hunk[0] > i)
        if went and came and not labelled and _is_figure(came[-1]) and is_free:
            lines.append(_context(new[j_end]))
            shown += 1
    return first, lines


def _hunks(old: Sequence[str], new: Sequence[str], offset: int) -> list[_Hunk] | None:
    if max(len(old), len(new)) <= MAX_DIFF_LINES:
        opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        spans = [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]
    elif len(old) == len(new):  # edits in place, far apart
        spans = [(i, i + 1, i, i + 1) for i in range(len(old)) if old[i] != new[i]]
    else:
        return None
    if len(spans) > MAX_DIFF_LINES:
        return None
    return [(i + offset, i_end + offset, j + offset, j_end + offset) for i, i_end, j, j_end in spans]


def _is_labelled(went: list[str], came: list[str], page: str) -> bool:
    """Whether the change begins with words that stay, and that begin no other line."""
    if not went or not came:
        return False
    pairs = zip(went[0].split(), came[0].split(), strict=False)
    label = " ".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    if name := re.match(r'\[\w+\]( \w+ ".*?")', label):
        return page.count(name[1]) == 1  # a control, unless there are others of its name
    return bool(re.search(r"[^\W\d]{4}", label)) and page.count(f"\n{label} ") == 1


def _context_start(new: list[str], start: int, page: str) -> int:
    """The nearest line before `start` that the page holds only once, which says where the change is."""
    for first in range(start - 1, max(-1, start - 1 - MAX_CONTEXT_LINES), -1):
        if page.count(f"\n{new[first]}\n") == 1:
            return first
    # Nothing near is unique, but the line before is still the label, unless it is just one of a run.
    return start - 1 if start > 1 and new[start - 1] != new[start - 2] else start


def _is_figure(line: str) -> bool:
    return len(line) <= VALUE_CHARS and bool(re.search(r"\d", line)) and not re.search(r"[^\W\d]{4}", line)


def _context(line: str) -> str:
    return f"  {line}" if len(line) <= CONTEXT_CHARS else f"  {line[:CONTEXT_CHARS]}…"
