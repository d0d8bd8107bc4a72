"""Servers' objections, in the words that public reports quote."""

import json

import pytest

from agent_core.config.settings import Config
from agent_core.providers.failures import from_error
from agent_core.providers.lookup import look_up, parse_model
from agent_core.providers.objections import refuses_images
from agent_core.providers.requests import RequestWriter
from agent_core.providers.writing import Preamble
from policies.history import History, Part, Reply, Result, ToolCall, Turn
from policies.plan import Plan

CLAUDE, GPT, LOCAL = "anthropic:claude-sonnet-5-6", "openai:gpt-6.1-sol", "compatible:local"
GATEWAY_GPT, GATEWAY_CLAUDE = "compatible:openai/gpt-6.1-sol", "compatible:anthropic/claude-sonnet-5.6"
TOOL = {"name": "click", "description": "Click.", "parameters": {"type": "object", "properties": {}}}
CALL = ToolCall("c1", "click", "{}")


class Talk:
    def __init__(self, model, *parts):
        self.writer = RequestWriter(look_up(parse_model(model), Config()), Preamble("Be brief.", [TOOL], "k"))
        history = History.begin("Go.").add(Turn(Reply("", (CALL,), parts), (Result("A page.", "c1"),)))
        self.plan = Plan(history, frozenset({1}))

    @property
    def request(self):
        return self.writer.write(self.plan, 16_384, {"id": "r1"})

    @property
    def body(self):
        return json.loads(self.writer.encode(self.request.body))

    def hear(self, error, status=400):
        failure = from_error(status, {"error": {"message": error}} if isinstance(error, str) else error, {})
        return self.writer.adapt(failure.objection, self.request)

    def sends(self, name):
        return f'"{name}":' in json.dumps(self.body)


@pytest.mark.parametrize(
    "wording",
    [
        "{}: Extra inputs are not permitted",
        "Unknown parameter: '{}'.",
        "Unrecognized request argument supplied: {}",
        "Unsupported parameter: '{}' is not supported with this model.",
        "'messages.2' : for 'role:assistant' the following must be satisfied[(property '{}' is unsupported)]",
        'Invalid JSON payload received. Unknown name "{}": Cannot find field.',
        "Failed to deserialize the JSON body into the target type: unknown field `{}`",
        "Malformed input request: #: extraneous key [{}] is not permitted",
        "Additional properties are not allowed ('{}' was unexpected)",
        "litellm.UnsupportedParamsError: bedrock does not support parameters: ['{}']",
    ],
)
def test_a_refused_field_goes_once_and_alone(wording):
    for model, name in [
        (CLAUDE, "diagnostics"),
        (CLAUDE, "cache_control"),
        (CLAUDE, "thinking"),
        (GPT, "prompt_cache_key"),
        (GPT, "prompt_cache_options"),
        (GATEWAY_GPT, "prompt_cache_breakpoint"),
        (LOCAL, "stream_options"),
    ]:
        talk = Talk(model)
        kept = talk.body.keys() - {name}
        assert talk.sends(name)
        assert name in talk.hear(wording.format(name))
        assert (talk.sends(name), talk.body.keys()) == (False, kept)
        assert talk.hear(wording.format(name)) is None


def test_a_validation_error_that_quotes_the_request_costs_only_the_field_that_it_names():
    talk = Talk(GATEWAY_GPT)
    detail = {"type": "extra_forbidden", "loc": ["body", "stream_options"], "input": talk.body}
    assert "stream_options" in talk.hear({"detail": [detail]}, 422)
    assert talk.body["max_completion_tokens"] == 16_384


def test_a_nested_field_goes_without_its_parent():
    talk = Talk(GPT)
    talk.hear("Unknown parameter: 'prompt_cache_options.comparison_response_id'.")
    assert talk.body["prompt_cache_options"] == {"mode": "explicit"}


def test_without_breakpoints_the_cache_goes_back_to_implicit_mode():
    talk = Talk(GPT)
    talk.hear("Unknown parameter: 'input[0].content[0].prompt_cache_breakpoint'.")
    assert talk.body["prompt_cache_options"]["mode"] == "implicit"


@pytest.mark.parametrize(
    ("model", "first", "second"),
    [(LOCAL, "max_tokens", "max_completion_tokens"), (GATEWAY_GPT, "max_completion_tokens", "max_tokens")],
)
def test_the_output_limit_changes_its_name_once_and_never_goes(model, first, second):
    talk = Talk(model)
    assert talk.hear(f"Unsupported parameter: '{first}' is not supported. Use '{second}' instead.")
    assert talk.hear(f"Unknown parameter: '{second}'.") is None
    assert (talk.body.get(first), talk.body[second]) == (None, 16_384)


