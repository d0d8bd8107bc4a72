"""Words and figures as people read them, the same on every screen and in every command."""

import re
from decimal import Decimal

from storage.records import Row, Run, Tokens

# Controls could drive the terminal, direction marks could reorder a line, and surrogates cannot be printed.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
LEAST_SAVING = Decimal("0.0001")


def clean(text: str) -> str:
    """Text from a page, a model or a user, made safe to print."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(clean(text[: width * 4]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def table_size(rows: list[Row]) -> str:
    nulls = sum(text is None for row in rows for text in row.values())
    return plural(len(rows), "row") + f" with {plural(nulls, 'null cell')}" * bool(nulls)


def unverified_note(run: Run) -> str:
    if not (run.unverified and run.answer):
        return ""
    words = one_line(", ".join(run.unverified), 400)
    return f"On no page that the run saw, so either computed or unverified: {words}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def status_and_reason(run: Run, form: str = "{}: {}") -> str:
    """A reason such as "killed by the user" stands alone, since it holds the status."""
    reason = one_line(run.activity if run.approval else run.reason or run.status, 600)
    return reason if reason.split()[:1] == [run.status] else form.format(run.status, reason)


def more_models(run: Run) -> str:
    """To stand after the run's model: how many others took its calls."""
    others = len(run.models) - 1
    return f" +{others}" if others > 0 else ""


def calls_by_model(run: Run) -> str:
    if not more_models(run):
        return run.model
    return ", ".join(f"{model} ({plural(calls, 'call')})" for model, calls in run.models.items())


def dollars(amount: Decimal | None, estimated: bool = False) -> str:
    if amount is None:
        return "unknown"
    places = 2 if amount >= 1 or not amount else 3 if amount >= Decimal("0.1") else 4
    return f"{'~' if estimated else ''}${amount:,.{places}f}"


def repair_words(saving: Decimal | None, repaired: bool) -> str:
    """Empty if there is nothing to say: repair was off, and would have saved nothing that shows."""
    if saving is not None and saving >= LEAST_SAVING:
        return f"{'repair saved' if repaired else '--repair would have saved'} {dollars(saving, True)}"
    if not repaired:
        return ""
    if saving is None:
        return "repair is on, and its saving is unknown"
    return f"repair cost {dollars(-saving, True)} more" if saving <= -LEAST_SAVING else "repair saved nothing"


def count(number: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{1 if number < size * 99.95 else 0}f}{suffix}"
    return f"{number:.0f}"


def cache_share(tokens: Tokens) -> str:
    if not tokens.prompt:
        return "–"
    return "not reported" if tokens.cache_share is None else f"{tokens.cache_share:.0%}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.{1 if seconds < 10 else 0}f}s"
