import signal

from agent_core.sandbox.shop.tasks import shop_reference
from tests.support.command import cachewatch, finish, spawn

STUDY = """
task = "Collect the title, URL, UPC, price, availability and stock of the first 3 books."
reference = "facts.csv"
policies = ["batch-20:1"]
budgets = [480000, 9000]
repeats = 1
max_steps = 5
concurrency = 1
[sandbox]
[[models]]
name = "anthropic:claude-sonnet-5-6"
"""


async def test_a_study_goes_on_after_ctrl_c_and_is_scored_from_real_pages(tmp_path):
    (tmp_path / "facts.csv").write_text("\n".join(map(",".join, shop_reference(3))))
    (file := tmp_path / "books.toml").write_text(STUDY)
    process = await spawn(
        "study", file, "--json", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    async for line in process.stderr:
        if line.startswith(b"[1/2]"):
            process.send_signal(signal.SIGINT)
            break
    stopped = await finish(process)
    [finished] = [run for run in stopped.objects if run["counted"]]
    assert stopped.status == 1

    roomy, tight = runs = (await cachewatch("study", file, "--json", env={})).objects
    assert finished in runs
    assert (roomy["status"], roomy["score"]) == ("answered", {"found": 18, "total": 18})
    assert [roomy[key] for key in ("facts_seen", "facts_kept", "first_trim", "revisits")] == [18, 18, None, 0]
    assert (tight["status"], tight["simulated"]) == ("limit", True)
    assert tight["score"]["found"] <= tight["facts_kept"] < tight["facts_seen"]
    assert tight["first_trim"] <= 3
