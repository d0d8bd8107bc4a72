"""`--since` and `--until`, for the commands that take a range of dates."""

import time
from functools import wraps
from typing import Any

import click

from agent_core.analysis.search import period
from agent_core.errors import SetupError
from tui.cli.options import Command, together


def date_options(command: Command) -> Command:
    """Passes `dates`: the same range as search terms, or an empty text."""

    @wraps(command)
    def with_dates(since: str | None, until: str | None, **given: Any) -> Any:
        bounds = {
            name: text.lower() for name, text in (("since", since), ("until", until)) if text is not None
        }
        periods = [period(text, time.time()) for text in bounds.values()]
        if len(periods) == 2 and periods[0][0] >= periods[1][1]:
            raise SetupError(f"--since {since} is later than --until {until}")
        return command(dates=" ".join(f'{name}:"{text}"' for name, text in bounds.items()), **given)

    return together(
        click.option(
            "--since", metavar="WHEN", help="From a day such as 2026-12-01 or today, or 3h or 7d ago."
        ),
        click.option("--until", metavar="WHEN", help="Up to the end of that day, or up to so long ago."),
    )(with_dates)
