import anthropic
import pytest

from agent_core.sandbox.dialects.thinking import BINDING_BETA
from agent_core.sandbox.model import Call, Scripted
from tests.agent_core.sandbox.clients import MARK, talking

BOUND = "bound to a different conversation"


@pytest.fixture
async def talk():
    """Three steps in: messages 1, 3 and 5 each open with a thinking block."""
    async with talking("anthropic", model=Scripted([Call("click")])) as talk:
        for _ in range(3):
            await talk.step()
        yield talk


def edit_first_result(talk):
    talk.history[2]["content"][0]["content"] = "Shortened."


async def test_an_edit_invalidates_the_next_thinking_block(talk):
    edit_first_result(talk)
    with pytest.raises(anthropic.BadRequestError, match=rf"messages\.3\.content\.0: .*{BOUND}"):
        await talk.create()


@pytest.mark.parametrize("change", [{"system": "Another prompt."}, {"tools": []}])
async def test_the_signature_covers_the_system_prompt_and_the_tools(talk, change):
    with pytest.raises(anthropic.BadRequestError, match=rf"messages\.1\.content\.0: .*{BOUND}"):
        await talk.create(**change)


async def test_markers_effort_and_tool_choice_are_outside_the_signature(talk):
    talk.history[2]["content"][0] |= MARK
    reading = await talk.read(tool_choice={"type": "none"}, output_config={"effort": "low"})
    assert reading.reply.calls == ()


async def test_stripping_later_thinking_lets_the_conversation_go_on(talk):
    edit_first_result(talk)
    for index in (3, 5):
        del talk.history[index]["content"][0]
    first, second = await talk.step(), await talk.step()
    assert second.tokens.cache_read == first.tokens.prompt


async def test_a_gap_in_the_kept_thinking_is_refused(talk):
    del talk.history[3]["content"][0]
    with pytest.raises(anthropic.BadRequestError, match=rf"messages\.5\.content\.0: .*{BOUND}"):
        await talk.create()


async def test_a_model_that_does_not_bind_accepts_the_edit(talk):
    edit_first_result(talk)
    assert (await talk.read(model="claude-sonnet-5")).stop == "complete"


async def test_the_server_drops_invalid_blocks_when_asked(talk):
    edit_first_result(talk)
    talk.body["thinking"] = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    with pytest.raises(anthropic.BadRequestError, match="needs the beta"):
        await talk.create()
    talk.body["extra_headers"] = {"anthropic-beta": BINDING_BETA}
    await talk.step()
    dropped = (await talk.create())["input_transformations"]
    assert [each["path"] for each in dropped] == ["messages.3.content.0", "messages.5.content.0"]
