"""`cachewatch completion`."""

from pathlib import Path

import click
from click.shell_completion import get_completion_class

from tui.cli import options


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@options.database_option
@click.pass_context
def completion(context: click.Context, shell: str, db: Path) -> None:
    """Print the script for shell completion.

    In bash or zsh: eval "$(cachewatch completion bash)". In fish: cachewatch completion fish | source.
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "cachewatch", "_CACHEWATCH_COMPLETE").source())
