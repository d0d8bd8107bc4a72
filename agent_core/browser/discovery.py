"""Finding a Chrome or Chromium to drive."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from agent_core.errors import SetupError

_COMMANDS = ("google-chrome-stable", "google-chrome", "chromium", "chromium-browser", "chrome")
_MAC_APPS = ("Google Chrome.app/Contents/MacOS/Google Chrome", "Chromium.app/Contents/MacOS/Chromium")
_WINDOWS_APPS = ("Google/Chrome/Application/chrome.exe", "Chromium/Application/chrome.exe")
_DOWNLOADED = ("chrome-linux*/chrome", "chrome-mac*/*.app/Contents/MacOS/*", "chrome-win*/chrome.exe")


def find_browser() -> str:
    """The path of CACHEWATCH_BROWSER, else of an installed browser, else of Playwright's download."""
    if named := os.environ.get("CACHEWATCH_BROWSER"):
        if found := shutil.which(str(Path(named).expanduser())):
            return found
        raise SetupError(f"CACHEWATCH_BROWSER={named} is not a program; point it at Chrome or unset it")
    for candidate in (*_installed(), *_downloaded()):
        if found := shutil.which(str(candidate)):
            return found
    command = shlex.join([sys.executable, "-m", "agent_core.browser.install"])
    raise SetupError(f"no Chrome or Chromium browser found; run: {command}")


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def _installed() -> Iterator[str | Path]:
    yield from _COMMANDS
    if sys.platform == "darwin":
        for folder in (Path("/Applications"), Path.home() / "Applications"):
            yield from (folder / app for app in _MAC_APPS)
    for variable in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"):
        if root := os.environ.get(variable):
            yield from (Path(root, app) for app in _WINDOWS_APPS)


def _downloaded() -> list[Path]:
    """Playwright's downloads, newest first. Asking Playwright itself would mean starting its driver."""
    caches = {"darwin": Path.home() / "Library/Caches", "win32": Path.home() / "AppData/Local"}
    cache = caches.get(sys.platform) or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or cache / "ms-playwright")
    return sorted((path for build in _DOWNLOADED for path in root.glob(f"chromium-*/{build}")), reverse=True)
