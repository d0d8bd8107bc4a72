"""Finding and installing a browser. Every installer is a mock."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_core.browser import discovery, install
from agent_core.browser.discovery import find_browser
from agent_core.browser.launch import launch
from agent_core.errors import SetupError


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o700)
    return str(path)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with apt-get and no browser. `works` maps an installer to the program that it leaves."""
    machine = SimpleNamespace(ran=[], works={}, root=True)

    def run(command, check, **_):
        words = " ".join(command).split(" -m ")[-1]
        machine.ran.append(words)
        made = [program(tmp_path / path) for start, path in machine.works.items() if words.startswith(start)]
        if check and not made:
            raise subprocess.CalledProcessError(1, command)
        return subprocess.CompletedProcess(command, 0 if made else 1)

    program(tmp_path / "apt-get")
    monkeypatch.delenv("CACHEWATCH_BROWSER", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    monkeypatch.setattr(discovery, "_MAC_APPS", ())
    monkeypatch.setattr(install.subprocess, "run", run)
    monkeypatch.setattr(install, "is_root", lambda: machine.root)
    return machine


def test_the_named_browser_then_an_installed_one_then_the_newest_download(machine, tmp_path, monkeypatch):
    with pytest.raises(SetupError, match=r"run: .* -m agent_core\.browser\.install"):
        find_browser()
    for path in ("chromium-1200/chrome-linux/chrome", "chromium-1300/chrome-linux64/chrome", "chromium"):
        assert program(tmp_path / path) == find_browser()
    monkeypatch.setenv("CACHEWATCH_BROWSER", named := program(tmp_path / "mine"))
    assert install.ensure_browser() == named and not machine.ran


def test_a_wrong_variable_installs_nothing(machine, monkeypatch, capsys):
    monkeypatch.setenv("CACHEWATCH_BROWSER", "no-such-browser")
    assert install.main() == 2 and not machine.ran
    assert "CACHEWATCH_BROWSER=no-such-browser" in capsys.readouterr().err


def test_the_download_comes_before_the_package(machine):
    machine.works = {"playwright install": "chromium-1300/chrome-linux64/chrome"}
    assert Path(install.ensure_browser()).name == "chrome"
    assert machine.ran == ["playwright install --no-shell chromium", "playwright install-deps chromium"]


def test_root_gets_the_package_when_the_download_fails(machine):
    machine.works = {"apt-get install": "chromium"}
    assert install.main() == 0
    assert machine.ran[1:] == ["apt-get update", "apt-get install -y chromium"]


@pytest.mark.parametrize(
    ("root", "advice"), [(False, "run: sudo apt-get install -y chromium"), (True, "chromium` failed")]
)
def test_otherwise_one_line_says_what_to_do(machine, capsys, root, advice):
    machine.root = root
    assert install.main() == 2
    assert advice in capsys.readouterr().err.splitlines()[-1]
    assert any("apt-get" in command for command in machine.ran) == root


@pytest.mark.parametrize("root", [False, True])
async def test_only_root_goes_without_chromiums_sandbox(machine, tmp_path, monkeypatch, root):
    async def options(**given):
        return given

    program(tmp_path / "chromium")
    monkeypatch.setattr("agent_core.browser.launch.is_root", lambda: root)
    given = await launch(SimpleNamespace(chromium=SimpleNamespace(launch=options)), headed=False)
    assert given["chromium_sandbox"] is not root
