import random
from dataclasses import replace

import pytest

from policies.cache_rules import Charge, PromptCache
from policies.prompt import Block, Prompt
from policies.traits import CacheRules

LOOKBACK = CacheRules("lookback", minimum=200, lifetime=300)
BREAKPOINTS = CacheRules("breakpoints", minimum=200, lifetime=1800)
AUTOMATIC = CacheRules("automatic", minimum=200, granularity=128)
HOUR, HALF_DAY = 3600, 43_200


def prompt(length, marks=(), *, life=300, edited=None, implicit=False, grouped=()):
    """Blocks of 100 tokens, each a message. A mark of 3 is on the third; `marks` may map to lifetimes."""
    lives = marks if isinstance(marks, dict) else dict.fromkeys(marks, life)
    blocks = [
        Block(f"{n} {n == edited}".encode(), 100, "messages", "text", "", marker=lives.get(n), boundary=True)
        for n in range(1, length + 1)
    ]
    blocks = [replace(b, group="tool_result") if n in grouped else b for n, b in enumerate(blocks, 1)]
    return Prompt(tuple(blocks), implicit=implicit)


def explicit(length, marks, **options):
    return prompt(length, marks, life=1800, **options)


def last_charge(rules, *prompts):
    cache = PromptCache(rules)
    return [cache.charge(each, now) for now, each in enumerate(prompts)][-1]


def test_tokens_are_read_to_the_hit_written_to_the_last_marker_and_plain_after_it():
    assert last_charge(LOOKBACK, prompt(3, [3]), prompt(8, [7])) == Charge(100, 300, 400, 0)


@pytest.mark.parametrize("rules", [LOOKBACK, BREAKPOINTS])
def test_nothing_is_cached_without_a_marker_or_below_the_minimum(rules):
    assert last_charge(rules, prompt(5), prompt(5)) == Charge(500, 0, 0, 0)
    assert last_charge(rules, prompt(5, [1]), prompt(5, [1])) == Charge(500, 0, 0, 0)
    assert last_charge(rules, prompt(5, [2]), prompt(5, [2])) == Charge(300, 200, 0, 0)


def test_an_edit_loses_every_entry_from_its_block_on():
    assert last_charge(LOOKBACK, prompt(9, [3, 6, 9]), prompt(9, [3, 6, 9], edited=6)).read == 300


def test_an_unchanged_prefix_is_not_read_unless_an_entry_ends_in_it():
    assert last_charge(LOOKBACK, prompt(9, [9]), prompt(9, [8, 9], edited=9)).read == 0


@pytest.mark.parametrize(("length", "read"), [(22, 300), (23, 0)])
def test_a_marker_looks_back_twenty_positions_its_own_included(length, read):
    assert last_charge(LOOKBACK, prompt(3, [3]), prompt(length, [length])).read == read


def test_a_run_of_tool_results_is_one_position():
    assert last_charge(LOOKBACK, prompt(3, [3]), prompt(60, [60], grouped=range(4, 50))).read == 300


def test_long_writes_run_from_the_hit_to_the_last_long_marker():
    mixed = prompt(9, {2: HOUR, 5: HOUR, 8: 300})
    assert last_charge(LOOKBACK, prompt(2, {2: HOUR}), mixed) == Charge(100, 200, 600, 300)


@pytest.mark.parametrize("life", [300, HOUR])
def test_a_read_renews_an_entry_and_idleness_ends_it(life):
    cache, same = PromptCache(LOOKBACK), prompt(3, [3], life=life)
    times = [0, life - 1, 2 * life - 2, 3 * life - 2]
    assert [cache.charge(same, now).read for now in times] == [0, 300, 300, 0]


def test_requests_sent_together_each_pay_and_the_first_response_opens_the_entry():
    cache, same = PromptCache(LOOKBACK), prompt(3, [3])
    assert cache.charge(same, 0, readable_at=2).write == 300
    assert cache.charge(same, 1, readable_at=9).write == 300
    assert cache.charge(same, 3).read == 300


