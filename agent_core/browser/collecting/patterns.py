"""Values that are part of a line. In `In stock ({number} available)`, # is any number and * any text."""

import re
from collections.abc import Iterable
from functools import lru_cache

NUMBER = r"[-−]?\d+(?:[.,]\d+)*"
SEPARATORS = "|·•;"
MAX_WILDCARDS = 3
MAX_LINE = 2000  # wildcards make matching a longer line slow

_WHOLE_NUMBER = rf"(?<![\d.,]){NUMBER}(?![.,]?\d)"
_HOLE = re.compile(r"\{(number|text)\}")
_TOKEN = re.compile(r"\{number\}|\{text\}|[^\W\d_]+|\s+|.", re.DOTALL)
_DASH = r" [-–—] |, "
_ANOTHER_LABEL = re.compile(rf"(?:[{SEPARATORS},]|\.\s)\s*[^\W\d][\w ]{{0,30}}: ")
_SCALE = re.compile(
    rf"(?: ?[^\W\d]+)? ?\(?(?:/|\b(?:out of|of|per|von|sur|de|su|van)\b) ?{NUMBER}", re.IGNORECASE
)
_UNIT = re.compile(
    r" ?([^\W\d]{1,3}|[€£¥%]|(second|minute|hour|day|week|month|year|gram|pound|ounce|mile|acre|inche?)s?)$"
)


def checked(pattern: str) -> str:
    if len(_HOLE.findall(pattern)) != 1:
        raise ValueError("it needs one {text} or {number}, where the value stands")
    if pattern.count("*") > MAX_WILDCARDS:
        raise ValueError(f"it may hold * at most {MAX_WILDCARDS} times")
    return pattern


def words_in(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _HOLE.sub(" ", text))
    return {word.removesuffix("s") for word in re.findall(r"[^\W\d_]{2,}", spaced.casefold())}


def is_number(text: str) -> bool:
    return bool(re.fullmatch(NUMBER, text))


def is_labelled_line(text: str) -> bool:
    return bool(re.match(r"[^:.\n]{1,40}[:：]\s*[^\s\d/]|[^:.\n]{0,39}[^\d:][:：]\s*\d", text))


def has_colon(text: str) -> bool:
    """One that may end a label, unlike those of 10:30 and https://."""
    return bool(re.search(r"[:：](\s|$)|[^\W\d_][:：](?![/:])", text))


def unit_in(after: str) -> str:
    """The start of what follows a number, if it is a scale or a unit, such as ` out of 5` or ` kg`."""
    found = _SCALE.match(after) or _UNIT.match(after)
    return found[0] if found else ""


def is_scale(text: str) -> bool:
    return bool(_SCALE.fullmatch(text))


def currency_before(before: str) -> str | None:
    found = re.search(r"([A-Z]{0,2}[$€£¥₹]|\b(USD|EUR|GBP|CHF))\s?$", before[-6:])
    return found and found[1]


def span_in(pattern: str, line: str) -> tuple[int, int] | None:
    """Where the value stands, if the line fits the pattern in one way only."""
    if len(line) > MAX_LINE:
        return None
    fewest = _compiled(pattern, "?", "").fullmatch(line)
    most = fewest and _compiled(pattern, "", "?").fullmatch(line)
    if not (fewest and most) or fewest.span(1) != most.span(1) or _ANOTHER_LABEL.search(most[1]):
        return None
    return most.span(1)


def says(pattern: str, text: str) -> bool:
    """For a pattern with no value in it."""
    return len(text) <= MAX_LINE and bool(_compiled(pattern, "", "").fullmatch(text))


