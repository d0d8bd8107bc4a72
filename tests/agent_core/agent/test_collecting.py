"""A run's table across a stop, and in a study."""

import pytest

from agent_core.config.settings import Config
from agent_core.sandbox.model import Call
from agent_core.sandbox.shop.tasks import shop_reference, shop_task
from agent_core.study.design import read_design
from agent_core.study.matrix import Cell, Condition
from agent_core.study.metrics import MetricsReader
from agent_core.study.scoring.reference import read_reference
from agent_core.study.scoring.scorer import Scorer
from storage.records import Limits
from tests.support.rig import FINISH, SOL


async def test_the_stand_in_answers_from_the_table_in_three_calls(rig):
    await rig.serve()
    run = await rig.run(SOL, task=shop_task(4), screenshots="off")
    assert (run.status, len(run.table_rows), len(await rig.calls(run))) == ("answered", 4, 3)


async def test_a_resumed_run_adds_to_its_table_which_a_study_scores(rig, tmp_path):
    header, *books = shop_reference(4)

    def collect(first, second):
        example = {name: value for name, value in zip(header, first, strict=True) if name != "URL"}
        return Call("collect", {"links": [first[1], second[1]], "example": example})

    await rig.serve([collect(*books[:2]), Call("read"), collect(*books[2:]), FINISH])
    run = await rig.run(SOL, limits=Limits(steps=2), screenshots="off")
    assert (run.status, len(run.table_rows)) == ("limit", 2)
    run = await rig.resume(run, Limits(steps=9))
    assert [row["UPC"] for row in run.table_rows] == [book[2] for book in books]

    (reference := tmp_path / "books.csv").write_text("\n".join(map(",".join, [header, *books])), "utf-8")
    reader = MetricsReader(rig.database, Scorer(read_reference(reference)))
    score = (await reader.measure(Cell(Condition(SOL, "auto", 1000), 1), run)).score
    assert score.found == score.seen == score.total == 24


@pytest.mark.parametrize(("lines", "default"), [("", True), ("collect = false", False), ("[sandbox]", False)])
def test_a_study_compares_with_and_without(tmp_path, lines, default):
    models = (
        f'[[models]]\nname = "{SOL}"\nlabel = "{label}"\n{own}\n'
        for label, own in (("a", ""), ("b", "collect = true"), ("c", "collect = false"))
    )
    (file := tmp_path / "s.toml").write_text(
        f'task = "Look."\npolicies = ["auto"]\n{lines}\n{"".join(models)}'
    )
    setups = read_design(file, Config(), plan_only=True).setups
    assert [setup.page.collect for setup in setups.values()] == [default, True, False]
