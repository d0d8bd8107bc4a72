"""Lines and tables from where a page's words stand. A PDF records neither, and nothing for an empty cell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

# In heights of a line.
CELL_GAP = 0.7
TIGHT_CELL_GAP = 0.1
ROW_GAP = 2.5
WRAP_GAP = 1.0
PROSE_CHARS = 25


@dataclass
class Box:
    text: str
    left: float
    right: float
    top: float
    bottom: float
    order: int
    """When it is drawn."""
    stands_apart: bool = False
    """No space is drawn before it, on a page that draws its spaces."""

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def overlap(self, other: "Box") -> float:
        """Sideways. Negative for a gap."""
        return min(self.right, other.right) - max(self.left, other.left)

    def is_level_with(self, other: "Box") -> bool:
        return min(self.bottom, other.bottom) - max(self.top, other.top) >= min(self.height, other.height) / 2

    def widen(self, other: "Box") -> None:
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)


Row = list[Box]


def arrange(words: list[Box]) -> Iterator[str | list[list[str]]]:
    """Each stretch of text, and each table, from the top down."""
    lines: list[str] = []  # kept together, so that a secret which wraps is still masked
    for block in _blocks(_rows(_joined(words))):
        if len(block) == 1:
            lines.append(" | ".join(cell.text for cell in block[0]))
        elif _is_prose_in_columns(block):
            lines += (cell.text for cell in _as_drawn(block))
        else:
            yield "\n".join(lines)
            yield _table(block)
            lines = []
    yield "\n".join(lines)


def _joined(boxes: list[Box]) -> list[Box]:
    """Neighbours that are only a space apart become one box."""
    joined: list[Box] = []
    for box in boxes:
        last = joined[-1] if joined else None
        gap = TIGHT_CELL_GAP if box.stands_apart else CELL_GAP
        if last and last.is_level_with(box) and -last.overlap(box) < gap * min(last.height, box.height):
            last.text += f" {box.text}"
            last.widen(box)
        else:
            joined.append(replace(box))
    return joined


def _rows(boxes: list[Box]) -> list[Row]:
    rows: list[Row] = []
    for box in sorted(boxes, key=lambda box: box.top + box.bottom):
        if rows and min(rows[-1], key=lambda other: other.height).is_level_with(box):
            rows[-1].append(box)
        else:
            rows.append([box])
    return [_joined(sorted(row, key=lambda box: box.left)) for row in rows]


def _blocks(rows: list[Row]) -> list[list[Row]]:
    blocks: list[list[Row]] = []
    for row in rows:
        if blocks and _continues(blocks[-1], row):
            blocks[-1].append(row)
        else:
            blocks.append([row])
    return blocks


def _continues(block: list[Row], row: Row) -> bool:
    widest = max(block, key=len)
    gap = row[0].top - block[-1][0].bottom
    if len(widest) == 1:
        return False
    if len(row) > 1:
        return gap < ROW_GAP * row[0].height
    # A lone cell, such as the second line of a long one, and not a sentence that runs across the columns.
    return gap < WRAP_GAP * row[0].height and sum(cell.overlap(row[0]) > 0 for cell in widest) <= 1


def _as_drawn(block: list[Row]) -> list[Box]:
    return sorted((cell for row in block for cell in row), key=lambda cell: cell.order)


def _is_prose_in_columns(block: list[Row]) -> bool:
    """Long lines, drawn one whole column after another."""
    cells = _as_drawn(block)
    returns_to_top = sum(after.bottom < before.top for before, after in pairwise(cells))
    sideways = sum(after.is_level_with(before) for before, after in pairwise(cells))
    is_long = all(
        median(len(row[side].text) for row in block if len(row) > 1) > PROSE_CHARS for side in (0, -1)
    )
    return is_long and returns_to_top > sideways


def _table(block: list[Row]) -> list[list[str]]:
    columns = _columns(block)
    table = [[""] * len(columns) for _ in block]
    for texts, row in zip(table, block, strict=True):
        for cell in row:
            index = next((i for i, column in enumerate(columns) if column.overlap(cell) > 0), 0)
            texts[index] = f"{texts[index]} {cell.text}".strip()
    # A heading set to the left may not overlap its figures, set to the right.
    for index in reversed(range(len(columns) - 1)):
        (heading, *below), (next_heading, *beside) = ([row[i] for row in table] for i in (index, index + 1))
        if heading and not any(below) and not next_heading and any(beside):
            for texts in table:
                texts[index : index + 2] = [texts[index] + texts[index + 1]]
    return table


def _columns(block: list[Row]) -> list[Box]:
    """The fullest rows come first, so that a cell which spans two columns does not make them one."""
    columns: list[Box] = []
    for row in sorted(block, key=len, reverse=True):
        for cell in row:
            touched = [column for column in columns if column.overlap(cell) > 0]
            if not touched:
                columns.append(replace(cell))
            elif len(touched) == 1:
                touched[0].widen(cell)
    return sorted(columns, key=lambda column: column.left)
