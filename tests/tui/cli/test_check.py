from decimal import Decimal

import pytest

from storage.database import default_path
from storage.records import Tokens
from storage.writer import open_writer
from tests.support.in_process import assert_refused, cachewatch
from tests.support.records import TOKENS, a_run

SHARE, COST = "--min-cache-share", "--max-cost"


async def check(*thresholds, **fields):
    """Of a run that read 90% from cache and cost $0.30, unless `fields` say otherwise."""
    async with open_writer(default_path()) as writer:
        writer.save(a_run(**{"answer": "42", "tokens": TOKENS, "cost": Decimal("0.3")} | fields))
        await writer.flush()
        return await cachewatch("check", "run1", *thresholds)


@pytest.mark.parametrize(
    ("thresholds", "status", "words"),
    [
        (
            (SHARE, "0.9", COST, "0.30"),
            0,
            "ok   cache share 90.00% is at least 90%\nok   cost $0.3 is at most",
        ),
        ((SHARE, "85%", COST, "$1"), 0, "at least 85%"),
        ((SHARE, "0.901", COST, "1"), 1, "FAIL cache share 90.00% is below 90.1%\nok   cost"),
        ((COST, "0.2999999"), 1, "FAIL cost $0.3 is above $0.2999999"),
        ((COST, "0"), 1, "above $0"),
    ],
)
async def test_the_exit_status_says_whether_each_threshold_is_met(thresholds, status, words):
    done = await check(*thresholds)
    assert (done.status, done.err) == (status, "")
    assert words in done.out


async def test_a_near_miss_does_not_round_up_to_a_pass():
    done = await check(SHARE, "0.85", tokens=Tokens(150_001, 849_999, cache_reported=True))
    assert done.status == 1
    assert "84.99% is below 85%" in done.out


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cost": None}, "the cost is unknown: there were no prices for openai:gpt-6.1-sol"),
        ({"tokens": Tokens(1000)}, "the cache share is unknown: the server reported no cache counters"),
        (
            {"status": "failed", "answer": None, "reason": "\x1b[2Jno key"},
            "without an answer: \ufffd[2Jno key",
        ),
        ({"status": "running"}, "still running"),
        ({"status": "closed", "answer": None, "tokens": Tokens()}, "without a call that went through"),
    ],
)
async def test_the_loosest_thresholds_do_not_pass_what_is_unknown_or_unfinished(fields, words):
    done = await check(SHARE, "0", COST, "1000", **fields)
    assert done.status == 1
    assert any(line.startswith("FAIL") and words in line for line in done.out.splitlines())


async def test_a_figure_that_is_not_asked_about_may_be_unknown():
    assert (await check(SHARE, "0.5", cost=None)).status == 0


async def test_a_proxied_run_needs_no_answer():
    assert (await check(COST, "1", status="closed", source="proxy", answer=None)).status == 0


@pytest.mark.parametrize("status", ["killed", "limit", "interrupted"])
async def test_a_stopped_proxied_run_does_not_pass_on_its_last_reply(status):
    done = await check(COST, "1", status=status, source="proxy", answer="ok")
    assert done.status == 1
    assert "FAIL the proxied run did not close" in done.out


async def test_estimates_and_simulations_are_named():
    done = await check(COST, "1", estimated=True, simulated=True)
    assert done.status == 0
    assert "at most $1 (includes an estimate) (simulated)" in done.out


@pytest.mark.parametrize(
    ("flag", "value"),
    [(SHARE, value) for value in ("85", "101%", "-0.1", "nan", "high", "", "0,85", "1e-999999999")]
    + [(COST, value) for value in ("-1", "inf", "sNaN", "1,50", "1e999999999")],
)
async def test_a_nonsense_threshold_is_bad_usage(flag, value):
    assert_refused(await cachewatch("check", "run1", flag, value), f"'{flag}': {value!r} is no ")


async def test_a_missing_file_threshold_or_run_is_bad_usage():
    assert_refused(await cachewatch("check", "run1", COST, "1"), "there is no database file")
    assert_refused(await check(), "nothing to check")
    assert_refused(await cachewatch("check", "other", COST, "1"), "there is no run 'other'")
