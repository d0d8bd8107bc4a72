"""The values that a replay is given: by `--set`, by the rows of a CSV file, or by the routine's defaults."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from agent_core.config.files import near_match
from agent_core.config.spreadsheets import BadLine, Row, check_width, filled_rows, reading
from agent_core.errors import SetupError
from agent_core.routines.placeholders import changed, filled, names_in, placeholder
from agent_core.routines.routine import Routine, Step

START_URL = "url"  # a parameter of every routine
MAX_ROWS = 1000
MAX_VALUE_CHARS = 100_000
Values = dict[str, str]
_UNIT = re.compile(r"[$€£¥%]|[(\[][^\d()\[\]]{1,12}[)\]]")
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)


def parameter_names(routine: Routine) -> list[str]:
    texts = [routine.task, routine.url or "", *routine.parameters.values()]
    names = [*routine.parameters, *(name for text in texts for name in names_in(text))]
    names += [*(name for step in routine.step for name in _names_of(step)), START_URL]
    return [name for name in dict.fromkeys(names) if name not in routine.secret_names]


def fixed_addresses(routine: Routine) -> dict[int, list[str]]:
    """The steps that open an address with no parameter in it, each with the parameters used before it."""
    fixed, used = {}, list[str]()
    for number, step in enumerate(routine.step, 1):
        if not step.corrects and any(not names_in(address) for address in step.addresses):
            fixed[number] = list(dict.fromkeys(used))
        used += [name for name in _names_of(step) if name not in routine.secret_names]
    return fixed


def _names_of(step: Step) -> list[str]:
    names: list[str] = []

    def note(text: str, _: bool) -> str:
        names.extend(names_in(text))
        return text

    changed(step.to_json(), note)
    return names


def parse_settings(settings: Iterable[str]) -> Values:
    values = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not (equals and (name := name.strip())):
            raise SetupError("--set takes NAME=VALUE, such as --set city=Oslo")
        if name in values:
            raise SetupError(f"--set {name} is given twice; to replay with each value, list them in a --csv")
        values[name] = value
    return values


def complete(routine: Routine, given: Mapping[str, str], known: list[str]) -> Values:
    """A value for each of the `known` parameters, but the start URL only if it was given."""
    for name, value in given.items():
        if not isinstance(value, str):
            raise SetupError(f"the value of {name} must be text, not {type(value).__name__}")
        if name in routine.secret_names:
            raise SetupError(f"{name} is a secret, and parameters are recorded: export it in the environment")
        if name not in known:
            raise SetupError(f"the routine has no parameter {name!r}{_choices(name, known)}")
        if len(value) > MAX_VALUE_CHARS:
            raise SetupError(f"{name} is longer than the limit of {MAX_VALUE_CHARS:,} characters")
        if secret := next((each for each in routine.secret_names if placeholder(each) in value), None):
            raise SetupError(f"{name} holds {placeholder(secret)}: only a step can ask for a secret")
    defaults = {name: text for name, text in routine.parameters.items() if name not in given}
    values = {name: filled(text, {}) for name, text in defaults.items() if not names_in(text)} | dict(given)
    # A default may be made of other parameters.
    made = {name: text for name, text in defaults.items() if name not in values}
    for name in [name for text in made.values() for name in names_in(text)] + known:
        is_unset = name not in values and name not in routine.secret_names and name != START_URL
        if is_unset and (name not in made or name in names_in("".join(made.values()))):
            raise SetupError(f"the parameter {name} has no value: give it with --set {name}=VALUE")
    return values | {name: filled(text, values) for name, text in made.items()}


def read_rows(path: Path, known: list[str]) -> list[Values]:
    """One replay's values for each row under the header. A title above the header is skipped."""
    names = {_plain(name): name for name in known} | {name: name for name in known}

    def names_of(row: Row) -> list[str | None]:
        return [names.get(cell) or names.get(_plain(cell)) for cell in row.cells]

    with reading(path) as text:
        headers = [
            (sum(map(bool, names_of(row))), len(row.cells), -row.line, delimiter == ",", delimiter)
            for delimiter in ",;\t"
            for row in filled_rows(text, delimiter)[:10]
        ]
        count, _, line, _, delimiter = max(
            headers, key=lambda fit: (fit[0], fit[2], fit[3]), default=(0,) * 5
        )
        if not count:
            raise SetupError(f"{path} needs a header that names the routine's parameters: {', '.join(known)}")
        header, *rows = [row for row in filled_rows(text, str(delimiter), strict=True) if row.line >= -line]
        columns = names_of(header)
        _check_header(header, columns, known)
        rows = [row for row in rows if row.cells not in (header.cells, ["```"])]
        _check_ends(rows)
        values = [_row_values(row, header, columns) for row in rows]
    if not 1 <= len(values) <= MAX_ROWS:
        raise SetupError(f"{path} holds {len(values):,} rows of values; it must hold 1 to {MAX_ROWS:,}")
    return values


def _check_header(header: Row, columns: list[str | None], known: list[str]) -> None:
    """A misspelt column must not leave its parameter at the recorded value."""
    for cell, name in zip(header.cells, columns, strict=True):
        if name and columns.count(name) > 1:
            raise BadLine(header.line, f"two columns are named {name}")
        if cell and not name and not cell.startswith("#"):
            raise BadLine(
                header.line,
                f"the column {cell!r:.60} is no parameter{_choices(cell, known)}; "
                "to keep it as a note, put # before its name",
            )


def _check_ends(rows: list[Row]) -> None:
    """Each row acts on a site, so a sheet's units or totals must not pass for one."""
    if len(rows) < 2:
        return
    if all(_UNIT.fullmatch(cell) for cell in rows[0].cells if cell):
        raise BadLine(
            rows[0].line, "this looks like a row of units: remove it, or move it down if it is none"
        )
    if any(map(_TOTAL.fullmatch, rows[-1].cells)):
        raise BadLine(
            rows[-1].line, "this looks like a row of totals: remove it, or move it up if it is none"
        )


def _row_values(row: Row, header: Row, columns: list[str | None]) -> Values:
    check_width(header, row)
    values = {name: row.cell(n) for n, name in enumerate(columns) if name}
    if row.follows_gap and len(row.cells) == 1 < len(values):
        raise BadLine(row.line, "this could be a note or a row: remove it, or the empty line above it")
    if not any(values.values()):
        raise BadLine(row.line, "this row has no value for any parameter")
    return values


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _choices(name: str, known: list[str]) -> str:
    return near_match(name, known) or f" (it has {', '.join(known)})"
