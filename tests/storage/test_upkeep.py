import random

import pytest

from storage import controls, queries, upkeep
from storage.database import StorageError
from storage.documents import Loader
from storage.records import Event, Study
from tests.support.records import a_run, save_step


def bytes_on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir() if not file.name.endswith("-shm"))


async def test_deleting_gives_the_space_back_and_leaves_no_trace(writer, path):
    database, dice, empty = writer.database, random.Random(0), len(bytes_on_disk(path))
    run = a_run("doomed", answer="a private answer " * 1000)
    for _ in range(40):
        save_step(writer, run, request={"n": run.calls}, page="Private", screenshot=dice.randbytes(50_000))
    writer.save(Event(run.id, 0.0, 1, "note", "a private note"))
    await writer.flush()
    await controls.send(database, run.id, "note", "a private order")
    assert len(bytes_on_disk(path)) > 2_000_000

    await upkeep.delete_runs(database, [run.id])
    left = bytes_on_disk(path)
    assert len(left) < empty + 50_000
    assert b"private" not in left.lower()
    assert b"doomed" not in left


async def test_content_that_another_run_shares_stays(writer):
    request = {"system": "Be brief. " * 100}
    save_step(writer, a_run("doomed"), request=request)
    kept = save_step(writer, a_run("kept"), request=request)
    await writer.flush()
    await upkeep.delete_runs(writer.database, ["doomed", "absent"])
    assert [run.id for run in await queries.search_runs(writer.database)] == ["kept"]
    assert await Loader(writer.database).document(kept.request) == request


async def test_a_live_run_stops_the_whole_deletion(writer):
    writer.save(a_run("ended"))
    writer.save(a_run("live", status="paused"))
    await writer.flush()
    with pytest.raises(StorageError, match="run live is still paused"):
        await upkeep.delete_runs(writer.database, ["ended", "live"])
    assert len(await queries.search_runs(writer.database)) == 2


async def test_a_study_goes_with_its_last_run(writer):
    for study_id in ("begun", "planned"):
        writer.save(Study(study_id, "Books", 1.0, {}))
    for run in (a_run("first", study_id="begun"), a_run("last", study_id="begun"), a_run("alone")):
        writer.save(run)
    await writer.flush()
    await upkeep.delete_runs(writer.database, ["first"])
    assert len(await queries.studies(writer.database)) == 2
    await upkeep.delete_runs(writer.database, ["last"])
    assert [study.id for study in await queries.studies(writer.database)] == ["planned"]
