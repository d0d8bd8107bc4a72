import csv
import errno
import json
import os
import sqlite3
import stat
import zlib
from contextlib import closing
from decimal import Decimal
from io import StringIO

import pytest

from storage import queries
from storage.database import default_path, open_database
from storage.documents import Loader
from storage.records import Event
from storage.writer import open_writer
from tests.support.in_process import assert_refused, cachewatch
from tests.support.records import a_run, save_step, save_study
from tests.support.rig import SOL, walk

FORMULA = '=HYPERLINK("http://shop.example/")'
WORDS = '@SUM(1)\r\n"£51.77", \x1b[2J \ud800\u2028'


@pytest.fixture
async def writer():
    async with open_writer(default_path()) as opened:
        run = a_run(answer="42")
        detail = {
            "words": WORDS,
            "tool_calls": [{"name": "-2+3", "arguments": "{}"}],
            "response": {"usage": {"n": 7}},
        }
        save_step(opened, run, request={"input": []}, detail=detail, page=FORMULA, screenshot=b"jpeg")
        opened.save(Event(run.id, 0.0, 1, "note", "Hurry."))
        save_step(opened, run, state="failed", error="+overloaded")
        save_study(opened)
        await opened.flush()
        yield opened


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


async def exported(*arguments):
    done = await cachewatch("export", *arguments)
    assert done.status == 0, done.err
    return done.out


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def rows(text):
    return list(csv.DictReader(StringIO(text.removeprefix("\ufeff"), newline="")))


def all_content(path):
    with closing(sqlite3.connect(path)) as connection:
        blobs = connection.execute("SELECT data FROM blobs WHERE compressed").fetchall()
    return path.read_bytes() + b"".join(zlib.decompress(data) for (data,) in blobs)


async def test_a_run_as_json_lines_tells_its_steps_in_order(writer):
    run, call, action, event, failed = found = lines(await exported("run"))
    assert [line["type"] for line in found] == ["run", "call", "action", "event", "call"]
    shown = json.loads((await cachewatch("show", "run1", "--json")).out)
    assert shown.pop("call_log")[0].items() <= call.items()
    assert run == {"type": "run"} | shown
    assert (call["words"], call["usage"], action["text"], event["text"]) == (
        WORDS,
        {"n": 7},
        FORMULA,
        "Hurry.",
    )
    assert (failed["run"], failed["simulated"], failed["words"]) == ("run1", False, None)


async def test_a_study_as_json_lines_holds_every_attempt_with_its_score(writer):
    study, *rest = lines(await exported("study1"))
    assert (study["type"], study["settings"]["repeats"]) == ("study", 2)
    scores = [
        (line["counted"], line["score"] and line["score"]["found"]) for line in rest if line["type"] == "run"
    ]
    assert scores == [(True, 1), (True, 1), (False, None), (True, 2), (True, 2)]
    assert all(line["simulated"] for line in (study, *rest))


async def test_page_and_model_text_stays_text_in_cells(writer, folder):
    await exported("run1", "-o", folder / "run.CSV")
    text = (folder / "run.CSV").read_bytes().decode()
    first, second = rows(text)
    assert (first["title"], first["actions"], second["error"]) == (f"'{FORMULA}", "'-2+3 {}", "'+overloaded")
    assert first["words"].startswith("'@SUM(1)")
    assert "£51.77" in first["words"]
    assert "\x1b" not in text
    assert [first[name] for name in ("call", "cache_read", "cache_share", "cost_usd")] == [
        "1",
        "900",
        "0.9",
        "0.01",
    ]
    assert rows(await exported("run1", "--format", "csv")) == [first, second]


async def test_a_study_as_csv_has_a_row_for_each_call_and_for_a_run_without_one(writer):
    found = rows(await exported("study1", "--format", "csv"))
    assert [row["call"] for row in found] == ["1", "2", "3", "1", "2", "3", "", "1", "1"]
    assert [found[-1][name] for name in ("policy", "repeat", "facts_found")] == ["tail", "2", "2"]


