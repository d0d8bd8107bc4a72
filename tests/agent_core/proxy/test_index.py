"""The index spares comparisons, and never hides a match."""

import random

from agent_core.providers.messages import MESSAGES
from agent_core.proxy.matching import Matcher, Shape
from tests.agent_core.proxy.rig import BODY, REPLY, before_stub

LINES = ["Sort this ticket.", "Answer in JSON.", "The lamp is broken again.", "billing_question", "ok"]


def test_a_request_that_matches_a_conversation_shares_a_key_with_it():
    dice, matches = random.Random(1), 0

    def text():
        return "\n".join(dice.choices(LINES, k=dice.randint(1, 4)))

    def shape(turns):
        messages = [{"role": ("user", "assistant")[n % 2], "content": text()} for n in range(2 * turns + 1)]
        return Shape.of(MESSAGES.prompt_reader().read(BODY | {"messages": messages}))

    for _ in range(1500):
        matcher, request = Matcher(shape(dice.random() < 0.2)), shape(0)
        if dice.random() < 0.5:
            matcher.follow(shape(dice.random() < 0.2))
        if dice.random() < 0.3:
            reply = REPLY | {"content": [{"type": "text", "text": text()}]}
            matcher.note_reply(MESSAGES.read_response(reply))
        if matcher.match(request, takes_repeat=True):
            matches += 1
            assert set(matcher.keys()) & set(request.keys())
    assert matches > 100


async def test_separate_calls_under_one_name_are_not_compared_with_each_other(tmp_path, monkeypatch):
    compared, match = [], Matcher.match
    monkeypatch.setattr(Matcher, "match", lambda *args, **more: compared.append(1) or match(*args, **more))
    async with before_stub(tmp_path) as rig:
        for n in (*range(10), 3):
            message = {"role": "user", "content": f"Sort this ticket.\nNumber {n}.\nAnswer in JSON."}
            await rig.post(BODY | {"system": f"Rules {n}.", "messages": [message]}, "/run/job/v1/messages")
        [run] = await rig.runs(11)
    assert (run.calls, len(compared)) == (11, 1)
