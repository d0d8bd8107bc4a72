import pytest

from agent_core.agent.grounding import unverified
from agent_core.agent.reasoning import without_reasoning
from agent_core.agent.written_calls import is_written_call
from agent_core.browser.options import PageOptions
from agent_core.browser.tools import tool_specs
from agent_core.runs.summary import run_json
from agent_core.sandbox.model import Call, Reply
from storage.records import Limits
from tests.support.rig import FINISH, LOCAL, NEXT
from tui.text import unverified_note

FINISH_SPEC = {"name": "finish", "parameters": {"properties": {"answer": {}}}}
TOOLS = [*tool_specs(PageOptions()), FINISH_SPEC]
CLICK = '{"name": "click", "arguments": {"ref": "e12"}}'


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{CLICK}\n</tool_call>",
        f"I will open it. <tool_call>{CLICK}</tool_call> Then I can answer.",
        f"<tools>\n{CLICK}\n</tools>",
        '<tool_call>{"name": "search_web", "argu',
        "<tool_call>click\n<arg_key>ref</arg_key><arg_value>e1</arg_value></tool_call>",
        CLICK,
        f"[{CLICK}, {CLICK}]",
        f"Let me look.\n```json\n{CLICK}\n```\nThat should show the price.",
        f"Next: {CLICK}",
        CLICK[:-3],
        CLICK.replace('"', "'"),
        '{"name": "navigate", "parameters": {"url": "https://shop.example/"}}',
        '{"name": "search_web", "arguments": {"query": "lamp"}}',
        '{"type": "function", "function": {"name": "click", "arguments": "{}"}}',
        f'{{"tool_calls": [{{"function": {CLICK}}}]}}',
        '{"thought": "Open it.", "tool": "click", "ref": "e3"}',
        '{"action": "back"}',
        '{"click": {"ref": "e3"}}',
        'click(ref="e12")',
        "click(e12)",
        "I'll open the book: `click(ref='e12')`",
        "I will now call click(ref='e12').",
        '```python\ntype(\n  ref="e2",\n  text="lamp",\n)\n```',
        'functions.click({"ref": "e1"})',
        '[navigate(url="https://shop.example/")]',
        'click {"ref": "e1"}',
        "click e12",
        "back()",
        'finish("42")',
        f"[TOOL_CALLS] [{CLICK}]",
        '[TOOL_CALLS]click[ARGS]{"ref": "e1"}',
        '<function=click>{"ref": "e1"}</function>',
        '<function_calls>\n<invoke name="click">',
        f"<|python_tag|>{CLICK}",
        "<\uff5ctool▁calls▁begin\uff5c><\uff5ctool▁call▁begin\uff5c>function",
        'Thought: open it\nAction: click\nAction Input: {"ref": "e1"}',
    ],
)
def test_a_call_written_as_text_is_recognised(text):
    assert is_written_call(text, TOOLS)


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Lamp", "price": 3.5}',
        '{"name": "click", "version": "8.1"}',
        '[{"name": "click"}, {"name": "flask"}]',
        '{"type": "select", "options": ["a", "b"]}',
        '{"name": "grep", "arguments": ["-r"]}',
        '{"read": true, "back": "cover"}',
        'I used click(ref="e3") to open the page, and the price is 5.',
        "The price is 5, which I found with read(part=2).",
        "Click the button, then type your name (twice).",
        "read(size=-1)",
        "Use select(2)",
        "type(obj)",
        "read()",
        "history.back()",
        "To go to the last page, call back()",
        "Qwen wraps its calls in <tool_call> tags.",
        f"The API takes {CLICK} as its body.",
        "{" * 50_000,
    ],
    ids=lambda text: text[:40],
)
def test_an_answer_that_is_json_or_mentions_a_tool_is_no_call(text):
    assert not is_written_call(text, TOOLS)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("<think>It may be 41.</think>\n\n42", "42"),
        ("It may be 41.\n</think>\n42", "42"),
        ('It may be 41.</think>"42"', '"42"'),
        ("<think>It may be 41", ""),
        ("42\n<think>or else", "42"),
        ("<think>a</think>4<thinking>b</thinking>2", "42"),
        ("[THINK]a[/THINK]42", "42"),
        ("<think>\n\n</think>", ""),
        ("It reasons in <think> tags.", None),
        ("Between <think> and </think> it reasons.", None),
        ("It ends with `</think>`.", None),
        ('{"opens": "<think>", "closes": "</think>"}', None),
        ("  42\n", None),
    ],
)
def test_reasoning_is_taken_out(text, left):
    assert without_reasoning(text) == (text if left is None else left)


