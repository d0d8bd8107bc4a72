"""Seeded agents with random faults share one proxy. The model must read just what each of them sent."""

import asyncio
import json
import random

from tests.agent_core.proxy.repair.agents import APIS, Agent, model
from tests.agent_core.proxy.rig import before_sandbox

SEEDS = range(24)
CACHE_FIELDS = ("cache_control", "prompt_cache_breakpoint", "prompt_cache_options", "prompt_cache_key")


def random_agent(seed):
    dice, api = random.Random(seed), APIS[seed % 3]
    faults = {
        "marks": dice.choice(["end", "none", "system", "four"]),
        "ttl": dice.choice([None, "1h"]),
        "screenshots": dice.choice([0, 1, 1, 3]),
        "screenshot_apart": dice.random() < 0.5,
        "prunes_every": dice.choice([1, 1, 3]),
        "shuffles_tools": dice.random() < 0.3,
        "clock": dice.choice([0, 0, 0, 0, 1, 2]),
        "window": dice.choice([None, None, None, 2]),
        "new_keys": dice.random() < 0.2,
        "restarts_every": dice.choice([None, None, None, 1, 3]),
        "page_tokens": dice.choice([20, 300]),
    }
    name = dice.choice([None, "claude-sonnet-5"]) if api == "chat" else None
    if api == "messages" and not (faults["screenshots"] or faults["clock"] or faults["window"]):
        name = "claude-sonnet-5-6"  # which refuses thinking that was signed over another prompt
    return Agent(api, name, calls=8, seed=seed, **faults)


def as_read(value, key=None):
    """A body less its cache fields, with its tools sorted and each lone text part as a string."""
    if isinstance(value, dict):
        return {name: as_read(inner, name) for name, inner in value.items() if name not in CACHE_FIELDS}
    if not isinstance(value, list):
        return value
    items = [as_read(item) for item in value]
    if len(items) == 1 and items[0].keys() == {"type", "text"} and items[0]["type"] in ("text", "input_text"):
        return items[0]["text"]
    return sorted(items, key=json.dumps) if key == "tools" else items


async def test_the_model_reads_the_same_conversation(tmp_path):
    agents = [random_agent(seed) for seed in SEEDS]
    async with before_sandbox(tmp_path, {"model": model, "keep_bodies": True}, repair=True) as rig:
        sent = await asyncio.gather(*(agent.run(rig.url) for agent in agents))
    assert [entry.refused for entry in rig.box.ledger if entry.status != 200] == []
    assert not [line for line in rig.said if "left out" in line]
    received = [(json.dumps(entry.body), entry.body) for entry in rig.box.ledger]
    changed = 0
    for agent, bodies in zip(agents, sent, strict=True):
        own = [body for text, body in received if f"shop {agent.seed}." in text]
        assert list(map(as_read, own)) == list(map(as_read, bodies)), agent
        changed += own != bodies
    assert changed > len(agents) * 0.7