async def test_a_database_holds_no_checkpoint_and_nothing_of_other_runs(writer, folder):
    run, shared = a_run("mine"), "A page that the checkpoint holds too. " * 20
    call = save_step(writer, run, request={"input": [shared] * 40}, page=shared, screenshot=b"jpeg")
    for turn in range(3):  # those before the last are no longer named by the run, but are still in the file
        browser = {"cookies": [{"value": f"SECRET{turn}"}], "origins": [{"value": "SECRET" * 500 + "."}]}
        run.checkpoint = writer.packer(run.id).put({"turns": [shared], "browser": browser})
    writer.save(run)
    await writer.flush()
    await writer.database.rows("PRAGMA wal_checkpoint")
    assert b"SECRET0" in all_content(default_path())

    await exported("mine", "-o", copy := folder / "mine.db")
    for absent in (b"SECRET", run.checkpoint.encode(), b"HYPERLINK", b"study1"):
        assert absent not in all_content(copy)
    async with open_database(copy, read_only=True) as database:
        [action], loader = await queries.actions(database, "mine"), Loader(database)
        assert await loader.document(call.request) == {"input": [shared] * 40}
        assert (await loader.document(action.text), await loader.blob(action.screenshot)) == (shared, b"jpeg")
    assert list(folder.iterdir()) == [copy]


async def test_a_real_runs_database_answers_as_the_original_does(rig, paper, folder):
    await rig.serve(walk(20))
    run = await rig.run(SOL, policy="batch-5:1")
    await exported(run.id, "--db", rig.path, "-o", copy := folder / "run.db")
    for command, *flags in (["show"], ["show", "--request", "20"], ["whatif", "--json"], ["export"]):
        original = await cachewatch(command, run.id, *flags, "--db", rig.path)
        assert original.status == 0
        assert await cachewatch(command, run.id, *flags, "--db", copy) == original


async def test_a_studys_database_gives_the_same_report(writer, folder):
    await exported("study1", "-o", copy := folder / "study.db")
    original = await cachewatch("report", "study1")
    assert original.status == 0
    assert await cachewatch("report", "study1", "--db", copy) == original
    assert len(lines((await cachewatch("ls", "--json", "--db", copy)).out)) == 5


async def test_a_live_run_is_copied_as_far_as_it_has_got(writer, folder):
    writer.save(a_run("live", status="running", cost=Decimal(1), pending_cost=Decimal("0.5")))
    await writer.flush()
    done = await cachewatch("export", "live", "-o", copy := folder / "live.db")
    assert "as far as it has got" in done.err
    [run] = lines((await cachewatch("ls", "--json", "--db", copy)).out)
    assert (run["status"], run["cost_usd"], run["estimated"]) == ("interrupted", 1.5, True)
    assert "when it was exported" in run["reason"]


@pytest.mark.parametrize("name", ["run.jsonl", "run.csv", "run.db"])
async def test_a_file_is_private_whole_or_absent_and_never_replaced(writer, folder, name):
    await exported("run1", "-o", file := folder / name)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    before = file.read_bytes()
    assert_refused(await cachewatch("export", "study1", "-o", file), "already exists")

    async with writer.database.transaction() as connection:
        await connection.execute("DELETE FROM blobs")
    assert_refused(await cachewatch("export", "run1", "-o", folder / f"broken-{name}"), "content is missing")
    assert list(folder.iterdir()) == [file]
    assert file.read_bytes() == before


async def test_a_full_disk_is_named_and_leaves_nothing(writer, folder, monkeypatch):
    async def fill_the_disk(database, selection, out):
        out.write("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("tui.cli.export.write_lines", fill_the_disk)
    assert_refused(await cachewatch("export", "run1", "-o", folder / "run.jsonl"), "No space left")
    assert list(folder.iterdir()) == []


async def test_bad_usage_is_named_and_harms_nothing(writer, folder):
    source = default_path()
    (folder / "link.db").symlink_to(source)
    (folder / "old.db-wal").write_text("a log")
    writer.save(a_run("student"))
    await writer.flush()
    for arguments, words in [
        (("run1", "-o", source), "already exists"),
        (("run1", "-o", folder / "link.db"), "already exists"),
        (("run1", "-o", f"{source}-wal", "--format", "csv"), "already exists"),
        (("run1", "-o", folder / "old.db"), "left from another database"),
        (("run1", "-o", folder / "absent" / "run.db"), "run.db cannot be written: No such file"),
        (("run1", "-o", folder / "run.xlsx"), "give --format"),
        (("run1", "--format", "db"), "needs a file"),
        (("absent",), "there is no run or study 'absent'"),
        (("stud",), "more than one run or study"),
    ]:
        assert_refused(await cachewatch("export", *arguments), words)
    assert len(await queries.search_runs(writer.database)) == 7