def test_forgetting_expired_entries_keeps_the_live_ones():
    cache = PromptCache(LOOKBACK)
    cache.charge(prompt(5, {3: HOUR, 5: 300}), 0)
    cache.forget_expired(400)
    assert cache.charge(prompt(5, [5]), 400).read == 300


def test_a_breakpoint_that_moves_never_hits_and_one_left_in_place_does():
    assert last_charge(BREAKPOINTS, explicit(3, [3]), explicit(4, [4])).read == 0
    assert last_charge(BREAKPOINTS, explicit(3, [3]), explicit(4, [3, 4])).read == 300


@pytest.mark.parametrize(("implicit", "oldest_written"), [(False, 5), (True, 6)])
def test_only_the_latest_breakpoints_are_written(implicit, oldest_written):
    first = explicit(10, range(2, 9), implicit=implicit)
    assert last_charge(BREAKPOINTS, first, explicit(10, [oldest_written])).read == oldest_written * 100
    assert last_charge(BREAKPOINTS, first, explicit(10, [oldest_written - 1])).read == 0


@pytest.mark.parametrize(("stored", "read"), [(3, 300), (4, 0), (20, 0), (21, 2100)])
def test_the_first_two_and_latest_fifty_breakpoints_are_looked_up(stored, read):
    assert last_charge(BREAKPOINTS, explicit(stored, [stored]), explicit(70, range(2, 71))).read == read


@pytest.mark.parametrize(("length", "read"), [(23, 300), (24, 0)])
def test_implicit_mode_looks_up_twenty_earlier_message_ends(length, read):
    assert last_charge(BREAKPOINTS, prompt(3, implicit=True), prompt(length, implicit=True)).read == read


def test_raising_the_lifetime_bills_a_full_write_once():
    cache, long = PromptCache(BREAKPOINTS), prompt(3, {3: HALF_DAY})
    cache.charge(explicit(3, [3]), 0)
    assert cache.charge(long, 1) == Charge(0, 0, 300, 300)
    assert cache.charge(prompt(5, {3: HALF_DAY, 5: 1800}), 2) == Charge(0, 300, 200, 0)
    assert cache.charge(prompt(5, {3: HALF_DAY, 5: 1800}), 3) == Charge(0, 500, 0, 0)
    assert cache.charge(long, HALF_DAY - 1).read == 300


def test_a_read_extends_a_long_entry_by_thirty_minutes_only():
    cache, long = PromptCache(BREAKPOINTS), prompt(3, {3: HALF_DAY})
    assert [cache.charge(long, now).read for now in (0, HALF_DAY - 1, HALF_DAY + 1800)] == [0, 300, 0]


def test_an_automatic_cache_reads_any_shared_prefix_rounded_down_and_bills_no_write():
    assert last_charge(AUTOMATIC, prompt(9), prompt(9, edited=5)) == Charge(516, 384, 0, 0)


@pytest.mark.parametrize("rules", [LOOKBACK, BREAKPOINTS, AUTOMATIC])
def test_every_token_is_billed_exactly_once(rules):
    dice, cache, now = random.Random(1), PromptCache(rules), 0
    for _ in range(300):
        length, now = dice.randint(4, 30), now + dice.randint(0, 200)
        marks = sorted(dice.sample(range(1, length + 1), dice.randint(0, 4)))
        lives = sorted(dice.choices([rules.lifetime, HALF_DAY], k=len(marks)), reverse=True)
        sent = prompt(length, dict(zip(marks, lives, strict=True)), edited=dice.randint(1, 60))
        charge = cache.charge(sent, now)
        assert charge.uncached + charge.read + charge.write == sent.tokens
        assert min(charge.uncached, charge.read, charge.write_long, charge.write - charge.write_long) >= 0
