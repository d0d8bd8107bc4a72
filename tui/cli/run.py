"""`cachewatch run`."""

import re
from pathlib import Path
from typing import Any, get_args

import click

from agent_core.errors import SetupError
from agent_core.runs.spec import DEFAULT_TOOL_SECONDS, Capacity, Effort, RunSpec
from policies.conditions import DEFAULT_BUDGET
from policies.presets import DEFAULT_POLICY
from tui.cli import options
from tui.cli.defaults import Configurable
from tui.cli.running import run_or_watch, run_specs

_FILE = click.Path(path_type=Path)


class Size(click.ParamType[tuple[int, int]]):
    name = "size"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        if not (sides := re.fullmatch(r"([0-9]{1,5})[xX×]([0-9]{1,5})", str(value).strip())):
            self.fail(f"{value!r} is not a size such as 1280x800", param, ctx)
        return int(sides[1]), int(sides[2])


@click.command(cls=Configurable)
@click.argument("task", required=False)
@click.option("--tasks", type=_FILE, metavar="FILE", help="One task a line, each after its start URL if any.")
@click.option("--url", metavar="URL", help="The page to start on.")
@click.option(
    "--model",
    required=True,
    metavar="PROVIDER:NAME",
    help="PROVIDER is anthropic, openai or compatible.",
)
@click.option("--base-url", metavar="URL", help="The provider's address, as its SDK takes it.")
@click.option(
    "--small-model/--no-small-model",
    help="For a model of a few billion parameters: a short prompt, excerpts of pages, and a reply schema.",
)
@click.option("--instructions", type=_FILE, metavar="FILE", help="Text to add to the system prompt.")
@click.option(
    "--effort",
    type=click.Choice(get_args(Effort)),
    metavar="LEVEL",
    help="How hard the model thinks, such as low, medium or high.",
)
@click.option(
    "--mcp", multiple=True, metavar="COMMAND", help="Give the model the tools of this MCP server. Repeatable."
)
@click.option(
    "--mcp-env",
    multiple=True,
    metavar="NAME",
    help="A secret environment variable that the MCP servers get. Repeatable.",
)
@click.option(
    "--tool-timeout",
    "tool_seconds",
    type=options.Limit("seconds"),
    default=DEFAULT_TOOL_SECONDS,
    metavar="S",
    help=f"For each call of an MCP tool: {DEFAULT_TOOL_SECONDS:g}.",
)
@click.option(
    "--approve/--no-approve", help="Wait for you before a form is submitted or an MCP tool is called."
)
@options.policy_option(default=[DEFAULT_POLICY])
@click.option(
    "--history-budget",
    type=int,
    default=DEFAULT_BUDGET,
    metavar="CHARS",
    help=f"Text kept in the history: {DEFAULT_BUDGET:,}.",
)
@click.option(
    "--compact/--no-compact", default=None, help="Summarise near the budget. Default: under auto only."
)
@click.option(
    "--page-pointers/--no-page-pointers",
    default=None,
    help="Point to an unchanged page instead of sending it again. Default: under auto only.",
)
@click.option(
    "--collect/--no-collect", default=True, help="Let the model read many pages by one example. Default: on."
)
@options.limit_options
@click.option("--on-drift", type=click.Choice(["warn", "pause", "kill"]), default="warn")
@click.option(
    "--stall-timeout",
    "stall_seconds",
    type=options.Limit("seconds"),
    default=300,
    metavar="S",
    help="Silence after which a call is retried: 300.",
)
@click.option("--screenshots", type=click.Choice(["every-step", "on-demand", "off"]), default="every-step")
@click.option("--screenshot-size", type=Size(), default="1280x800", metavar="WxH", help="Default: 1280x800.")
@click.option(
    "--answer-schema", type=_FILE, metavar="FILE", help="A JSON Schema that the answer must follow."
)
@click.option(
    "--secret",
    "secrets",
    multiple=True,
    metavar="NAME[@DOMAIN]",
    help="An environment variable that the model types as {{NAME}}. Repeatable.",
)
@click.option(
    "--allow-domain",
    "allow_domains",
    multiple=True,
    metavar="DOMAIN",
    help="Open only these domains. Repeatable.",
)
@click.option("--login", type=click.Path(), metavar="FILE", help="A login saved by `cachewatch login`.")
@click.option(
    "--http-auth",
    multiple=True,
    metavar="NAME[@HOST]",
    help="An environment variable with user:password for HOST, or for --url's. Repeatable.",
)
@click.option(
    "--ignore-certificate-errors/--check-certificates", help="Accept any site's certificate. Default: check."
)
@click.option("--upload-dir", type=click.Path(), metavar="DIR", help="Files that the model may upload.")
@click.option(
    "--download-dir", type=click.Path(), metavar="DIR", help="Default: downloads/RUN beside the database."
)
@options.tag_option
@options.runner_options
@options.no_tui_option
@options.json_option
@options.database_option
def run(
    task: str | None,
    tasks: Path | None,
    url: str | None,
    policies: tuple[str, ...],
    answer_schema: Path | None,
    instructions: Path | None,
    capacity: Capacity,
    no_tui: bool,
    as_json: bool,
    db: Path,
    **settings: Any,
) -> int:
    """Run a task in a browser.

    Unless you set others, a run stops at 200 steps, 50 million tokens, $5 or an hour, and all runs together
    at $25.
    """
    from agent_core.config.files import read_text
    from agent_core.config.tasks import read_schema, read_tasks

    if (task is None) == (tasks is None):
        raise SetupError("give either a TASK in quotes or --tasks FILE")
    jobs = read_tasks(tasks) if tasks else [(None, task or "")]
    schema = read_schema(answer_schema) if answer_schema else None
    settings["instructions"] = read_text(instructions) if instructions else ""
    if instructions and not settings["instructions"].strip():
        raise SetupError(
            f"{instructions} is empty: write the instructions in it, or leave out --instructions"
        )
    specs = [
        RunSpec(text, url=own_url or url, policy=policy, answer_schema=schema, **settings)
        for own_url, text in jobs
        for policy in policies
    ]
    return run_or_watch(db, no_tui, as_json, lambda: run_specs(db, specs, capacity, as_json))