PAGE = """<page url="https://shop.example/item/77" title="Lamp">
[e345] link "Lamp" costs £1,051.70, was 2.400,50 €, weighs 12kg, 15 000 sold.
SKU XK-4821, UPC a897fe39b1053632.
Version 3.11.2 of 5 November 2026. Sizes: 38,40,42. Call 555-0199.
</page>"""


@pytest.mark.parametrize(
    "answer",
    [
        "It costs 1051.7, or $1,051.70, or 1 051,70.",
        "It was 2400.50 and weighs 12 kg; 15,000 were sold.",
        "11. xk4821\n12) XK\u20114821\n**13.** A897FE39B1053632\n| 14 | Lamp |\nStep 16: done, as #17",
        "There are 3 lamps, the 2nd in Q3.",
        "v3.11, that is 3.11.2, of 2026-11-05",
        "Size 40, at https://shop.example/item/77. Call 555-0199.",
        '{"price_2024": 1051.70, "sizes": [38,42]}',
        "价格是1051.70元",
        "The task's 900 is not reached.",
    ],
)
def test_what_a_page_or_the_task_held_raises_no_alarm(answer):
    assert unverified(answer, [PAGE, "Is it under 900?"]) == ()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("It costs £51.70, yes £51.70.", ("£51.70",)),
        ("XK-482, XK-48210 or ZZ-4821", ("XK-482", "XK-48210", "ZZ-4821")),
        ("a897fe39b1053633", ("a897fe39b1053633",)),
        ("345", ("345",)),
        ("1. The total is 3,452.20.\n2. It is $7, or 9% off.", ("3,452.20", "$7", "9%")),
        ("The code is:\n481.", ("481",)),
        ("Version 3.11.4, call 555-0188", ("3.11.4", "555-0188")),
        ('{"price": 10.517}', ("10.517",)),
    ],
)
def test_a_code_or_figure_from_no_page_is_named(answer, words):
    assert unverified(answer, [PAGE]) == words


async def test_a_written_call_is_sent_back_and_reasoning_is_left_out(rig, paper):
    await rig.serve(
        [Reply(f"<tools>{CLICK}</tools>"), Reply("<think>hm</think>"), Reply("<think>hm</think>Yes.")]
    )
    run = await rig.run(LOCAL, screenshots="off")
    assert (run.answer, run.unverified, paper.actions) == ("Yes.", [], [])
    told = [request["messages"][-1]["content"] for request in (await rig.requests(run))[1:]]
    assert ["tool call as text" in told[0], "was empty" in told[1]] == [True, True]


async def test_a_model_that_only_writes_its_calls_does_not_end_as_answered(rig, paper):
    await rig.serve([Reply(CLICK)] * 9)
    run = await rig.run(LOCAL)
    assert (run.status, run.answer, run.calls) == ("failed", None, 5)
    assert any("--small-model" in warning for warning in await rig.events(run, "warning"))


async def test_pages_that_were_trimmed_or_came_before_a_resume_bear_an_answer_out(rig, paper):
    answer = Call("finish", {"answer": "Facts 10 and 11 of 500 make 21."})
    await rig.serve([*[NEXT] * 13, FINISH, answer])
    settings = {"policy": "baseline", "history_budget": 1000, "screenshots": "off", "task": "Find 500 facts."}
    run = await rig.run(LOCAL, limits=Limits(steps=14), **settings)
    assert (run.status, run.unverified) == ("limit", ["42"])
    run = await rig.resume(run, Limits(steps=20))
    assert "fact 10" not in str((await rig.requests(run))[-1])
    assert (run.status, run_json(run)["unverified"]) == ("answered", ["21"])
    assert unverified_note(run).endswith(": 21")
