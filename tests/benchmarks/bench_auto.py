"""`auto` against the best fixed policy, over run lengths and page sizes. Simulated, by replay."""

from itertools import product

from agent_core.analysis.whatif import outcome
from agent_core.config.settings import Config
from agent_core.providers.lookup import look_up, parse_model
from policies.conditions import DEFAULT_BUDGET
from policies.history import Image, Part, Reply, Result, ToolCall, Turn
from policies.presets import WELL_KNOWN, policy_named
from policies.replay import Script, ScriptStep, filler
from tests.benchmarks.tables import print_table

MODELS = (
    "openai:gpt-6.1-sol",
    "anthropic:claude-sonnet-5-6",
    "anthropic:claude-fable-5-2",
    "anthropic:claude-haiku-5-5",
)
RIVALS = [name for name in WELL_KNOWN if name != "auto"]
LENGTHS = (10, 30, 45, 90, 150)
SUMMARISED_LENGTHS = (45, 90, 150)
PAGE_TOKENS = (500, 1100, 3000)


def script(length, page_tokens):
    shot = Image(filler(100_000), 1280, 800)
    thinking = (Part(filler(240), is_thinking=True),)
    steps = [ScriptStep((Turn.instruction("The task."), Turn(None, (Result("Start.", image=shot),))), 0, 100)]
    for n in range(1, length):
        reply = Reply("", (ToolCall(str(n), "click", '{"ref":"e12"}'),), thinking)
        page = Result(str(n).ljust(4 * page_tokens), str(n), shot)
        steps.append(ScriptStep((Turn(reply, (page,)),), 5.0 * n, 100))
    return Script(steps, fixed_tokens=1100, step_limit=200)


def cell(model, page_tokens, compact, length):
    """Every policy has the same budget, and either all of them summarise or none does."""
    steps, policies = script(length, page_tokens), [policy_named(name, compact) for name in RIVALS]
    budget = policy_named("auto").fitted_budget(DEFAULT_BUDGET, model.traits, steps.fixed_tokens)
    auto = outcome(steps, model, policy_named("auto", compact), budget)
    fixed = [outcome(steps, model, policy, budget) for policy in policies]
    best = min(one.cost for one in fixed if not one.loses_thinking)
    return f"{auto.cost / best:.2f}{'†' * bool(auto.dropped_chars)}"


def rows():
    for name, page_tokens in product(map(parse_model, MODELS), PAGE_TOKENS):
        model = look_up(name, Config())
        cases = [*((False, length) for length in LENGTHS), *((True, length) for length in SUMMARISED_LENGTHS)]
        yield name.name, f"{page_tokens:,}", *(cell(model, page_tokens, *case) for case in cases)


def main():
    lengths = [*(f"{n} calls" for n in LENGTHS), *(f"{n}, all summarise" for n in SUMMARISED_LENGTHS)]
    print_table(("Model", "Page tokens", *lengths), rows())


if __name__ == "__main__":
    main()
