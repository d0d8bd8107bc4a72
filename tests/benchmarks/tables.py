"""Benchmarks print Markdown tables. A table in the docs is known by its header, so it can be replaced."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
TABLE = re.compile(r"^(\|.*\|)\n(?:\|.*\|(?:\n|\Z))+", re.MULTILINE)


def print_table(header, rows, labels=1):
    """The first `labels` columns are aligned left, and the figures right."""
    print(f"| {' | '.join(header)} |")
    print("|---" * labels + "|--:" * (len(header) - labels) + "|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def publish(output):
    """Put each printed table in place of the one with its header. Gives the headers that no page has."""
    printed = {table[1]: table[0] for table in TABLE.finditer(output)}
    unplaced = set(printed)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        text = page.read_text(encoding="utf-8")
        if held := printed.keys() & {table[1] for table in TABLE.finditer(text)}:
            page.write_text(TABLE.sub(lambda table: printed.get(table[1], table[0]), text), encoding="utf-8")
            unplaced -= held
    return unplaced
