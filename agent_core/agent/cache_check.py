"""Three small calls that show whether the cache really hits on the user's account."""

import time
from contextlib import aclosing
from decimal import Decimal

from agent_core.agent.caller import Caller, GaveUp
from agent_core.agent.conversation import Conversation
from agent_core.agent.setup import prepare
from agent_core.agent.steering import Steering
from agent_core.config.settings import Config
from agent_core.providers.client import Client
from agent_core.providers.writing import Preamble
from agent_core.runs.limits import LimitReached, Purse
from agent_core.runs.recorder import Recorder, new_id
from agent_core.runs.spec import RunSpec
from policies.history import History, Result, Turn
from storage.records import Run
from storage.writer import Writer

CALLS = 3
MOST_COST = Decimal("0.50")  # far more than the calls cost, since each must fit in its worst case
TASK = "Check that the prompt cache hits"
_TOOL = {
    "name": "finish",
    "description": "Not needed here.",
    "parameters": {"type": "object", "properties": {}},
}


async def check_cache(writer: Writer, model: str, base_url: str | None, config: Config) -> Run:
    """The calls take a run's own path, and are recorded as one. It ends `answered` only if they hit."""
    setup = prepare(RunSpec(TASK, model, base_url=base_url, policy="keep-all"), config)
    run = Run(new_id(), TASK, model, "keep-all", time.time(), spec=setup.spec.to_json())
    recorder = Recorder(writer, run)
    preamble = Preamble(f"Run {run.id}. Answer every message with the one word: ok", [_TOOL], run.id)
    # Each number takes a token at the very least, so this passes the minimum under any tokenizer.
    opening = _numbers(max(1000, setup.model.traits.cache.minimum))
    conversation = Conversation(setup, recorder, preamble, History.begin(opening))
    recorder.start_clock()
    async with aclosing(Client(setup.account)) as client:
        caller = Caller(client, Purse(MOST_COST), recorder, conversation, Steering(setup, recorder), 60)
        try:
            problem = await _first_problem(caller, conversation)
        except GaveUp as error:
            problem = str(error)
        except LimitReached as limit:
            problem = f"the check would pass {limit}"
    if problem:
        recorder.end("failed", problem)
    else:
        recorder.end("answered", answer="The second and third call read the call before from cache.")
    return run


async def _first_problem(caller: Caller, conversation: Conversation) -> str | None:
    sent_before = 0
    for number in range(1, CALLS + 1):
        reading = (await caller.ask()).reading
        if reading.tokens is None or (sent_before and not reading.tokens.cache_reported):
            return "the server does not report cached tokens, so hits cannot be confirmed"
        if reading.tokens.cache_read < sent_before * 0.8:
            return f"call {number} read {reading.tokens.cache_read:,} of {sent_before:,} tokens from cache"
        sent_before = reading.tokens.prompt
        told = [Result("Done.", call.id) for call in reading.reply.calls] or [Result(_numbers(100))]
        conversation.add(Turn(reading.reply, tuple(told)))
    return None


def _numbers(count: int) -> str:
    return f"Ignore these numbers: {' '.join(str(1000 + n) for n in range(count))}"
