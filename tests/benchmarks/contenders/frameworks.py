"""An agent of pydantic-ai, LangGraph or the OpenAI Agents SDK at its defaults, with telemetry off.

Arguments: LIBRARY PROVIDER MODEL, then a URL=WAY for each run. A WAY is `loop` for one conversation or
`once` for separate calls, with `+setting` to use the setting that cachewatch's advice names.
"""

import asyncio
import os
import sys

LIBRARY, PROVIDER, MODEL, *RUNS = sys.argv[1:]
SYSTEM = "Work with care, and say what you see.\n" * 210
ONE_SHOT_CALLS = 30
os.environ |= {
    "DO_NOT_TRACK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
}


def read_page(number: int) -> str:
    """Read a page of the catalogue."""
    return f"Page {number:02}." * 250


def pydantic_ai(setting):
    from pydantic_ai import Agent
    from pydantic_ai.usage import UsageLimits

    names = {
        ("anthropic", "loop"): "anthropic_cache",
        ("anthropic", "once"): "anthropic_cache_instructions",
        ("openai", "once"): "openai_cache_instructions",
    }
    settings = {names[PROVIDER.removesuffix("-chat"), setting]: True} if setting else {}
    if PROVIDER == "openai-chat":
        settings["thinking"] = False  # with it on, pydantic-ai refuses to send tools there
    model = f"{'openai-responses' if PROVIDER == 'openai' else PROVIDER}:{MODEL}"
    agent = Agent(model, instructions=SYSTEM, tools=[read_page], model_settings=settings)
    return lambda task: agent.run(task, usage_limits=UsageLimits(request_limit=100))


def langgraph(setting):
    from langchain.agents import create_agent
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    middleware = [AnthropicPromptCachingMiddleware()] if setting else []
    agent = create_agent(f"{PROVIDER}:{MODEL}", [read_page], system_prompt=SYSTEM, middleware=middleware)
    return lambda task: agent.ainvoke({"messages": [task]}, {"recursion_limit": 200})


def openai_agents(setting):
    from agents import Agent, RunConfig, Runner, function_tool

    agent = Agent("Reader", instructions=SYSTEM, model=MODEL, tools=[function_tool(read_page)])
    return lambda task: Runner.run(agent, task, max_turns=100, run_config=RunConfig(tracing_disabled=True))


async def main():
    for run in RUNS:
        url, _, way = run.partition("=")
        shape, _, has_setting = way.partition("+")
        os.environ |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1"}
        ask = {"pydantic-ai": pydantic_ai, "LangGraph": langgraph, "OpenAI Agents SDK": openai_agents}[
            LIBRARY
        ](shape if has_setting else None)
        tickets = [f"Ticket {n}: " + f"word{n} " * 60 for n in range(ONE_SHOT_CALLS)]
        for task in ["Read the catalogue."] if shape == "loop" else tickets:
            await ask(task)


asyncio.run(main())
