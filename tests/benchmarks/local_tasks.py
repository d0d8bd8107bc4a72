"""Ten short tasks on Debian 12's documentation packages.

They are a test set, fixed before the mode for small models was written: tune on other tasks.
"""

from pathlib import Path
from typing import NamedTuple

SITES = {
    "python": Path("/usr/share/doc/python3.11/html"),
    "sqlite": Path("/usr/share/doc/sqlite3"),
    "git": Path("/usr/share/doc/git-doc"),
    "debian": Path("/usr/share/debian-reference"),
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
}


class Task(NamedTuple):
    start: str
    text: str
    steps: int  # by the shortest way, with the answer
    facts: dict[str, str]  # each page that must be opened, and a pattern for what the answer takes from it


TASKS = (
    Task(
        "sqlite/docs.html",
        "According to the page on how SQLite is tested, how many KSLOC of test code and scripts are there?",
        2,
        {"sqlite/testing.html": r"92,?038\.3"},
    ),
    Task(
        "sqlite/index.html",
        "Find version 3.8.2 among the prior releases. What is the SHA1 hash of its sqlite3.c?",
        3,
        {"sqlite/releaselog/3_8_2.html": "6422c7d69866f5ea3db0968f67ee596e7114544e"},
    ),
    Task(
        "postgresql/index.html",
        "According to the brief history of PostgreSQL, by what percentage was Postgres95 trimmed in size?",
        2,
        {"postgresql/history.html": "25"},
    ),
    Task(
        "postgresql/index.html",
        "From the release notes, give the release dates of 15.3 and of 15.7.",
        5,
        {
            "postgresql/release-15-3.html": "2023-05-11|May 11(th)?,? 2023|11 May,? 2023",
            "postgresql/release-15-7.html": "2024-05-09|May 0?9(th)?,? 2024|9 May,? 2024",
        },
    ),
    Task(
        "python/index.html",
        "Among the Python HOWTOs, who is the author of the one on socket programming?",
        3,
        {"python/howto/sockets.html": "Gordon McMillan"},
    ),
    Task(
        "python/index.html",
        "According to What's New in Python 2.6, how many bugs were fixed between Python 2.5 and 2.6?",
        3,
        {"python/whatsnew/2.6.html": "612"},
    ),
    Task(
        "git/git.html",
        "How many concurrent clients does git-daemon allow by default?",
        2,
        {"git/git-daemon.html": "32"},
    ),
    Task(
        "git/git.html",
        "According to the manual of git-rerere, after how many days are unresolved conflicts pruned?",
        2,
        {"git/git-rerere.html": "15"},
    ),
    Task(
        "debian/index.en.html",
        "According to the preface, how many binary packages does the popcon data cover?",
        2,
        {"debian/pr01.en.html": "192,?570"},
    ),
    Task(
        "debian/index.en.html",
        "According to the copyright history in the appendix, who did extensive proofreading of this book?",
        2,
        {"debian/apa.en.html": "David Sewell"},
    ),
)
