"""Each cause of a miss, on requests billed by the cache rules."""

from decimal import Decimal

import pytest

from agent_core.analysis.misses import Sent, find_miss
from agent_core.config.settings import Config
from agent_core.providers.chat import CHAT
from agent_core.providers.lookup import look_up, parse_model
from agent_core.providers.messages import MESSAGES
from policies.cache_rules import PromptCache
from storage.records import Tokens

MARK = {"cache_control": {"type": "ephemeral"}}
PAGES = [f"page {n} ".ljust(8000, ".") for n in range(3)]


def body(pages, system="Be brief.", marked=True, **more):
    messages = []
    for page in pages:
        messages += [{"role": "assistant", "content": "Next."}, {"role": "user", "content": page}]
    messages[-1]["content"] = [{"type": "text", "text": pages[-1]} | (MARK if marked else {})]
    return {"system": system, "tools": [{"name": "a"}, {"name": "b"}], "messages": messages[1:]} | more


def miss_between(first, second, gap=5, pruned=False, forgets=False, name="anthropic:claude-sonnet-5-6"):
    model = look_up(parse_model(name), Config())
    cache, sent = PromptCache(model.traits.cache), []
    for request, at in ((first, 1), (second, 1 + gap)):
        prompt = MESSAGES.prompt_reader().read(request)
        charge = (PromptCache(model.traits.cache) if forgets else cache).charge(prompt, at)
        sent.append(Sent(prompt, Tokens(charge.uncached, charge.read, charge.write, cache_reported=True), at))
    return find_miss(*sent, model, pruned)


def test_ordinary_growth_is_no_miss():
    assert miss_between(body(PAGES[:2]), body(PAGES)) is None


@pytest.mark.parametrize(
    ("second", "circumstances", "cause", "where"),
    [
        (body(PAGES, system="Be brief. It is 10:01."), {}, "system_changed", "system"),
        (body(PAGES, tools=[{"name": "b"}, {"name": "a"}]), {}, "tools_changed", "tools[0]"),
        (body(PAGES, tool_choice={"type": "none"}), {}, "settings_changed", "settings"),
        (body(["gone", *PAGES[1:]]), {}, "history_edited", "messages[0]"),
        (body(["gone", *PAGES[1:]]), {"pruned": True}, "pruned", "messages[0]"),
        (body(PAGES), {"gap": 301}, "expired", "301 s"),
        (body(PAGES), {"forgets": True}, "provider", "unchanged"),
        (body(PAGES, marked=False), {}, "unmarked", "reaches back"),
        (body(PAGES[:2] + ["more"] * 12), {}, "unmarked", "reaches back"),
        (body(PAGES), {"name": "anthropic:claude-haiku-4-5"}, "too_short", "4,096"),
    ],
)
def test_each_miss_has_its_cause(second, circumstances, cause, where):
    miss = miss_between(body(PAGES[:2]), second, **circumstances)
    assert miss.cause == cause
    assert where in miss.where


def test_a_miss_shows_the_change_and_prices_what_was_written_in_place_of_read():
    miss = miss_between(body(PAGES[:2], system="It is 10:00."), body(PAGES, system="It is 10:01."))
    assert (miss.before, miss.after) == ("It is 10:00.", "It is 10:01.")
    assert miss.tokens == pytest.approx(4000, abs=30)
    assert miss.wasted == miss.tokens * (Decimal("2.5") - Decimal("0.1")) / 10**6


def test_a_block_added_to_a_message_or_taken_from_it_is_not_blamed_on_the_next_message():
    def with_reminder(request):
        request["messages"][0]["content"] = [{"type": "text", "text": t} for t in (PAGES[0], "Hurry.")]
        return request

    added = miss_between(body(PAGES[:2]), with_reminder(body(PAGES)))
    assert (added.where, added.before, added.after) == ("messages[0]", "", "Hurry.")
    removed = miss_between(with_reminder(body(PAGES[:2])), body(PAGES))
    assert (removed.where, removed.before, removed.after) == ("messages[0]", "Hurry.", "")


@pytest.mark.parametrize("name", ["openai/gpt-4o", "gpt-4o", "openai/o3"])
def test_a_short_prompt_to_gpt_behind_a_gateway_is_too_short(name):
    messages = [{"role": "user", "content": "word" * 800}, {"role": "user", "content": "More."}]
    prompts = [CHAT.prompt_reader().read({"messages": messages[:count]}) for count in (1, 2)]
    sent = [Sent(prompt, Tokens(prompt.tokens, cache_reported=True), 1) for prompt in prompts]
    assert find_miss(*sent, look_up(parse_model(f"compatible:{name}"), Config()), False).cause == "too_short"


@pytest.mark.parametrize(("read", "cause"), [(3600, None), (0, "provider")])
def test_the_passes_of_a_hosted_tool_are_not_due_from_cache(read, cause):
    first, second = (MESSAGES.prompt_reader().read(body(pages)) for pages in (PAGES[:2], PAGES))
    searched = Sent(first, Tokens(9000, 8000, 4000, cache_reported=True), 1, used_hosted_tools=True)
    following = Sent(second, Tokens(0, read, 9000 - read, cache_reported=True), 2)
    miss = find_miss(
        searched, following, look_up(parse_model("anthropic:claude-sonnet-5-6"), Config()), False
    )
    assert (miss and miss.cause) == cause
    assert not miss or miss.tokens == pytest.approx(4000, abs=30)
