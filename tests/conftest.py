import os
import signal
from pathlib import Path

import pytest

# For whatever is logged between tests, or by a fixture that several share.
os.environ["CACHEWATCH_LOG"] = os.devnull
# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def apart_from_the_user(monkeypatch, tmp_path_factory):
    """No test sees the user's keys, config, database, log or collector."""
    home = tmp_path_factory.mktemp("user")
    (home / "config.toml").touch()
    monkeypatch.setenv("CACHEWATCH_CONFIG", str(home / "config.toml"))
    monkeypatch.setenv("CACHEWATCH_DB", str(home / "cachewatch.db"))
    monkeypatch.setenv("CACHEWATCH_LOG", str(home / "cachewatch.log"))
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)


@pytest.fixture
async def rig(tmp_path):
    from tests.support.rig import Rig

    made = Rig(tmp_path / "runs.db")
    async with made.held:
        yield made


@pytest.fixture
def paper(monkeypatch):
    """Gives the runner a paper browser, and makes its retries quick."""
    from tests.support.paper import PaperPool

    pool = PaperPool()
    monkeypatch.setattr("agent_core.agent.runner.BrowserPool", pool)
    monkeypatch.setattr("agent_core.agent.caller.FIRST_WAIT_SECONDS", 0.01)
    return pool


@pytest.fixture
def configure(apart_from_the_user):
    return Path(os.environ["CACHEWATCH_CONFIG"]).write_text
