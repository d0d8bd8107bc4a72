import pytest


@pytest.fixture(autouse=True)
def apart_from_the_user(monkeypatch, tmp_path_factory):
    """No test sees the user's keys, config or database."""
    home = tmp_path_factory.mktemp("user")
    (home / "config.toml").touch()
    monkeypatch.setenv("CACHEWATCH_CONFIG", str(home / "config.toml"))
    monkeypatch.setenv("CACHEWATCH_DB", str(home / "cachewatch.db"))
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)
