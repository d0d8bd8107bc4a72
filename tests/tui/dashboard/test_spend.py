"""The spend screen, and the line for the daily budget."""

import time
from decimal import Decimal

from storage.records import Miss
from tests.support.dashboard import NOW, dashboard, paste, press, sees
from tests.support.records import a_run, save_step


def spend(writer, run_id, dollars, at, miss=None, **fields):
    amount = Decimal(dollars)
    save_step(writer, a_run(run_id, created_at=at, **fields), cost=amount, worst_cost=amount, miss=miss)


async def test_groups_dates_search_and_simulated_runs(writer):
    spend(writer, "new", 4, NOW, Miss("expired", "", Decimal(1), 9), tags={"team": "[red]ops"})
    spend(writer, "old", 2, NOW - 10 * 86_400, model="anthropic:claude-old")
    spend(writer, "older", 1, NOW - 400 * 86_400)
    spend(writer, "demo", 50, NOW, simulated=True)
    async with dashboard(writer, size=(80, 24)) as pilot:
        shown = await press(pilot, "$", then=("$6.00 spent", "$1.00 lost", "claude-old", "1 simulated run"))
        assert "█" in shown
        await press(pilot, "g", then=("expired", "(no miss)"))
        by_day = await press(pilot, "g", then="2026-12-")
        assert by_day.index("$4.00  ", by_day.index("share")) < by_day.rindex("$2.00  ")  # the latest first
        await press(pilot, "g", then=("[red]ops", "(no tag)"))
        await press(pilot, "d", then=("7 days", "$4.00 spent"))
        await press(pilot, "d", then=("all days", "$7.00 spent"))
        await press(pilot, "s", then=("$50.00 simulated", "3 real runs"))
        await press(pilot, "s", then="$7.00 spent")
        await pilot.press("/")
        await paste(pilot, "model:claude")
        await sees(pilot, "$2.00 spent")
        await paste(pilot, "model:nothing")
        await sees(pilot, "No call matches.")


async def test_with_only_simulated_runs_it_shows_those(writer):
    spend(writer, "demo", 50, NOW, simulated=True)
    async with dashboard(writer) as pilot:
        await press(pilot, "$", then=("$50.00 simulated", "nothing was billed"))
        await press(pilot, "s", then=("No call matches.", "Left out: 1 simulated run"))
        await press(pilot, "s", "/", "z", "z", then="No simulated call matches.")


async def test_the_budget_warns_as_the_day_goes_on(writer, configure, monkeypatch):
    monkeypatch.setattr("tui.dashboard.widgets.budget.REFRESH_SECONDS", 0.05)
    configure("[budget]\ndaily = 20")
    async with dashboard(writer, size=(80, 24)) as pilot:
        await sees(pilot, "$0.00 of today's $20.00 budget", without=["BUDGET"])
        spend(writer, "first", 16, time.time())
        await sees(pilot, "BUDGET WARNING", "$4.00 left")
        spend(writer, "second", 4, time.time())
        await sees(pilot, "DAILY BUDGET SPENT")
