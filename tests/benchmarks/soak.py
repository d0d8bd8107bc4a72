"""200 runs with seeded faults and 20 SIGKILLs. Every call that the emulator billed must be in the record."""

import asyncio
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_core.providers.blocks import compact
from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import shop_task
from storage import queries
from storage.database import open_database
from storage.documents import Loader
from tests.support.command import against, finish, spawn
from tests.support.rig import ALL_APIS, until

RUNNERS, RUNS_EACH, KILLS, RESUMES = 25, 8, 20, 10


async def one_runner(box, rng, folder, is_killed):
    tasks = folder / "tasks.txt"
    tasks.write_text("\n".join(shop_task(rng.randint(1, 4)) for _ in range(RUNS_EACH)))
    options = ("--policy", rng.choice(["auto", "batch-3:1", "baseline"]), "--stall-timeout", 3)
    options += ("--concurrency", RUNS_EACH, "--db", folder / "soak.db", "--json")
    last_call = len(box.ledger) + rng.randint(RUNS_EACH, 2 * RUNS_EACH)
    process = await spawn("run", "--tasks", tasks, *against(box, rng.choice(ALL_APIS)), *options)
    finishing = asyncio.create_task(finish(process, 900))
    if is_killed:
        await until(lambda: len(box.ledger) >= last_call, 600)
        await asyncio.sleep(rng.random() * 0.2)
        process.kill()
    assert "Traceback" not in (await finishing).err


async def audit(database, ledger):
    assert [tuple(row) for row in await database.rows("PRAGMA integrity_check")] == [("ok",)]
    billed = {}
    for entry in filter(lambda entry: entry.billed, ledger):
        billed.setdefault(compact(entry.body), []).append(entry)
    runs, kinds, estimated = await queries.search_runs(database), Counter(), []
    for run in runs:
        loader, calls = Loader(database), await queries.calls(database, run.id)
        assert run.calls == len(calls)
        assert run.cost is None or run.cost == sum(call.cost for call in calls)
        assert "unexpected" not in (run.reason or "")
        for call in filter(lambda call: call.state != "rejected", calls):
            entries = billed.get(compact(await loader.document(call.request)), [])
            if call.estimated:
                estimated.append(entries)
                continue
            # Runs of one task send the same bodies, so only the counters tell their calls apart.
            counters = [entry.tokens for entry in entries]
            assert call.tokens in counters
            del entries[counters.index(call.tokens)]
            kinds["settled"] += 1
    for entries in estimated:
        kinds["estimated" if entries else "estimated, never billed"] += 1
        del entries[:1]
    assert not any(billed.values()), "a billed call is missing from the record"
    print(f"{len(runs)} runs: {dict(Counter(run.status for run in runs))}")
    print(f"{sum(entry.billed for entry in ledger)} billed calls; in the record: {dict(kinds)}")
    print(f"{sum(entry.fault is not None for entry in ledger)} faults; the integrity check passes")


async def main(seed):
    rng = random.Random(seed)
    killed = rng.sample(range(RUNNERS), KILLS)
    with TemporaryDirectory() as name:
        db = Path(name, "soak.db")
        async with Sandbox(latency=0.2, fault_rate=0.15, seed=seed, keep_bodies=True) as box:
            for number in range(RUNNERS):
                await one_runner(box, rng, Path(name), number in killed)
            async with open_database(db) as database:
                await asyncio.sleep(queries.DEAD_AFTER_SECONDS + 1)
                assert await queries.live_runs(database) == []
                stopped = await queries.search_runs(database, queries.RunFilter(statuses=("interrupted",)))
                for run in rng.sample(stopped, RESUMES):
                    assert (await finish(await spawn("resume", run.id, "--db", db, "--json"))).objects
                await audit(database, box.ledger)
            assert not any(entry.refused for entry in box.ledger)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1))
