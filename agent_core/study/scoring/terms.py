"""Text as a row of terms, in which `£1,051.70` and `1051.7`, or `IN STOCK` and `in_stock`, are the same."""

import html
import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

Terms = tuple[str, ...]

NO_HOST = "@"
_NEGATIONS = ("not", "no", "non")
_CURRENCIES = "usd|eur|gbp|jpy|chf|cad|aud|cny|inr|sek|nok|dkk|pln|brl"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_URL_PART = r"""[^\s"'<>|,;()\[\]`*\\]"""
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces are matched a character at a time
_LETTER = rf"[^\W_{_UNSPACED}]"
_TERM = re.compile(
    rf"""
      (?:https?://|(?=www\.))(?:www\.)?(?P<host>(?:(?![/?\#]){_URL_PART})+)(?P<path>{_URL_PART}*)
    | (?<![\w<)/])\.{{0,2}}(?P<relative>/\w{_URL_PART}*)
    | (?P<iso>\d{{4}}[-/]\d\d[-/]\d\d)(?:t(?=\d)|(?!\d))
    | (?P<first>[0-3]?\d)(?P<mark>[/.-])(?P<second>[0-3]?\d)(?P=mark)(?P<last>\d{{4}})(?![.]?\d)
    | (?P<day>\d\d?)(?:st|nd|rd|th)?[ -](?P<month>{_MONTH})[.,]?[ -](?P<year>\d{{4}})\b
    | (?P<us_month>{_MONTH})\.?[ ](?P<us_day>\d\d?)(?:st|nd|rd|th)?,?[ ](?P<us_year>\d{{4}})\b
    | (?P<minus>(?<![\w.%)-])[-−][$£€¥]?)?(?:(?:{_CURRENCIES})[ ]?)?(?:
          (?<![\d.])(?P<dotted>\d+(?:\.\d+){{2,}})(?!,?\d)
        | (?P<number>
              (?<!,)[1-9]\d{{0,2}}(?:[,'’]\d{{3}})+(?:\.\d+)?(?!,?\d)
            | (?<!,)(?P<comma>[1-9]\d{{0,2}}(?:\.\d{{3}})+,\d+ | \d+,\d+)(?![.,]?\d)
            | \d+\.\d+ | (?<![\w.])\.\d+ | \d+(?=[a-z]{{0,3}}(?!{_LETTER}))
          )
      )(?:[ ]?(?:{_CURRENCIES})\b)?
    | (?P<word>{_LETTER}+(?:\+\+?|\#)?|[{_UNSPACED}]|[\u2600-\u27bf\u2b50\U0001f300-\U0001faff]+)
    """,
    re.VERBOSE,
)
_SPACED_DIGITS = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")


@lru_cache(maxsize=50_000)
def terms(text: str) -> Terms:
    plain = unicodedata.normalize("NFKC", _SPACED_DIGITS.sub("", html.unescape(text))).casefold()
    found: list[str] = []
    for match in _TERM.finditer(plain):
        if match["word"] or match["dotted"]:
            found.append(match["word"] or match["dotted"])
        elif match["number"]:
            found.append(_number(match))
        elif match["host"]:
            found += filter(None, (NO_HOST + match["host"].rstrip(".:"), _path(match["path"])))
        elif match["relative"]:
            found += NO_HOST, _path(match["relative"])
        else:
            found.append(_date(match))
    return tuple(found)


def spellings(value: str) -> tuple[Terms, ...]:
    """The rows of terms that give a value. A path stands for its URL, and the other way round."""
    own = terms(value)
    if len(own) == 2 and own[0].startswith(NO_HOST):
        return (own[1:],) if own[0] == NO_HOST else (own, (NO_HOST, own[1]))
    if date := re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)", " ".join(own)):
        return own, (date.expand(r"\3/\2/\1"),), (date.expand(r"\2/\3/\1"),)
    return (own,) if own else ()


def holds(text: Terms, wanted: Terms) -> bool:
    """`Not in stock` does not hold `in stock`."""
    start = 0
    while wanted[0] in text[start:]:
        start = text.index(wanted[0], start)
        is_negated = start and text[start - 1] in _NEGATIONS and wanted[0].isalpha()
        if text[start : start + len(wanted)] == wanted and not is_negated:
            return True
        start += 1
    return False


def is_number(text: str) -> bool:
    found = terms(text)
    return len(found) == 1 and re.fullmatch(r"-?\d[\d./-]*", found[0]) is not None


def _number(match: re.Match[str]) -> str:
    digits = match["comma"].replace(".", "").replace(",", ".") if match["comma"] else match["number"]
    whole, _, fraction = re.sub("[,'’]", "", digits).partition(".")
    plain = f"{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")
    return f"-{plain}" if match["minus"] else plain


def _path(path: str) -> str:
    return unquote(path.partition("#")[0]).casefold().rstrip("/.:!?")


def _date(match: re.Match[str]) -> str:
    if match["iso"]:
        return match["iso"].replace("/", "-")
    if match["first"]:
        return f"{int(match['first']):02}/{int(match['second']):02}/{match['last']}"
    month = _MONTHS.index((match["month"] or match["us_month"])[:3]) + 1
    return f"{match['year'] or match['us_year']}-{month:02}-{int(match['day'] or match['us_day']):02}"
