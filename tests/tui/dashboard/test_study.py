from storage.records import Study
from tests.support.dashboard import NOW, add_run, dashboard, sees


async def test_a_studys_progress_counts_each_planned_run_once(writer):
    def attempt(run_id, repeat, **fields):
        return add_run(writer, run_id, study_id="5555", study_cell=f"m/auto/1000/{repeat}", **fields)

    writer.save(Study("5555", "books", NOW, {}))
    attempt("a", 1, status="answered", age=3)
    attempt("b", 2, status="interrupted", age=2)
    async with dashboard(writer, study_id="5555") as pilot:
        await sees(pilot, "books ━━━━━━────── 1/2")
        again = attempt("c", 2)
        attempt("d", 3, calls=0, activity="queued")
        await sees(pilot, " 1/3 ", "1 queued")
        again.status = "answered"
        writer.save(again)
        await sees(pilot, " 2/3 ")
