"""`cachewatch study`."""

from pathlib import Path
from typing import Any

import click

from tui.cli import options


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--plan", "plan_only", is_flag=True, help="Check the file, show the plan and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before spending.")
@click.option("--fresh", is_flag=True, help="Start a new study, though this file has been run before.")
@click.option("--retry", is_flag=True, help="Run again the runs that failed or were killed.")
@options.runner_options
@options.no_tui_option
@options.json_option
@options.database_option
def study(**given: Any) -> int:
    """Compare models, policies and budgets on one task.

    FILE is a study file in TOML. Run it again to continue: finished runs are not repeated.
    """
    from tui.cli.study_run import run_study

    return run_study(**given)
