"""A run's table: one row for each link that was collected."""

from collections.abc import Callable, Iterable, Mapping

from storage.records import Row


class RunTable:
    def __init__(
        self,
        rows: Iterable[Row] = (),
        on_change: Callable[[list[Row]], None] = lambda rows: None,
        on_progress: Callable[[str], None] = lambda words: None,
    ) -> None:
        self.rows = list(rows)
        self.on_progress = on_progress
        self._on_change = on_change

    @property
    def fields(self) -> list[str]:
        return list(self.rows[0])[1:] if self.rows else []

    @property
    def numbers(self) -> dict[str | None, int]:
        """Each row's number, counted from 1, by its address."""
        return {row["url"]: number for number, row in enumerate(self.rows, 1)}

    def update(self, fields: Iterable[str], cells_by_url: Mapping[str, Row]) -> None:
        """A link that has a row keeps it, with these cells in place of its own. Each row has every field."""
        blank: Row = dict.fromkeys(["url", *self.fields, *fields])
        by_url = {row["url"]: row for row in self.rows}
        for url, cells in cells_by_url.items():
            by_url[url] = by_url.get(url, {"url": url}) | cells
        self.rows = [blank | row for row in by_url.values()]
        self._on_change(self.rows)
