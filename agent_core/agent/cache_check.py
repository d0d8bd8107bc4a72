"""Three small calls that show whether the cache really hits on the user's account.

They have the shape of a real run: its system prompt, tools and policy, with tool results and screenshots.
"""

import asyncio
import time
from base64 import b64encode
from contextlib import aclosing
from decimal import Decimal
from io import BytesIO

from PIL import Image as Pillow

from agent_core.agent import prompts
from agent_core.agent.caller import Caller
from agent_core.agent.conversation import Conversation
from agent_core.agent.setup import Setup, prepare
from agent_core.agent.steering import Steering
from agent_core.config.settings import Config
from agent_core.providers.client import Client
from agent_core.runs import stops
from agent_core.runs.controls import follow_controls
from agent_core.runs.ledger import Ledger
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.oversight import oversee
from agent_core.runs.spec import RunSpec
from agent_core.runs.state import RunState, new_id
from agent_core.runs.worst_case import TotalCap
from policies.history import History, Image, Reply, Result, ToolCall, Turn
from policies.prompt import text_tokens
from storage.records import Run
from storage.writer import Writer

CALLS = 3
MOST_COST = Decimal("0.50")  # far more than the calls cost, since each must fit in its worst case
TASK = "Check that the prompt cache hits"
HITS = "The second and third call read the call before from cache."
INSTRUCTION = "This is a test of the connection. At every turn, call the read tool with no arguments."


async def check_cache(writer: Writer, model: str, base_url: str | None, config: Config) -> Run:
    """The calls take a run's own path, and are recorded as one. It ends `answered` only if they hit."""
    setup = prepare(RunSpec(TASK, model, base_url=base_url), config)
    async with oversee(writer, config) as daily:
        return await _checked(writer, setup, TotalCap(MOST_COST, daily))


async def _checked(writer: Writer, setup: Setup, total: TotalCap) -> Run:
    run = Run(new_id(), TASK, setup.spec.model, setup.policy.name, time.time(), spec=setup.spec.to_json())
    state, misses = RunState(writer, run, total), MissTracker()
    preamble = prompts.preamble(run.id, setup.page)
    conversation = Conversation(setup, state, misses, preamble, History.begin(INSTRUCTION))
    state.start_clock()
    async with aclosing(Client(setup.account)) as client, follow_controls(writer) as controls:
        steering = Steering(setup, state, misses, controls)
        caller = Caller(client, Ledger(state), conversation, steering, 60)
        try:
            with steering.stoppable():
                problem = await _first_problem(caller, conversation, setup.spec.screenshot_size)
        except (Exception, asyncio.CancelledError) as error:
            state.end(steering.stop_after(error))
        else:
            state.end(stops.FAILED(problem) if problem else stops.ANSWERED(), None if problem else HITS)
    return run


async def _first_problem(caller: Caller, conversation: Conversation, size: tuple[int, int]) -> str | None:
    # Each number takes a token at the very least, so a page passes the minimum under any tokenizer.
    page = " ".join(str(1000 + n) for n in range(max(1000, conversation.traits.cache.minimum)))
    conversation.add(Turn(None, (Result(page, image=_screenshot(size, 0)),)))
    before = None
    for number in range(1, CALLS + 1):
        reading = (await caller.ask()).reading
        tokens = reading.tokens
        if tokens is None or (before and not tokens.cache_reported):
            return "the server does not report cached tokens, so hits cannot be confirmed"
        # Each call must read one page more than the one before: the system prompt alone proves nothing.
        if before and tokens.cache_read - before.cache_read < text_tokens(page) / 2:
            words = f"call {number} read {tokens.cache_read:,} of {before.prompt:,} tokens from cache"
            return words + (", so tool results are not being cached" if number == CALLS else "")
        before = tokens
        conversation.add(_step(reading.reply, page, _screenshot(size, number), number))
    return None


def _step(reply: Reply, page: str, screenshot: Image, number: int) -> Turn:
    """The model's own call is kept where it made one, since some servers want its signature back."""
    if not reply.calls:
        reply = Reply(reply.text, (ToolCall(f"call_{number}", "read", "{}"),))
    *earlier, last = reply.calls
    return Turn(reply, (*(Result("Done.", call.id) for call in earlier), Result(page, last.id, screenshot)))


def _screenshot(size: tuple[int, int], number: int) -> Image:
    jpeg = BytesIO()
    Pillow.new("RGB", size, (255, 255, 255 - 20 * number)).save(jpeg, "JPEG")
    return Image(b64encode(jpeg.getvalue()).decode(), *size)
