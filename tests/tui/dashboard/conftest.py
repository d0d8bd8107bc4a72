import pytest

from storage import queries
from storage.writer import open_writer
from tui import launch


@pytest.fixture(autouse=True)
def plain_surroundings(monkeypatch):
    for name in ("NO_COLOR", "TEXTUAL_THEME"):
        monkeypatch.delenv(name, raising=False)
    # On a loaded machine a heartbeat may be late. A runner that signs off is still dead at once.
    monkeypatch.setattr(queries, "DEAD_AFTER_SECONDS", 3600)


@pytest.fixture
async def writer(tmp_path):
    async with open_writer(tmp_path / "runs.db") as writer:
        yield writer


@pytest.fixture
def started(monkeypatch):
    """The arguments of each runner that the dashboard starts."""
    commands = []

    async def start_runner(database, arguments):
        commands.append(list(arguments))
        return ["eeee5555"]

    monkeypatch.setattr(launch, "start_runner", start_runner)
    return commands
