from storage.records import Study
from tests.support.dashboard import NOW, add_run, dashboard, press, sees

MODEL = "anthropic:claude-sonnet-5-6"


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


async def test_s_opens_the_report_of_a_runs_study(writer):
    settings = {"task": "Find books", "policies": ["auto"], "budgets": [480_000], "models": [{"name": MODEL}]}
    writer.save(Study("5555", "books", NOW, {"settings": settings, "reference": None}))
    add_run(writer, "a", "auto", study_id="5555", study_cell=f"{MODEL}/auto/480000/1", status="answered")
    add_run(writer, "b", calls=1)
    async with dashboard(writer, study_id="5555") as pilot:
        await press(pilot, "s", then=["ratios to", "480k"])
        await press(pilot, "escape", "end", "s", then="This run is not part of a study")
