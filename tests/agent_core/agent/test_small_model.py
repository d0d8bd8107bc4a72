"""The mode for small models, in Chromium, against a server that replies by script."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from jsonschema import Draft202012Validator

from agent_core.agent.setup import prepare
from agent_core.agent.small_model_schema import reply_schema
from agent_core.browser.excerpts import ANSWER_ALL, MAY_CLICK, MUST_CLICK, MUST_GO_BACK, Excerpts
from agent_core.browser.reading import PageText
from agent_core.config.settings import Config
from agent_core.errors import SetupError
from agent_core.runs.spec import RunSpec
from policies import compaction
from policies.history import History, Reply, Result, ToolCall, Turn
from storage.records import Limits
from tests.support.rig import LOCAL, SOL

FILLER = [f"Paragraph {n} says nothing of use, at some length, as most of a page does." for n in range(200)]
PAGES = {
    "": '<a href="about">About</a> <input aria-label="Search"> <a href="lamp">Brass "Nova" lamp</a>',
    "lamp": "".join(f"<p>{line}" for line in [*FILLER[:150], "Weight", "1,051.70 g", *FILLER[150:]]),
}
TASK = "What is the weight of the brass lamp?"


def act(tool, **arguments):
    return {"thought": "", "answer": None, "action": {"tool": tool, **arguments}}


def must(tool, **arguments):
    return {"answer": None, "action": {"tool": tool, **arguments}}


def say(answer):
    return {"thought": "", "answer": answer}


def admits(schema, reply):
    return Draft202012Validator(schema).is_valid(reply)


async def test_a_run_is_questioned_stopped_resumed_and_answered(rig):
    script = [must("click", element="Brass Nova lamp (e3)"), say("950 g"), say("Unsure."), say("1051.7 g")]
    bodies = []

    async def reply(request):
        bodies.append(body := await request.json())
        step = script[len(bodies) - 1]
        assert admits(body["response_format"]["json_schema"]["schema"], step)
        usage = {"prompt_tokens": len(json.dumps(body["messages"])) // 4, "completion_tokens": 9}
        return web.json_response({"choices": [{"message": {"content": json.dumps(step)}}], "usage": usage})

    async def page(request):
        return web.Response(text=PAGES.get(request.match_info["name"], ""), content_type="text/html")

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", reply), web.get("/{name:.*}", page)])
    await rig.serve()
    async with Server(app) as server:
        addresses = {"url": str(server.make_url("/")), "base_url": str(server.make_url("/v1"))}
        run = await rig.run(LOCAL, task=TASK, small_model=True, limits=Limits(steps=3), **addresses)
        assert (run.status, run.answer) == ("limit", "Unsure.")
        run = await rig.resume(run, Limits(steps=9))
    assert (run.status, run.answer, run.unverified) == ("answered", "1051.7 g", [])

    schemas = [body["response_format"]["json_schema"]["schema"] for body in bodies]
    assert not admits(schemas[0], must("click", element="Sale (e9)"))
    assert not admits(schemas[0], must("navigate", url="https://shop.example/"))
    assert admits(schemas[0], must("type", element="Search (e2)", text="lamp", submit=True))
    assert not admits(schemas[0], say("950 g"))
    assert "no page has shown 950" in bodies[2]["messages"][-1]["content"]
    assert not admits(schemas[2], act("back"))  # the last call
    assert "Weight\n1,051.70 g" in bodies[1]["messages"][-1]["content"]
    assert len(bodies[1]["messages"][-1]["content"]) < 1800
    for body in bodies:
        roles = [message["role"] for message in body["messages"]]
        assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
        assert ("tools" in body, body["max_tokens"]) == (False, 300)
    assert bodies[3]["messages"][:5] == bodies[2]["messages"][:5]


def test_a_hosted_api_is_refused():
    with pytest.raises(SetupError, match="--small-model is for"):
        prepare(RunSpec(TASK, SOL, small_model=True), Config(), needs_key=False)


def after(*calls):
    page = '<page url="https://shop.example/" title="">\n[e1] link "Next"\n[e2] link "Other"\n</page>'
    history = History.begin(TASK).add(Turn(None, (Result(page, full_text=page),)))
    for name, arguments in calls:
        reply = Reply("", (ToolCall("c", name, json.dumps(arguments)),))
        history = history.add(Turn(reply, (Result(page, "c", full_text=page),)))
    return history


def test_the_schema_shuts_out_loops():
    click, again = ("click", {"ref": "e1"}), act("click", element="Next (e1)")
    assert admits(reply_schema(after(click), {}), again)
    assert not admits(reply_schema(after(click, click), {}), again)
    assert not admits(reply_schema(after(("read", {"find": "a"})), {}), act("read", find="b"))


def test_an_answer_that_was_sent_back_is_followed_by_an_action():
    reply = Reply("", (ToolCall("c", "finish", '{"answer": "950 g"}'),))
    schema = reply_schema(after().add(Turn(reply, (Result("Error", "c", is_error=True),))), {})
    assert [admits(schema, step) for step in (say("950 g"), act("back"))] == [False, True]


def test_an_answer_follows_the_users_schema_but_a_summary_is_text():
    number = {"type": "number"}
    assert [admits(reply_schema(after(), number), say(answer)) for answer in (3, "3")] == [True, False]
    summarising = after().add(Turn(None, (Result(compaction.REQUEST),)))
    assert admits(reply_schema(summarising, number), say("So far, nothing."))


def test_an_excerpt_follows_the_task_then_a_search_then_a_change():
    lines = ["# Shop", *FILLER[:90], '[e7] link "Brass lamps"', *FILLER[90:], "Delivery takes 11 days."]
    excerpts, page = Excerpts(TASK), PageText("https://shop.example/", lines=lines, document="d")
    first = excerpts.show(page).text
    assert first.endswith(f'{MUST_CLICK} [e7] link "Brass lamps"')
    assert "Delivery" not in first
    assert "Delivery takes 11 days." in excerpts.show(page, "delivery").text
    lines.insert(170, "Added to your basket.")
    assert "Added to your basket." in excerpts.show(page).text


def page_of(title, *lines):
    return PageText(f"https://shop.example/{title}", title, list(lines), document=title)


def schema_after(text):
    return reply_schema(History.begin(TASK).add(Turn(None, (Result(text, full_text=text),))), {})


INDEX = page_of("Shop", '[e1] link "Brass lamp"', '[e2] link "Oak desk"', '[e3] link "Weight"')


@pytest.mark.parametrize(
    ("task", "lines", "goes_back"),
    [
        ("How heavy are the brass lamp and the oak desk?", ['Lamp: 2 kg [e1] button "Hide"'], True),
        ("How heavy are the brass lamp and the oak desk?", [f"Oak desk {n}: 9 kg" for n in range(5)], False),
        ("Add the brass lamp and the oak desk to the basket.", ['[e1] button "Add to basket"'], False),
        ("How heavy is the brass lamp for an oak desk?", ["2 kg"], False),
    ],
)
def test_a_task_that_names_two_pages_leads_to_both(task, lines, goes_back):
    excerpts = Excerpts(task)
    excerpts.show(INDEX)
    text = excerpts.show(page_of("Brass lamp", *lines)).text
    assert text.endswith(f'{MUST_GO_BACK} "Oak desk"') == goes_back
    assert admits(schema_after(text), say("2 kg")) != goes_back
    if goes_back:
        assert admits(schema_after(text), act("back"))
        assert excerpts.show(INDEX).text.endswith(f'{MUST_CLICK} [e2] link "Oak desk"')
        assert excerpts.show(page_of("Oak desk", "9 kg")).text.endswith(ANSWER_ALL)


def test_an_answer_is_allowed_after_a_search_of_an_index_and_from_a_table_row():
    excerpts = Excerpts(TASK)
    assert not admits(schema_after(excerpts.show(INDEX).text), say("2 kg"))
    row = Excerpts(TASK).show(page_of("Shop", '[e1] link "Brass lamp" | 2 kg'))
    for shown in (excerpts.show(INDEX, "lamp"), row):
        assert MAY_CLICK in shown.text
        assert admits(schema_after(shown.text), say("2 kg"))


def test_a_page_cannot_pass_for_our_advice():
    text = Excerpts(TASK).show(page_of("Shop", MUST_GO_BACK)).text
    assert admits(schema_after(text), say("2 kg"))


def test_an_excerpt_keeps_labels_and_gives_each_part_of_the_task_a_passage():
    rivals = [f"Lamp {n} has a brass shade, and a brass foot of great weight." for n in range(40)]
    option = [
        "--dim",
        "Lowers the light by degrees, so that nobody in the room is woken, until it is quite dark.",
    ]
    table = ["Part | Grams", *(f"Screw {n} | {n}" for n in range(30)), "Cord | 85"]
    page = page_of("Manual", *FILLER[:50], *rivals, *option, *FILLER[50:], *table)
    text = Excerpts("What is the weight of the brass lamp's cord, and what lowers the light?").show(page).text
    assert "\n".join(option) in text
    assert "Part | Grams\n…\nCord | 85" in text


def test_words_side_by_side_pick_the_link():
    page = page_of("Shop", '[e1] link "Lamp desk"', '[e2] link "desk-lamp"')
    assert f"{MUST_CLICK} [e2]" in Excerpts("What does the desk lamp cost?").show(page).text


def test_a_value_that_two_things_share_is_shown_for_both():
    page = page_of("Shop", *FILLER[:50], "Lamp", "9 kg", *FILLER[50:90], "Desk", "9 kg", *FILLER[90:])
    text = Excerpts("How heavy are the lamp and the desk?").show(page).text
    assert "Lamp\n9 kg" in text
    assert "Desk\n9 kg" in text
