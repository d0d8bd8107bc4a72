"""Finding the codes and figures of an answer that stood in nothing that the run was shown."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import accumulate, islice
from typing import Any

MOST_REPORTED = 20
SHORTEST_CODE = 4  # Q3 and h2 are words

_REF = re.compile(r"\[(?:f\d+)*e\d+\]")
_NUMBERING = re.compile(
    r"^[ \t#>*|(-]*(?:(?:step|item|no\.?) )?\d{1,3}(?:[.):](?=\** +\S)| *\|(?= *\S)|(?= [-–—] ))|#\d{1,3}\b",
    re.IGNORECASE | re.MULTILINE,
)
_ISO_MONTH = re.compile(r"(?<=\b\d{4})-(?:0\d|1[0-2])-(?=\d\d\b)")  # the page may have named it
_WORD = re.compile(
    r"[$€£¥]?(?:\d{1,3}(?:[ ']\d{3})+(?!\d)|[A-Za-z\d]+)(?:(?:[-_.]|(?<=\d),(?=\d))[A-Za-z\d]+)*%?"
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_SPACED_NUMBER = re.compile(r"(?<![\d.,])\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?(?!\d)")
_CODE = re.compile(r"[A-Za-z]\d|[A-Z][-_]\d")
_FIGURE_PREFIX = re.compile(r"^(?:v|x|usd|eur|gbp|chf|rs\.?)(?=[\d.,]+$)", re.IGNORECASE)


def unverified(answer: str, sources: Iterable[str]) -> tuple[str, ...]:
    """As the answer writes them, in its order."""
    seen = _Seen(sources)
    text = _ISO_MONTH.sub("--", _NUMBERING.sub(" ", _plain("\n".join(_values(answer)))))
    words = dict.fromkeys(word for word in _WORD.findall(text) if _NUMBER.search(word))
    return tuple(islice((word for word in words if not seen.holds(word)), MOST_REPORTED))


class _Seen:
    def __init__(self, sources: Iterable[str]) -> None:
        self._text = text = _REF.sub(" ", _plain("\n".join(sources))).casefold()
        self._words = set(_WORD.findall(text))
        self._numbers: set[Decimal | str] = set()
        for number in {*_NUMBER.findall(text), *_SPACED_NUMBER.findall(text)}:
            for piece in [number] if _readings(number) else number.split(","):
                # Version 3.11.2 vouches for 3.11.
                versions = accumulate(piece.split("."), "{}.{}".format) if piece.count(".") > 1 else ()
                self._numbers.update(*(_readings(form) or {form} for form in (piece, *versions)))
                self._numbers.update(piece.split(".") if piece.count(".") > 1 else ())

    def holds(self, word: str) -> bool:
        if word.casefold() in self._words:
            return True
        word = _FIGURE_PREFIX.sub("", word)
        if _CODE.search(word):
            return self._holds_code(word)
        if _SPACED_NUMBER.search(word) and self._holds_number(re.sub(r"[^\d.,]", "", word)):
            return True
        # A lone digit is nearly always a count, unless it is a price or a share.
        is_amount = not word[0].isalnum() or word.endswith("%")
        numbers = [number for number in _NUMBER.findall(word) if is_amount or len(number.lstrip("0")) > 1]
        return all(map(self._holds_number, numbers))

    def _holds_code(self, code: str) -> bool:
        """Whatever its case, and however it is grouped."""
        characters = [character for character in code.casefold() if character.isalnum()]
        pattern = rf"(?<![a-z\d]){'[-_ .]?'.join(characters)}(?![a-z\d])"
        return len(characters) < SHORTEST_CODE or bool(re.search(pattern, self._text))

    def _holds_number(self, number: str) -> bool:
        if readings := _readings(number):
            return not readings.isdisjoint(self._numbers)
        return all(map(self._holds_number, number.split(","))) if "," in number else number in self._numbers


def _readings(number: str) -> set[Decimal | str]:
    """Its value with a decimal point and with a decimal comma, where it can be read so."""
    number = re.sub("[ ']", "", number)
    return {
        Decimal(number.replace(group, "").replace(point, "."))
        for group, point in (",.", ".,")
        if re.fullmatch(rf"(?:\d+|\d{{1,3}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{point}]\d+)?", number)
    }


def _plain(text: str) -> str:
    return re.sub("[\u2010\u2011]", "-", unicodedata.normalize("NFKC", text))


def _values(answer: str) -> Iterator[str]:
    """Of a JSON answer only the values count: its keys are the model's or the schema's own."""

    def leaves(value: Any) -> Iterator[str]:
        if isinstance(value, dict | list):
            for child in value.values() if isinstance(value, dict) else value:
                yield from leaves(child)
        else:
            yield str(value)

    try:
        return iter(list(leaves(json.loads(answer, parse_float=str, parse_int=str))))
    except (ValueError, RecursionError):
        return iter([answer])
