"""What repair changed and saved, as `show` and the dashboard tell it."""

from decimal import Decimal

import pytest

from storage.writer import open_writer
from tests.agent_core.proxy.repair.agents import Agent, proxied
from tests.support.command import cachewatch
from tests.support.dashboard import add_call, add_run, dashboard, press, sees
from tui.text import dollars, repair_words


@pytest.mark.parametrize(
    ("saving", "repaired", "words"),
    [
        ("0.5", True, "repair saved ~$0.500"),
        ("0.5", False, "--repair would have saved ~$0.500"),
        ("-0.5", True, "repair cost ~$0.500 more"),
        ("-0.5", False, ""),
        ("0", True, "repair saved nothing"),
        (None, True, "repair is on, and its saving is unknown"),
        (None, False, ""),
    ],
)
def test_a_loss_and_an_unknown_saving_are_not_called_a_saving(saving, repaired, words):
    assert repair_words(saving and Decimal(saving), repaired) == words


async def test_show_gives_the_saving_and_each_change(tmp_path):
    trial = await proxied(tmp_path, Agent("messages", calls=4, marks="none"), repair=True)
    shown = await cachewatch("show", trial.runs[0].id, "--db", tmp_path / "proxy.db")
    assert f"Estimate: repair saved {dollars(trial.saving, True)}" in shown.out
    assert shown.out.count("repair marked system") == 3


async def test_the_dashboard_gives_the_saving_and_each_change(tmp_path):
    async with open_writer(tmp_path / "runs.db") as writer:
        run = add_run(writer, "aaaa1111", "proxied", 0, source="proxy", repair_saving=Decimal("0.5"))
        call = add_call(writer, run)
        call.repairs = ["marked messages[2]"]
        writer.save(call)
        async with dashboard(writer, size=(140, 50), run_ids=[run.id]) as pilot:
            await sees(pilot, "--repair would have saved ~$0.500")
            await press(pilot, "enter", then=["Changed by repair", "marked messages[2]"])
