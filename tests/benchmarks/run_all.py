"""Every benchmark, each in a process of its own.

    python -m tests.benchmarks.run_all [cost | speed | NAME]... [--write]

The `cost` benchmarks count tokens, so the machine's load does not change them. The `speed` ones need a quiet
machine. `--write` puts the tables into README.md and docs/.
"""

import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks.tables import publish

GROUPS = {
    "cost": [
        "bench_auto",
        "bench_policies",
        "bench_peers bill",
        "bench_pages text",
        "bench_findings",
        "bench_caps bills",
        "bench_repair scripted",
        "bench_repair frameworks",
        "bench_repair peer",
    ],
    "speed": [
        "bench_peers speed",
        "bench_pages steps",
        "bench_scale",
        "bench_collect saving",
        "bench_collect scale",
        "bench_dashboard",
        "bench_proxy",
        "bench_caps growth",
        "bench_spend",
        "bench_repair delay",
    ],
}


def everything():
    grouped = [command for group in GROUPS.values() for command in group]
    named = {command.split()[0] for command in grouped}
    return grouped + sorted({path.stem for path in Path(__file__).parent.glob("bench_*.py")} - named)


def run(command, write):
    name, *parts = command.split()
    print(f"## {command}\n", flush=True)
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", f"tests.benchmarks.{name}", *parts], stdout=subprocess.PIPE, encoding="utf-8"
    )
    print(f"{done.stdout}\n({time.monotonic() - began:.0f} s)\n", flush=True)
    if write and done.returncode == 0:
        for header in publish(done.stdout):
            print(f"No page has the table {header}", file=sys.stderr)
    return done.returncode == 0


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--write"]
    commands = [command for word in words for command in GROUPS.get(word, [word])] or everything()
    if failed := [command for command in commands if not run(command, "--write" in sys.argv)]:
        sys.exit(f"Failed: {', '.join(failed)}")
