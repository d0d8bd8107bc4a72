"""What the model is told of the table."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from itertools import groupby
from urllib.parse import urlsplit

from agent_core.browser.actions.collecting.collector import Collected
from agent_core.browser.collecting.amounts import amounts_in, is_amount
from agent_core.browser.collecting.step import Anchor
from agent_core.browser.collecting.table import RunTable
from agent_core.browser.reading import defuse
from storage.records import Row

WHOLE_ROWS, WHOLE_CHARS = 50, 12_000  # a table beyond either is shown as a sample
SAMPLE_ROWS, SAMPLE_CHARS = 8, 3000
PAGE_ROWS, PAGE_CHARS = 200, 20_000
MOST_LISTED = 20
FEW_VALUES = 6
FEW_URLS = 5


def rows_text(table: RunTable, numbers: list[int], most_rows: int, most_chars: int) -> tuple[str, int]:
    """As many of these rows as fit, and how many that is. One always does."""
    rows = [table.rows[number - 1] for number in numbers[:most_rows]]
    sites = {"{0.scheme}://{0.netloc}".format(urlsplit(row["url"] or "")) for row in rows}
    site = sites.pop() if len(sites) == 1 else ""
    lines = [" | ".join(["row", "url", *table.fields])]
    size = 0
    for number, row in zip(numbers, rows, strict=False):
        cells = [(row["url"] or "").removeprefix(site), *(_cell(row[name]) for name in table.fields)]
        line = " | ".join([str(number), *cells])
        if size and size + len(line) > most_chars:
            break
        lines.append(line)
        size += len(line)
    return _wrapped(lines, "table"), len(lines) - 1


def page_of_table(table: RunTable, first: int) -> str:
    text, shown = rows_text(table, list(range(first, len(table.rows) + 1)), PAGE_ROWS, PAGE_CHARS)
    last = first + shown - 1
    more = f" The next are from_row={last + 1}." if last < len(table.rows) else ""
    return f"Rows {first} to {last} of {len(table.rows)}.{more}\n{text}"


def describe(result: Collected, table: RunTable, numbers: dict[str, int]) -> list[str]:
    """`numbers` has the row of each link."""
    text, shown = rows_text(table, list(numbers.values()), WHOLE_ROWS, WHOLE_CHARS)
    lead = f"Read {len(result.cells):,} of {len(numbers):,} pages. The table has {len(table.rows):,} rows."
    if not result.failures and all(cell.text for cells in result.cells.values() for cell in cells.values()):
        lead += " Every cell of these pages is filled."
    if is_sample := shown < len(numbers):
        text, shown = rows_text(table, list(numbers.values()), SAMPLE_ROWS, SAMPLE_CHARS)
        following = list(numbers.values())[shown]
        lead += f" Here are {shown}; for more, call collect with links=[] and from_row={following}."
    facts = [fact for name in table.fields if (fact := _summary(name, table))]
    summary = [_wrapped(facts, "totals of the whole table")] if facts else []
    return [lead, text, *summary, *_choices(result), *_gaps(result, numbers, table if is_sample else None)]


def _gaps(result: Collected, numbers: dict[str, int], unseen: RunTable | None) -> Iterable[str]:
    """With `unseen`, a table of which only a sample is shown, a few rows come with their addresses."""
    by_reason: dict[str, list[int]] = {}
    for url, number in numbers.items():
        if url in result.failures:
            by_reason.setdefault(f"Failed, {result.failures[url]}", []).append(number)
        if url in result.redirects:
            by_reason.setdefault("Read after a redirect to another address", []).append(number)
        for name, cell in result.cells.get(url, {}).items():
            if cell.why_null and result.fields[name]:
                by_reason.setdefault(f"{name} is null, as it is {cell.why_null}", []).append(number)
    for reason, rows in list(by_reason.items())[: 2 * MOST_LISTED]:
        urls = [unseen.rows[row - 1]["url"] for row in rows] if unseen and len(rows) <= FEW_URLS else []
        yield defuse(f"{reason}: {_row_numbers(rows)}{f' {json.dumps(urls)}' * bool(urls)}.")
    if len(by_reason) > 2 * MOST_LISTED:
        yield f"In all, {len(result.failures):,} links failed."
    if {cell.why_null for cells in result.cells.values() for cell in cells.values()} - {None, "empty"}:
        yield "To correct rows, read one's page, then collect those links, that one first, with its values."


def _choices(result: Collected) -> Iterable[str]:
    if len(result.urls) == 1:
        return
    for name, learnt in result.learnt.items():
        places = " and ".join(map(_where, learnt.anchors))
        if not learnt.anchors:
            yield (
                f"{name} is null in the other rows: on the example's page, no label or markup tells its "
                "value from others. Try more of its line as the value, or another page as the example."
            )
        elif len(learnt.anchors) > 1:
            if all(cells[name].why_null != "ambiguous" for cells in result.cells.values()):
                continue
            yield (
                f"The example's {name} stands {places}, so it is null where those differ. To choose, name "
                "the field after its label."
            )
        elif learnt.had_choice and (learnt.anchors[0].label or learnt.anchors[0].text):
            yield f"{name} was read {places}."


def _where(anchor: Anchor) -> str:
    words = " / ".join(filter(None, (anchor.section.strip("*"), anchor.label, anchor.column, anchor.text)))
    words = re.sub(r"\{(text|number)\}", "VALUE", words).replace("*", "…")
    return defuse(f"at {json.dumps(words[:80] or anchor.path.rpartition(' > ')[2], ensure_ascii=False)}")


def _summary(name: str, table: RunTable) -> str | None:
    filled = [(number, text) for number, row in enumerate(table.rows, 1) if (text := row[name]) is not None]
    if len(table.rows) < 2 or not filled:
        return None
    count = f"{name}: {len(filled):,} values"
    amounts = amounts_in(dict(filled))
    if amounts is None:
        return f"{count}, with no total, since a point in them may mark thousands or decimals"
    units = Counter(unit for unit, _ in amounts.values())
    if len(units) == 1 and len(amounts) > len(filled) / 2:
        value = {number: amount for number, (_, amount) in amounts.items()}
        others = _row_numbers([number for number, _ in filled if number not in amounts])
        left_out = f" (without {others}: no number)" if len(amounts) < len(filled) else ""
        ends = (_extreme(word, pick(value.values()), value, table, name) for word, pick in _EXTREMES)
        return f"{count}, total {sum(value.values())}{left_out}, {', '.join(ends)}"
    counts = Counter(text for _, text in filled)
    if len(counts) <= FEW_VALUES and len(counts) < len(filled):
        return f"{count}: {', '.join(f'{n:,} × {text[:60]}' for text, n in counts.most_common())}"
    return f"{count}, {len(counts):,} different" if len(table.rows) > WHOLE_ROWS else None


_EXTREMES = (("least", min), ("most", max))


def _extreme(word: str, amount: Decimal, by_row: dict[int, Decimal], table: RunTable, name: str) -> str:
    numbers = [number for number in by_row if by_row[number] == amount]
    row: Row = table.rows[numbers[0] - 1]
    title = next(
        (text for key in table.fields if key != name and (text := row[key]) and not is_amount(text)), ""
    )
    which = f"row {numbers[0]}{f': {title[:80]}' if title else ''}"
    return f"{word} {row[name]} ({which}{f', and {len(numbers) - 1:,} more' * (len(numbers) > 1)})"


def _row_numbers(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    listed = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs[:MOST_LISTED]]
    more = sum(map(len, runs[MOST_LISTED:]))
    return f"row{'s' * (len(numbers) > 1)} {', '.join(listed)}{f' and {more:,} more' * bool(more)}"


def _cell(text: str | None) -> str:
    if text is None:
        return "null"
    return json.dumps(text, ensure_ascii=False) if "|" in text or text == "null" else text


def _wrapped(lines: list[str], showing: str) -> str:
    """As page text, which the model knows not to trust."""
    return "\n".join([f'<page showing="{showing}">', *map(defuse, lines), "</page>"])
