"""How much output a proxied request allows."""

from agent_core.analysis.misses import Sent
from agent_core.providers.registry import OUTPUT_LIMIT_FIELDS
from agent_core.runs.admission import ANSWER_OUTPUT
from storage.records import Json


def output_allowed(body: Json, previous: Sent | None) -> int:
    stated = [body[field] for field in OUTPUT_LIMIT_FIELDS if isinstance(body.get(field), int)]
    output = max(0, *stated) if stated else max(ANSWER_OUTPUT, 2 * previous.tokens.output if previous else 0)
    return output * max(1, body["n"]) if isinstance(body.get("n"), int) else output