@lru_cache(maxsize=1000)
def _compiled(pattern: str, lazy_value: str, lazy_rest: str) -> re.Pattern[str]:
    meanings = {
        "{number}": f"({_WHOLE_NUMBER})",
        "{text}": rf"\s*(\S(?:.*{lazy_value}\S)?{lazy_value})\s*",
        "#": f"(?:#|{NUMBER})",
        "*": f".*{lazy_rest}",
    }
    parts, is_counted = [], False
    for token in _TOKEN.findall(re.sub(r"\*(\s*\*)+", "*", pattern)):
        if token.isspace():
            parts.append(" ")
            continue
        if token == "*" and parts[-1:] == [meanings["{number}"]]:
            parts.append(rf"(?=$| \(|(?:{_DASH})\D)")  # or the 1 of "1 200" or "1.2k" would pass for it
        # One review, and two reviews.
        plural = is_counted and token.isalpha() and len(token) > 2
        parts.append(f"{token.removesuffix('s')}s?" if plural else meanings.get(token, re.escape(token)))
        is_counted = token in ("{number}", "#")
    return re.compile("".join(parts), re.IGNORECASE)


def generalised(text: str, varying: Iterable[str]) -> str:
    """With wildcards for numbers, and for what is known to differ from page to page."""
    for value in sorted(varying, key=len, reverse=True):
        if not is_number(value):
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)(?!:)", "*", text)
    return re.sub(rf"(?<![\w.,]){NUMBER}", "#", text)


def learn(
    before: str, value: str, after: str, varying: list[str], unit: str = ""
) -> list[tuple[str | None, str]]:
    """Separators and patterns that fit `before + value + unit + after`, the most general first."""
    hole = "{number}" if is_number(value) and not before.rstrip().endswith((":", "：")) else "{text}"
    hole += unit  # kept to the letter
    is_label = before.rstrip().endswith((":", "："))
    found: list[tuple[str | None, str]] = []
    opening, closing = re.search(r"\(([^()]*)$", before), re.match(r"[^()]*\)", after)
    if opening and closing and words_in(opening[1] + unit + closing[0]):
        found.append((None, f"*({generalised(opening[1], varying)}{hole}{generalised(closing[0], varying)}*"))
    for separator in SEPARATORS:
        left, right = before.rpartition(separator)[2].lstrip(), after.partition(separator)[0].rstrip()
        if separator in before + after and separator not in value and words_in(left + unit + right):
            found += [(separator, one) for one in _plain(left, hole, right, varying, is_label)]
    if not is_label:  # the other parts of such a line are other values
        before = re.sub(rf"[^{SEPARATORS}]+(?=[{SEPARATORS}])", "*", before)
    after = re.sub(rf"(?<=[{SEPARATORS}])[^{SEPARATORS}]+", "*", after)
    found += [(None, one) for one in _plain(before, hole, after, varying, is_label)]
    if is_number(value) and words_in(before) and re.match(rf" \(|{_DASH}", after):
        rest = f"{unit}{after[: 1 + (after[0] == ' ')]}*" if unit else "*"
        found.insert(0, (None, f"{before if is_label else generalised(before, varying)}{{number}}{rest}"))
    return [(split, one) for split, one in dict.fromkeys(found) if one.count("*") <= MAX_WILDCARDS]


def _plain(before: str, hole: str, after: str, varying: list[str], is_label: bool) -> list[str]:
    general = generalised(before, varying)
    if is_label:  # the 2 in "Address 2:" tells it from "Address 1:"
        head, comma, label = before.rpartition(", ")
        general = generalised(head, varying) + comma + label
    return [general + hole + generalised(after, varying), before + hole + after]


def loosened(pattern: str) -> str:
    """With only the words next to the value, for a line whose other words prove to differ on every page."""
    before, hole, after = _HOLE.split(pattern)
    if dash := re.search(rf".*({_DASH})(.*)", before):
        before = f"*{dash[1]}{dash[2]}"
    elif len(words := before.split(" ")) > 3 and not before.rstrip().endswith(":"):
        before = f"{words[0]} * {' '.join(words[-2:])}"
    unit = unit_in(after)
    if near := re.match(rf"(?:{_DASH})(?:[\w ]{{1,30}}:)?| \(|\W*\w+ ", after[len(unit) :]):
        after = unit + near[0] + "*"
    loose = f"{before}{{{hole}}}{after}"
    return loose if loose.count("*") <= MAX_WILDCARDS else pattern
