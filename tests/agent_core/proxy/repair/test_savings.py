"""Agents with known faults, billed by the emulator with and without repair."""

from decimal import Decimal

import pytest

from agent_core.runs.summary import full_json
from tests.agent_core.proxy.repair.agents import APIS, Agent, direct, proxied

CALLS = 7


def uncached_share(trial):
    """Of the last call, by when a repair has been learnt."""
    return 1 - trial.ledger[-1].tokens.cache_share


@pytest.mark.parametrize(
    ("api", "faults"),
    [
        *((api, {"screenshots": 1}) for api in APIS),
        *((api, {"marks": "none"}) for api in APIS),
        *((api, {"restarts_every": 1, "marks": "none"}) for api in APIS),
        ("messages", {"marks": "four"}),
        ("messages", {"screenshots": 1, "ttl": "1h"}),
        ("responses", {"shuffles_tools": True}),
        ("responses", {"new_keys": True}),
    ],
)
async def test_a_fault_is_repaired_and_the_saving_is_known(tmp_path, api, faults):
    agent = Agent(api, calls=CALLS, **faults)
    plain, repaired = await direct(agent), await proxied(tmp_path, agent, repair=True)
    assert uncached_share(repaired) < 0.36 and repaired.bill < plain.bill * Decimal("0.85")
    assert repaired.saving == pytest.approx(plain.bill - repaired.bill, rel=Decimal("0.02"))


@pytest.mark.parametrize("api", APIS)
async def test_a_healthy_agent_is_left_alone(tmp_path, api):
    trial = await proxied(tmp_path, Agent(api, calls=5), repair=True, repair_prompt=True)
    assert trial.received == trial.sent and trial.saving == 0
    assert not any(call.repairs for call in trial.calls)


async def test_without_the_flag_nothing_changes_and_the_saving_is_foretold(tmp_path):
    agent = Agent("messages", calls=CALLS, screenshots=1)
    watched, repaired = (
        await proxied(tmp_path / "a", agent),
        await proxied(tmp_path / "b", agent, repair=True),
    )
    assert watched.received == watched.sent and not any(call.repairs for call in watched.calls)
    assert watched.saving == pytest.approx(watched.bill - repaired.bill, rel=Decimal("0.02"))
    shown = full_json(repaired.runs[0], repaired.calls)
    assert shown["repair"] == {"applied": True, "saving_usd": float(repaired.saving), "estimated": True}
    assert shown["call_log"][-1]["repairs"][-1] == "unmarked messages[12]"


@pytest.mark.parametrize("api", ["messages", "responses"])
async def test_what_a_sliding_window_never_reads_is_no_longer_written(tmp_path, api):
    trial = await proxied(tmp_path, Agent(api, calls=CALLS, window=1), repair=True)
    assert trial.ledger[-1].tokens.cache_write == 0 < trial.ledger[-1].tokens.cache_read


async def test_an_agent_beyond_repair_pays_no_more(tmp_path):
    trial = await proxied(tmp_path, Agent("messages", calls=4, clock=1, marks="none"), repair=True)
    assert trial.received == trial.sent


async def test_a_prefix_that_lasts_for_only_two_calls_is_written_once(tmp_path):
    trial = await proxied(tmp_path, Agent("messages", calls=8, clock=2, marks="none"), repair=True)
    assert [number for number, entry in enumerate(trial.ledger, 1) if entry.tokens.cache_write] == [2]


async def test_a_repair_that_the_provider_never_reads_is_withdrawn(tmp_path):
    agent = Agent("messages", calls=CALLS, marks="none", screenshots=1, screenshot_apart=True)
    trial = await proxied(tmp_path, agent, {"cache": "extend-only"}, repair=True)
    assert [bool(call.repairs) for call in trial.calls] == [False, True, True, True, False, False, False]
    assert trial.saving < 0


async def test_a_key_is_added_once_calls_without_one_keep_missing(tmp_path):
    trial = await proxied(tmp_path, Agent("responses", calls=5), {"cache": "off"}, repair=True)
    keys = [body.get("prompt_cache_key") for body in trial.received]
    assert keys[:3] == [None] * 3 and keys[3] == keys[4] is not None
    assert trial.saving == 0


async def test_with_no_cache_counters_the_saving_is_unknown(tmp_path):
    trial = await proxied(
        tmp_path, Agent("chat", calls=3, marks="none"), {"report_cache": False}, repair=True
    )
    assert trial.runs[0].repair_saving is None


@pytest.mark.parametrize("api", APIS)
async def test_a_clock_moves_to_the_end_only_with_its_own_flag(tmp_path, api):
    trial = await proxied(tmp_path, Agent(api, calls=4, clock=1), repair_prompt=True)
    body, clock = trial.received[-1], "It is 10:03:07."
    assert str(body).count(clock) == 1 and clock in str(body.get("input", body.get("messages"))[-1])
    assert uncached_share(trial) < 0.2
    assert trial.calls[-1].repairs[0] == "moved line 2 of the system prompt to the end"
