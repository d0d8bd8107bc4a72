"""Real component libraries from npm, for the browser tests. `make test` runs this module to fetch them."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

VERSIONS = {
    "@shoelace-style/shoelace": "2.20.1",
    "ag-grid-community": "32.3.9",
    "bootstrap": "5.3.9",
    "quill": "2.0.3",
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cachewatch-tests"
FOLDERS = {name: CACHE / f"{name}@{version}" for name, version in VERSIONS.items()}


def missing():
    return [name for name, folder in FOLDERS.items() if not folder.is_dir()]


def file_at(path):
    """The file that /npm/PACKAGE/PATH stands for, if there is one."""
    for name, folder in FOLDERS.items():
        if path.startswith(f"/npm/{name}/"):
            return folder / path.removeprefix(f"/npm/{name}/")
    return None


def fetch(name):
    """Only the package itself is needed, since each ships a bundle for browsers."""
    FOLDERS[name].parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        command = ["npm", "pack", "--loglevel=error", f"{name}@{VERSIONS[name]}"]
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
            archive.extractall(scratch)
        Path(scratch, "package").rename(FOLDERS[name])


if __name__ == "__main__":
    if missing() and not shutil.which("npm"):
        print("npm is not installed, so the tests that use component libraries will be skipped.")
    else:
        for name in missing():
            fetch(name)
