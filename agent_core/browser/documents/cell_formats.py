"""A cell's value as its number format shows it. Dates are in ISO order, whatever the reader's country."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|[#0?,]*\.?[#0?][#0?,]*(?:E[+-]0+)?|.', re.IGNORECASE)
_DIGITS = re.compile(r"([#0?,]*?)(?:\.([#0?]*))?(,*)(E[+-]0+)?", re.IGNORECASE)
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def formatted(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}"), number_format)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, date | time):
        return _moment(value, {token.lower() for token in _TOKEN.findall(number_format)})
    return str(value)


def _moment(value: date | time, letters: set[str]) -> str:
    precision = "seconds" if "s" in letters else "minutes"
    if isinstance(value, datetime):
        return value.isoformat(" ", precision) if letters & {"h", "s"} else value.date().isoformat()
    return value.isoformat(precision) if isinstance(value, time) else value.isoformat()


def _number(value: Decimal, number_format: str) -> str:
    sections: list[list[str]] = [[]]  # for a positive value, a negative one, and zero
    for token in _TOKEN.findall(number_format):
        sections.append([]) if token == ";" else sections[-1].append(token)
    index = 1 if value < 0 else 2 if value == 0 else 0
    tokens, sign = (sections[index], "") if index < len(sections) else (sections[0], "-" * (value < 0))
    if sum(map(_is_number, tokens)) > 1 or re.search(r"\[[<>=]", number_format):  # a fraction, or a condition
        return f"{value:f} (in the format {number_format})"
    size = abs(value) * 100 ** tokens.count("%")
    return sign + "".join(_digits(size, token) if _is_number(token) else _literal(token) for token in tokens)


def _is_number(token: str) -> bool:
    return token.lower() in ("general", "@") or (token[0] in "#0?,." and token not in ",.")


def _digits(size: Decimal, pattern: str) -> str:
    parts = _DIGITS.fullmatch(pattern)
    if parts is None:
        return f"{size:f}"
    whole, decimals, thousands, exponent = parts.groups("")
    if exponent:
        return f"{float(size):.{len(decimals)}E}"
    rounded = (size / 1000 ** len(thousands)).quantize(Decimal(10) ** -len(decimals), context=_ROUNDING)
    if not rounded and "0" not in pattern and "?" in pattern:  # the padding after an accountant's dash
        return ""
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    return before.zfill(whole.count("0")) + f".{after}" * bool(after)


def _literal(token: str) -> str:
    if token.startswith("["):  # a currency, as in [$€-407], or else a colour
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return "" if token[0] in "_*" else token.strip('"').removeprefix("\\")
