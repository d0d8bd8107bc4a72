"""`auto` against the best fixed policy, over run lengths and page sizes. Simulated, by replay."""

from agent_core.analysis.whatif import outcome
from agent_core.config.settings import Config
from agent_core.models.catalogue import look_up
from agent_core.models.families import ModelName
from policies.conditions import DEFAULT_BUDGET
from policies.history import Image, Part, Reply, Result, ToolCall, Turn
from policies.presets import POLICIES
from policies.replay import Script, ScriptStep, filler

MODELS = (
    "openai:gpt-6.1-sol",
    "anthropic:claude-sonnet-5-6",
    "anthropic:claude-fable-5-2",
    "anthropic:claude-haiku-5-5",
)
LENGTHS = (10, 20, 30, 45, 60, 90, 150)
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


def cell(model, length, page_tokens):
    steps = script(length, page_tokens)
    auto, *fixed = (outcome(steps, model, policy, DEFAULT_BUDGET) for policy in POLICIES)
    best = min(one.cost for one in fixed if not one.loses_thinking)
    return f"{auto.cost / best:.2f}{'†' * bool(auto.summaries)}"


def main():
    print(f"| Model | Page tokens | {' | '.join(f'{n} calls' for n in LENGTHS)} |")
    print("|---" * (2 + len(LENGTHS)) + "|")
    for name in map(ModelName.parse, MODELS):
        model = look_up(name, Config())
        for page_tokens in PAGE_TOKENS:
            cells = (cell(model, length, page_tokens) for length in LENGTHS)
            print(f"| {name.name} | {page_tokens:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
