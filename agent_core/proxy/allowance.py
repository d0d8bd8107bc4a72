"""How much output a proxied request allows."""

from agent_core.analysis.misses import Sent
from agent_core.providers.requests import Request
from agent_core.runs.admission import ANSWER_OUTPUT


def output_allowed(request: Request, previous: Sent | None) -> int:
    output, choices = request.output_limit, request.body.get("n")
    if output is None:
        output = max(ANSWER_OUTPUT, 2 * previous.tokens.output if previous else 0)
    return max(0, output) * (max(1, choices) if isinstance(choices, int) else 1)
