import pytest

from storage.database import open_database
from storage.writer import open_writer


@pytest.fixture
def path(tmp_path):
    return tmp_path / "record.db"


@pytest.fixture
async def writer(path):
    async with open_writer(path) as opened:
        yield opened


@pytest.fixture
async def reader(writer, path):
    async with open_database(path, read_only=True) as opened:
        yield opened


@pytest.fixture
def impatient(monkeypatch):
    """Name it before `writer`: a connection keeps the timeout that it was opened with."""
    monkeypatch.setattr("storage.database.BUSY_SECONDS", 0.05)
    monkeypatch.setattr("storage.writer.PATIENCE_SECONDS", 0.0)
    monkeypatch.setattr("storage.writer.RETRY_SECONDS", 0.01)
