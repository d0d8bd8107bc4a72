"""Runs and calls in OpenTelemetry's GenAI conventions. Users' dashboards depend on these names.

None stands for unknown, and is left out. A task, an answer or an error can quote a page, so each is content.
"""

from itertools import groupby
from urllib.parse import urlsplit

from agent_core.models.pricing import usd
from agent_core.providers.blocks import compact
from agent_core.providers.registry import api_named
from policies.prompt import Block
from storage.records import Call, Json, Run
from storage.rows import to_cell

CONTENT_CHARS = 32_000  # of a prompt's messages, the newest first: collectors refuse large requests
_FINISH_REASONS = {"complete": "stop", "truncated": "length", "refused": "content_filter"}


def of_run(run: Run, with_content: bool) -> Json:
    """Its totals have names of their own, or a backend that adds up the calls' would count them twice."""
    attributes = _shared(run, run.model) | {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "cachewatch",
        "error.type": run.stop_kind if run.status not in ("answered", "closed") else None,
        "cachewatch.run.status": run.status,
        "cachewatch.run.policy": run.policy,
        "cachewatch.run.calls": run.calls,
        "cachewatch.run.cost_usd": usd(run.cost),
        "cachewatch.run.wasted_usd": None if run.cost is None else usd(run.wasted),
        "cachewatch.run.cache_share": run.tokens.cache_share,
        "cachewatch.estimated": run.estimated,
    }
    if with_content:
        attributes["gen_ai.input.messages"] = _json([{"role": "user", "parts": [_text(run.task)]}])
    if with_content and run.answer:
        attributes["gen_ai.output.messages"] = _reply([_text(run.answer)], "stop")
    return attributes


def of_call(call: Call, run: Run, asked: str, detail: Json) -> Json:
    tokens, miss, response = call.tokens, call.miss, detail.get("response", {})
    read, written = (tokens.cache_read, tokens.cache_write) if tokens.cache_reported else (None, None)
    finish = _finish_reason(detail) if call.state == "done" else None
    return _shared(run, asked) | {
        "gen_ai.operation.name": "chat",
        "gen_ai.response.model": None if call.state == "rejected" else _name(call.model or asked),
        "gen_ai.response.id": to_cell(response["id"]) if isinstance(response.get("id"), str) else None,
        "gen_ai.response.finish_reasons": finish and [finish],
        "gen_ai.usage.input_tokens": tokens.prompt,
        "gen_ai.usage.output_tokens": tokens.output,
        "gen_ai.usage.cache_read.input_tokens": read,
        # The conventions renamed this one, and backends know one name or the other.
        "gen_ai.usage.cache_creation.input_tokens": written,
        "gen_ai.usage.cache_write.input_tokens": written,
        "server.address": urlsplit(run.spec.get("base_url") or "").hostname,
        "error.type": None if call.state == "done" else call.state,
        "cachewatch.call.number": call.n,
        "cachewatch.call.kind": call.kind,
        "cachewatch.cost_usd": usd(call.cost),
        "cachewatch.estimated": call.estimated,
        "cachewatch.miss.cause": miss and miss.cause,
        "cachewatch.miss.tokens": miss and miss.tokens,
        "cachewatch.miss.wasted_usd": miss and usd(miss.wasted),
    }


def of_content(request: Json, detail: Json) -> Json:
    """The text of the request and the reply. Images are only named."""
    blocks = api_named(detail["api"]).prompt_reader().read(request).blocks
    system = [_text(block.text) for block in blocks if block.section == "system"]
    history = _newest([block for block in blocks if block.section == "messages"])
    messages = [
        {"role": role or "user", "parts": [_text(block.text) for block in run_of_blocks]}
        for role, run_of_blocks in groupby(history, lambda block: block.role)
    ]
    reply = [_text(detail["words"])] if detail.get("words") else []
    reply += [{"type": "tool_call", **tool} for tool in detail.get("tool_calls", ())]
    return {
        "gen_ai.system_instructions": _json(system) if system else None,
        "gen_ai.input.messages": _json(messages),
        "gen_ai.output.messages": _reply(reply, _finish_reason(detail)) if reply else None,
    }


def _shared(run: Run, model: str) -> Json:
    return {
        "gen_ai.provider.name": model.partition(":")[0],
        "gen_ai.request.model": _name(model),
        "gen_ai.conversation.id": run.id,
        "cachewatch.simulated": run.simulated,
        **{f"cachewatch.tag.{key}": value for key, value in run.tags.items()},
    }


def _name(model: str) -> str:
    return str(to_cell(model.partition(":")[2]))


def _finish_reason(detail: Json) -> str | None:
    is_tool_call = detail.get("stop") == "complete" and detail.get("tool_calls")
    return "tool_call" if is_tool_call else _FINISH_REASONS.get(detail.get("stop", ""))


def _newest(blocks: list[Block]) -> list[Block]:
    start, size = len(blocks), 0
    while start and size < CONTENT_CHARS:
        start -= 1
        size += len(blocks[start].text)
    return blocks[start:]


def _text(text: str) -> Json:
    return {"type": "text", "content": text[:CONTENT_CHARS] + "…" * (len(text) > CONTENT_CHARS)}


def _reply(parts: list[Json], finish_reason: str | None) -> str:
    return _json([{"role": "assistant", "parts": parts, "finish_reason": finish_reason or "error"}])


def _json(value: list[Json]) -> str:
    """A lone surrogate would make the exporter drop a whole batch."""
    return str(to_cell(compact(value)))
