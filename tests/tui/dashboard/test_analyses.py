from agent_core.config.settings import Config
from agent_core.providers.lookup import look_up, parse_model
from agent_core.providers.messages import MESSAGES
from agent_core.providers.requests import Request
from agent_core.runs.ledger import Ledger
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.state import RunState
from storage.records import Tokens
from tests.support.dashboard import add_run, dashboard, paste, press, sees


def record_an_agent_with_a_clock(writer, *, keep_content=True, **fields):
    """A proxied agent whose system prompt tells the time, so that every call writes the cache anew."""
    run = add_run(writer, "aaaa1111", "proxy", 0, source="proxy", **fields)
    ledger, misses = Ledger(RunState(writer, run), keep_content=keep_content), MissTracker()
    model, history = look_up(parse_model(run.model), Config()), []
    for step in range(6):
        history.append({"role": "user", "content": f"Page {step} lists books. " * 400})
        body = {
            "system": f"It is 12:00:0{step}.",
            "messages": [*history],
            "cache_control": {"type": "ephemeral"},
        }
        prompt = MESSAGES.prompt_reader().read(body)
        usage = {"input_tokens": 3, "cache_creation_input_tokens": prompt.tokens, "output_tokens": 5}
        reply = {"role": "assistant", "content": [{"type": "text", "text": f"Read page {step}."}]}
        request = Request(MESSAGES, model, body, prompt)
        opened = ledger.begin(request, ledger.worst_case(request, misses, 100), misses)
        if keep_content:
            ledger.keep_request(opened)
        response = reply | {"usage": usage | {"cache_read_input_tokens": 0}}
        ledger.settle(opened, MESSAGES.read_response(response), response, "done")
        history.append(reply)


async def test_a_proxied_run_has_advice_and_our_own_has_none(writer):
    record_an_agent_with_a_clock(writer)
    add_run(writer, "bbbb2222", calls=0, age=-1)
    async with dashboard(writer, "enter") as pilot:
        await press(
            pilot, "6", then=[" lost · a clock in the system prompt changes every call", "Leave it out"]
        )
        await press(pilot, "escape", "right", "enter", "6", then=["bbbb2222", "What if"], without=["Advice"])


async def test_advice_says_when_its_dollars_are_simulated(writer):
    record_an_agent_with_a_clock(writer, simulated=True)
    async with dashboard(writer, "enter", "6") as pilot:
        await sees(pilot, " lost (simulated) · a clock")


async def test_a_run_without_cache_counters_is_not_called_sound(writer):
    add_run(writer, "aaaa1111", "proxied", 0, source="proxy", tokens=Tokens(5000))
    async with dashboard(writer, "enter", "6") as pilot:
        await sees(pilot, "no cache counters", without=["Nothing to fix"])


async def test_what_if_compares_policies_also_at_another_models_prices(writer):
    record_an_agent_with_a_clock(writer)
    async with dashboard(writer, "enter", read_only=True) as pilot:
        table = ["stand here for comparison", "assume the same actions", "keep-all", "history-only"]
        await press(pilot, "5", then=[*table, "On anthropic:claude-sonnet-5-6"], without=["Recommended"])
        await pilot.press("a")
        await paste(pilot, "nonsense")
        await press(pilot, "enter", then=["✕ ", "another model's prices"])
        await paste(pilot, "openai:gpt-6.1-sol")
        await press(pilot, "enter", then=[*table, "On openai:gpt-6.1-sol"])


async def test_what_if_says_why_a_run_cannot_be_replayed(writer):
    record_an_agent_with_a_clock(writer, keep_content=False)
    async with dashboard(writer, "enter", "5") as pilot:
        await sees(pilot, "recorded without its content")
