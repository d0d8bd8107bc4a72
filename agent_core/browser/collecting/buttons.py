"""The names of buttons that bring more of a list."""

import re

_COUNT = r"\d[\d.,]*"
_WHAT = r"(more|older|next|remaining|last|the rest)"
_MORE = re.compile(
    rf"\W*((load|show|view|see|display|fetch) (the )?({_COUNT} )?{_WHAT}\b(?! (info|detail|option|filter))"
    rf"[\w ,.]{{0,30}}|({_COUNT} )?(more|older)( {_COUNT})?( \w+)?|(mehr|weitere)( \w+)? (laden|anzeigen)"
    r"|(voir|afficher|charger) plus( \w+){0,2}|(ver|cargar|mostrar) más( \w+)?)( ?\([^()]*\))?\W*",
    re.IGNORECASE,
)
_NEXT = re.compile(
    r"\W*((next|older)( \w+){0,2}|weiter|nächste( seite)?|suivante?|siguiente)\W*|[>›»]", re.IGNORECASE
)
_END = re.compile(
    r"\b(less|fewer|no more|nothing|end|top|done|loaded|loading|that.s all|collapse|hide"
    r"|weniger|moins|menos)\b",
    re.IGNORECASE,
)


def ends_list(name: str) -> bool:
    """What such a button may say once it has brought everything."""
    return bool(_END.search(name))


def shows_all(name: str) -> bool:
    return bool(re.fullmatch(r"\W*(load|show) all\b[\w ()]{0,30}\W*", name, re.IGNORECASE))


def loads_more(name: str) -> bool:
    return bool(_MORE.fullmatch(name))


def turns_page(name: str) -> bool:
    return bool(_NEXT.fullmatch(name))


def uncounted(name: str) -> str:
    """What "Load 10 more items" and "Load 1 more item" share. "Buy 10 more" keeps its number."""
    if not (loads_more(name) or turns_page(name)):
        return name
    return " ".join(word.removesuffix("s") for word in re.sub(_COUNT, "", name).split())
