"""Runs and calls as JSON. Scripts depend on these shapes: keys may be added, but never changed."""

from datetime import UTC, datetime

from agent_core.models.pricing import usd
from storage.records import Call, Json, Miss, Pruned, Run, Tokens


def run_json(run: Run) -> Json:
    return {
        "id": run.id,
        "status": run.status,
        "reason": run.reason,
        "answer": run.answer,
        "table": run.table_rows,
        "task": run.task,
        "model": run.model,
        "models": run.models,
        "policy": run.policy,
        "client": run.client,
        "idle": run.is_idle,
        "simulated": run.simulated,
        "tags": run.tags,
        "started": timestamp(run.created_at),
        "seconds": round(run.active_seconds, 3),
        "calls": run.calls,
        "cost_usd": usd(run.cost),
        "estimated": run.estimated,
        "no_cache_usd": usd(run.no_cache_cost),
        "tokens": tokens_json(run.tokens),
        "cache_share": run.tokens.cache_share,
        "repair": _repair_json(run) if run.source == "proxy" else None,
        "drift": run.drift,
        "unverified": run.unverified,
        "follows": run.spec["follows"][-1] if run.spec.get("follows") else None,
        "parameters": parameters_of(run),
        "approval": run.approval and run.approval.action,
    }


def parameters_of(run: Run) -> dict[str, str] | None:
    """The values that a replay was given."""
    return routine["values"] if (routine := run.spec.get("routine")) else None


def full_json(run: Run, calls: list[Call]) -> Json:
    return run_json(run) | {"call_log": [call_json(call) for call in calls]}


def call_json(call: Call) -> Json:
    return {
        "n": call.n,
        "model": call.model,
        "kind": call.kind,
        "state": call.state,
        "tokens": tokens_json(call.tokens),
        "cost_usd": usd(call.cost),
        "estimated": call.estimated,
        "seconds": round(call.seconds, 3),
        "pruned": call.pruned and _pruned_json(call.pruned),
        "miss": call.miss and _miss_json(call.miss),
        "repairs": call.repairs,
        "repair_saving_usd": usd(call.repair_saving),
        "error": call.error,
    }


def tokens_json(tokens: Tokens) -> Json:
    return {
        "uncached": tokens.uncached,
        "cache_read": tokens.cache_read,
        "cache_write": tokens.cache_write,
        "output": tokens.output,
    }


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _repair_json(run: Run) -> Json:
    return {"applied": run.repaired, "saving_usd": usd(run.repair_saving), "estimated": True}


def _pruned_json(pruned: Pruned) -> Json:
    return {
        "reason": pruned.reason,
        "screenshots": pruned.screenshots,
        "chars": pruned.chars,
        "thinking_blocks": pruned.thinking_blocks,
        "tokens_before": pruned.tokens_before,
        "tokens_after": pruned.tokens_after,
    }


def _miss_json(miss: Miss) -> Json:
    return {
        "cause": miss.cause,
        "where": miss.where,
        "wasted_usd": usd(miss.wasted),
        "before": miss.before,
        "after": miss.after,
    }
