"""What a value looks like, which is all that tells it from other text where it has no label."""

import re

from agent_core.browser.collecting.patterns import NUMBER, is_labelled_line

WORDS = "words"
NO_LABEL = "no label"

_MONTH = r"(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_NOTICE = (
    r"\b((in|out of) stock|sold out|(un|not (currently |yet )?|no longer )available|discontinued|coming soon"
    r"|(sign|log) ?in|call (us|for)|contact us|on request|(has been|was) (removed|deleted)|not found)\b"
    r"|^(no|there (is|are) no) [\w ]{1,30}(yet|available|found|given|provided)\b"
)
_KINDS = {
    "email": r"^\S+@\S+\.\w+$",
    "address": r"^(https?://|www\.)\S+$",
    "date": rf"^(\w+, )?(\d{{1,2}}\w{{0,2}} {_MONTH},? \d{{4}}|{_MONTH} (\d{{1,2}}\w{{0,2}},? )?\d{{4}})$",
    "notice": _NOTICE,
}


def shape_of(text: str) -> str:
    """`£#` for a price, or a kind such as `date`, `sentence` or `words`."""
    if is_labelled_line(text):
        return "labelled"
    words = text.split()
    for kind, pattern in _KINDS.items() if len(words) <= 15 else ():
        if re.search(pattern, text, re.IGNORECASE):
            return kind
    shape = re.sub(rf"{NUMBER}( \d{{3}}(?!\d)([.,]\d+)?)*", "#", text)
    if shape != text and len(shape.split()) <= 2:
        return shape
    is_title = sum(word[0].isupper() for word in words) >= len(words) / 2
    if len(words) > 12 or (not is_title and len(words) > (2 if text.endswith((".", "!", "?")) else 5)):
        return "sentence"
    return "# words" if shape.startswith("#") else WORDS


def is_like_label(text: str) -> bool:
    return text[:1].isupper() and bool(re.fullmatch(r"[^\W\d_]{2,}( [^\W\d_]+){0,2}", text))


def has_shape(text: str, shape: str) -> bool:
    if count := re.fullmatch(r"up to (\d+) words", shape):
        return len(text.split()) <= int(count[1])
    return not is_like_label(text) if shape == NO_LABEL else shape_of(text) == shape
