"""`cachewatch mcp`."""

from pathlib import Path

import click

from tui.cli import options


@click.command()
@options.database_option
def mcp(db: Path) -> None:
    """Let another agent read the record, over MCP on stdio."""
    from tui.mcp.server import build_server

    build_server(db).run()
