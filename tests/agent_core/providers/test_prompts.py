import base64
import io
import random

import pytest
from PIL import Image

from agent_core.providers.blocks import image_size
from agent_core.providers.chat import CHAT
from agent_core.providers.messages import MESSAGES
from agent_core.providers.responses import RESPONSES

MARK = {"cache_control": {"type": "ephemeral"}}


def picture(kind, width=1280, height=800):
    file = io.BytesIO()
    noise = Image.frombytes("L", (400, 400), random.Random(0).randbytes(160_000))
    canvas = Image.new("L", (width, height))
    canvas.paste(noise)  # so that the file is longer than the part that is read first
    canvas.save(file, kind)
    return base64.b64encode(file.getvalue()).decode()


def user(*content):
    return {"role": "user", "content": list(content)}


def key(api, **body):
    return api.prompt_reader().read(body).prefix_keys[-1]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_an_image_is_measured_in_every_accepted_format(kind):
    assert image_size(f"data:image/x;base64,{picture(kind, 640, 480)}") == (640, 480)


def test_a_screenshot_costs_what_each_provider_documents():
    data = picture("JPEG")
    claude = MESSAGES.prompt_reader().read({"messages": [user({"type": "image", "source": {"data": data}})]})
    image = {"type": "input_image", "image_url": f"data:image/jpeg;base64,{data}"}
    assert (claude.tokens, RESPONSES.prompt_reader().read({"input": [user(image)]}).tokens) == (1334, 1200)


def test_a_marker_or_the_short_form_of_text_is_not_an_edit():
    marked = user({"type": "text", "text": "Hello", **MARK})
    assert key(MESSAGES, messages=[marked]) == key(MESSAGES, messages=[{"role": "user", "content": "Hello"}])


def test_the_order_of_tool_arguments_is_part_of_the_prefix():
    def called(arguments):
        call = {"type": "tool_use", "id": "t", "name": "click", "input": arguments}
        return key(MESSAGES, messages=[{"role": "assistant", "content": [call]}])

    assert called({"a": 1, "b": 2}) != called({"b": 2, "a": 1})


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"model": "other"}, []),
        ({"tools": [{"name": "other"}]}, []),
        ({"system": "Other."}, ["tools"]),
        ({"speed": "fast"}, ["tools"]),
        ({"tool_choice": {"type": "none"}}, ["tools", "system"]),
        ({"output_config": {"effort": "low"}}, ["tools", "system"]),
        ({"max_tokens": 5}, ["tools", "system", "messages"]),
    ],
)
def test_what_a_change_leaves_of_an_anthropic_prefix(change, kept):
    body = {"model": "m", "tools": [{"name": "t"}], "system": "S.", "messages": [{"content": "Hi"}]}
    old, new = (MESSAGES.prompt_reader().read(each) for each in (body, body | change))
    assert [block.section for block in old.blocks[: old.shared_blocks(new)] if block.tokens] == kept


def test_the_lifetime_of_a_request_goes_to_its_explicit_and_implicit_breakpoints():
    text = {"type": "input_text", "text": "Hello"}
    items = [user(text | {"prompt_cache_breakpoint": {"mode": "explicit"}}), user(text), user(text)]
    prompt = RESPONSES.prompt_reader().read({"input": items, "prompt_cache_options": {"ttl": "12h"}})
    assert [block.marker for block in prompt.blocks if block.tokens] == [43_200, None, 43_200]


def test_a_gateway_marker_may_sit_on_a_whole_tool_message():
    message = {"role": "tool", "tool_call_id": "c", "content": "Done.", **MARK}
    assert CHAT.prompt_reader().read({"messages": [message]}).blocks[-1].marker == 300
