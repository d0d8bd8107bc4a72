"""`python -m agent_core.browser.install`: make sure that there is a browser to drive."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

from agent_core.browser.discovery import find_browser, is_root
from agent_core.errors import SetupError

_PACKAGES = (
    ["apt-get", "install", "-y", "chromium"],
    ["dnf", "install", "-y", "chromium"],
    ["pacman", "-S", "--noconfirm", "chromium"],
    ["zypper", "install", "-y", "chromium"],
    ["brew", "install", "--cask", "google-chrome"],
    ["winget", "install", "Google.Chrome"],
)
_DOWNLOAD_SECONDS = 600


def ensure_browser() -> str:
    """The browser found, else Playwright's download, else the system's package."""
    for install in (_download, _install_package):
        try:
            return find_browser()
        except SetupError:
            if os.environ.get("CACHEWATCH_BROWSER"):
                raise  # installing another would not help
        install()
    return find_browser()


def _download() -> None:
    print("No browser found: downloading Playwright's Chromium.", file=sys.stderr)
    with suppress(subprocess.SubprocessError):
        _playwright("install", "--no-shell", "chromium")
        if is_root():  # only root can add the system libraries that the download needs
            _playwright("install-deps", "chromium")


def _playwright(*arguments: str) -> None:
    command = [sys.executable, "-m", "playwright", *arguments]
    subprocess.run(command, check=True, capture_output=True, timeout=_DOWNLOAD_SECONDS)


def _install_package() -> None:
    command = next((command for command in _PACKAGES if shutil.which(command[0])), None)
    if command is None:
        raise SetupError("the browser download failed; install Google Chrome, or set CACHEWATCH_BROWSER")
    if not is_root():
        sudo = "" if command[0] in ("brew", "winget") else "sudo "
        raise SetupError(f"the browser download failed; run: {sudo}{shlex.join(command)}")
    print("The download failed: installing the system's Chromium.", file=sys.stderr)
    if command[0] == "apt-get":
        subprocess.run(["apt-get", "update"], check=False)
    if subprocess.run(command, check=False).returncode:
        raise SetupError(f"`{shlex.join(command)}` failed; install Chrome, or set CACHEWATCH_BROWSER")


def main() -> int:
    try:
        print(f"Browser: {ensure_browser()}")
    except SetupError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