@pytest.mark.parametrize(("model", "name"), [(CLAUDE, "max_tokens"), (GPT, "max_output_tokens")])
def test_an_output_limit_with_no_other_name_stays(model, name):
    assert Talk(model).hear(f"Unsupported parameter: {name}") is None


@pytest.mark.parametrize(
    "wording",
    [
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "max_tokens is too large: 16384. This model supports at most 8192 completion tokens.",
        "max_tokens: 16384 > 8192, which is the maximum allowed for claude-3-5-haiku-20241022",
        "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than "
        "the `context_window` for this model",
        "it has a maxOutputTokens value of 16384 but the supported range is from 1 to 8193 (exclusive).",
    ],
)
def test_an_output_limit_that_is_too_high_is_lowered_and_not_renamed(wording):
    talk = Talk(LOCAL)
    assert talk.hear(wording)
    assert talk.body["max_tokens"] == 8192


def test_a_bad_value_for_the_output_limit_does_not_rename_it():
    assert Talk(LOCAL).hear("Invalid max_tokens: it must be greater than 0") is None


def test_a_field_of_a_reply_is_no_longer_sent_back_once_refused():
    call = {"id": "c1", "type": "function", "extra_content": {"a": 1}}
    talk = Talk(LOCAL, Part(json.dumps({"reasoning": "Hm.", "tool_calls": [call]})))
    assert talk.hear("property 'reasoning' is unsupported")
    assert talk.hear("messages.2.tool_calls.0.extra_content: Extra inputs are not permitted")
    assert talk.body["messages"][2].keys() == {"role", "content", "tool_calls"}
    assert talk.body["messages"][2]["tool_calls"][0].keys() == {"id", "type", "function"}


@pytest.mark.parametrize(
    ("model", "objection", "status"),
    [
        (LOCAL, "The model `local` does not exist.", 404),
        (LOCAL, "property 'tools' is unsupported", 400),
        (LOCAL, "Invalid key, so stream_options is not allowed", 401),
        (CLAUDE, "messages.1.content.0: Invalid `signature` in `thinking` block", 400),
        (CLAUDE, "A maximum of 4 blocks with cache_control may be provided. Found 5.", 400),
    ],
)
def test_other_objections_change_nothing(model, objection, status):
    assert Talk(model).hear(objection, status) is None


def test_claudes_marker_is_inside_a_tool_result_then_on_it_then_gone():
    talk = Talk(GATEWAY_CLAUDE)
    assert "cache_control" in talk.body["messages"][-1]["content"][-1]
    assert talk.hear("cache_control may not be specified within `tool_result.content`.")
    assert "cache_control" in talk.body["messages"][-1]
    assert talk.hear("for 'role:tool' property 'cache_control' is unsupported")
    assert not talk.sends("cache_control")


@pytest.mark.parametrize(
    ("status", "wording", "is_text_only"),
    [
        (400, "messages[1]: unknown variant `image_url`, expected `text`", True),
        (400, "This model does not support image input", True),
        (400, "Invalid content type. image_url is only supported by certain models.", True),
        (400, "qwen3 is not a multimodal model", True),
        (400, "messages[2].content must be a string", True),
        (400, "At most 0 image(s) may be provided in one prompt.", True),
        (404, "No endpoints found that support image input", True),
        (500, "image input is not supported - hint: you may need to provide the mmproj", True),
        (500, "this model is missing data required for image input", True),
        (400, "The image format is not supported", False),
    ],
)
def test_a_text_only_model_is_recognised(status, wording, is_text_only):
    failure = from_error(status, {"error": {"message": wording}}, {})
    assert refuses_images(failure.objection) == is_text_only


def test_a_gateway_passes_on_the_words_and_the_status_of_the_provider_behind_it():
    behind = {"provider_name": "Azure", "raw": json.dumps({"error": {"message": "Bad schema."}})}
    error = {"message": "Provider returned error", "code": 400, "metadata": behind}
    failure = from_error(200, error, {})
    assert str(failure).endswith("Provider returned error (Azure: Bad schema.)")
    assert failure.remedy == "give_up"
    assert from_error(200, error | {"code": 429}, {}).remedy == "back_off"
