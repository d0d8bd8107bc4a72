import pytest

from agent_core.analysis.prompts import Prompts
from agent_core.errors import SetupError
from storage.records import Run
from storage.writer import open_writer
from tests.support.prompts import PAGE, SYSTEM, add_prompt, conversation, said


@pytest.fixture
async def record(tmp_path):
    async with open_writer(tmp_path / "runs.db") as writer:
        run, calls = Run("run", "task", "anthropic:claude", "proxied", 0, source="proxy"), []
        writer.save(run)

        async def marked(*arguments, **options):
            calls.append(add_prompt(writer, run, *arguments, **options))
            await writer.flush()
            return await Prompts(writer.database, run, calls).marked(calls[-1])

        yield marked


def billed(marked):
    """The first letter of each block's billing, settings aside."""
    pairs = zip(marked.current.prompt.blocks, marked.billing, strict=True)
    return "".join(billing[0] for block, billing in pairs if block.tokens)


async def test_the_cached_part_ends_at_a_marker_though_our_estimate_is_off(record):
    first = await record(conversation(SYSTEM, PAGE), (0, 0, 2600))
    assert (billed(first), first.previous) == ("ww", None)
    grown = await record(conversation(SYSTEM, PAGE, "ok", PAGE), (0, 2600, 700))
    assert (billed(grown), grown.first_change) == ("rrww", None)
    assert sum(grown.sizes) == pytest.approx(3300, abs=2)
    edited = await record(conversation(SYSTEM, PAGE, "no", PAGE, "ok", "more"), (0, 1300, 2100))
    assert billed(edited) == "rwwwww"
    assert edited.current.prompt.where(edited.first_change) == "messages[1]"


async def test_a_small_block_at_the_first_change_is_not_called_read(record):
    await record(conversation("Be brief.", PAGE, "ok", PAGE), (0, 0, 2000))
    page, reminder = ({"type": "text", "text": text} for text in (PAGE, "Hurry."))
    marked = await record(conversation("Be brief.", [page, reminder], "ok", PAGE), (0, 1010, 1000))
    assert (billed(marked), marked.was_added) == ("rrwww", True)


async def test_blocks_are_removed_only_if_nothing_took_their_place(record):
    async def removed(tools, *texts):
        body = conversation(SYSTEM, *texts) | {"tools": [{"name": name} for name in tools]}
        return [block.kind for block in (await record(body, (9, 0, 0))).removed]

    assert await removed("ab", "one", "two", "three") == []
    assert await removed("ab", "one") == ["text", "text"]
    assert await removed("ab", "other") == []
    assert await removed("a", "other") == ["tool"]
    assert await removed("ac", "other") == []


async def test_the_last_block_of_a_prompt_can_be_removed_as_the_prompt_grows(record):
    look, page = ({"type": "text", "text": text} for text in ("Look.", "A page"))
    await record({"messages": [said("user", [look, page])]}, (9, 0, 0))
    marked = await record({"messages": [said("user", [look]), said("assistant", "ok")]}, (9, 0, 0))
    assert [block.text for block in marked.removed] == ["A page"]


async def test_a_call_is_compared_with_its_own_conversation(record):
    await record(conversation(SYSTEM, PAGE), (0, 0, 2000))
    await record(conversation("Another agent.", "Hello."), (20, 0, 0))
    marked = await record(conversation(SYSTEM, PAGE, "ok", "more"), (0, 2000, 10))
    assert (marked.previous.call.n, marked.first_change) == (1, None)


async def test_a_cache_with_no_markers_can_end_inside_a_block(record):
    body = {"messages": [said("system", SYSTEM), said("user", PAGE), said("user", PAGE)]}
    assert billed(await record(body, (1500, 1500, 0), api="chat")) == "rpu"


async def test_a_history_kept_by_the_provider_is_filled_in_or_said_to_be_missing(record):
    reply = {"id": "r1", "output": [said("assistant", "Which?")]}
    await record({"input": "Buy boots."}, (9, 0, 0), api="responses", response=reply)
    marked = await record({"input": "Red.", "previous_response_id": "r1"}, (20, 0, 0), api="responses")
    assert [block.text for block in marked.current.prompt.blocks[1:]] == ["Buy boots.", "Which?", "Red."]
    lost = await record({"input": "Blue.", "previous_response_id": "r0"}, (5, 2000, 0), api="responses")
    assert not lost.current.is_whole
    assert set(lost.billing) == {"unknown"}


async def test_nothing_is_claimed_of_a_call_in_flight(record):
    marked = await record(conversation(SYSTEM, PAGE), (0, 2000, 0), state="pending")
    assert [block.text for block in marked.current.prompt.blocks if block.tokens] == [SYSTEM, PAGE]
    assert set(marked.billing) == {"unknown"}


async def test_a_malformed_request_is_said(record):
    with pytest.raises(SetupError, match="show run --request 1"):
        await record({"messages": [5]}, (0, 0, 0))
