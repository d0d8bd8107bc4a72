"""What a provider's error means for the run."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from agent_core.providers.objections import refuses_images

Remedy = Literal["retry", "back_off", "too_large", "too_long", "give_up"]

_NO_QUOTA = re.compile(
    r"insufficient_quota|spend_limit|usage_limit_exceeded|credit.balance|billing_error|billing_hard_limit"
)
_TOO_LARGE = re.compile(r"request_too_large|too many images", re.I)
_TOO_LONG = re.compile(r"prompt is too long|context.(length|window|size)|exceed_context", re.I)
_CROWDED = re.compile(r"rate_limit|overloaded|slow_down")
_HINTS = {
    401: "check the API key",
    403: "the key may not use this model",
    404: "check the model's name and --base-url",
}
GATEWAY_TIMEOUTS = (504, 524)  # the provider behind the gateway may finish the call, and bill it
MESSAGE_CHARS = 400
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)  # from reading JSON of another shape


class ProviderFailure(Exception):
    def __init__(
        self,
        message: str,
        remedy: Remedy,
        *,
        billed: bool = False,
        wait: float | None = None,
        objection: str = "",
    ) -> None:
        super().__init__(message)
        self.remedy = remedy  # back_off is a retry that every run on the same key waits for
        self.billed = billed  # the provider may have started work
        self.wait = wait  # seconds that the provider asked for
        self.objection = objection  # all that the server said, if it found fault with the request itself


def from_error(status: int, body: Any, headers: Mapping[str, str]) -> ProviderFailure:
    """Status 200 stands for an error inside a stream."""
    error = body.get("error", body) if isinstance(body, dict) else body
    where = "an error in mid-stream" if status == 200 else f"HTTP {status}"
    message = f"{where}: {' '.join(error_message(error).split())[:MESSAGE_CHARS]}"
    is_billed = status == 200
    if is_billed and isinstance(error, dict) and error.get("code") in range(400, 600):
        status = error["code"]  # a gateway passes on the status that it was given
    said = " ".join(_values(error))
    remedy, hint = _judge(status, said, headers)
    objects = remedy == "give_up" and status not in (401, 402, 403, 429)
    return ProviderFailure(
        f"{message} ({hint})" if hint else message,
        remedy,
        billed=is_billed or status in GATEWAY_TIMEOUTS,
        wait=_retry_after(headers),
        objection=said if objects else "",
    )


def error_message(error: Any) -> str:
    """The sentence in an error's JSON, and with it that of the provider behind a gateway."""
    if isinstance(error, str) and error.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    if isinstance(error, list) and len(error) == 1:  # Gemini's
        error = error[0]
    if not isinstance(error, dict):
        return str(error)
    if error.get("error"):
        return error_message(error["error"])
    said, behind = str(error.get("message") or error), error.get("metadata")
    if isinstance(behind, dict) and behind.get("raw"):
        return f"{said} ({behind.get('provider_name') or 'the provider'}: {error_message(behind['raw'])})"
    return said


def _values(error: Any) -> Iterator[str]:
    """All that an error says, less the part of the request that a validation error quotes."""
    if isinstance(error, dict):
        error = [value for key, value in error.items() if key != "input"]
    if isinstance(error, list):
        for inner in error:
            yield from _values(inner)
    elif error is not None:
        yield str(error)


def _judge(status: int, error: str, headers: Mapping[str, str]) -> tuple[Remedy, str | None]:
    if status == 402 or _NO_QUOTA.search(error):
        return "give_up", "the account's quota or credit is used up"
    if status == 413 or (status == 400 and _TOO_LARGE.search(error)):
        return "too_large", None
    # Groq's objection to an output limit mentions the window too.
    if status in (200, 400) and _TOO_LONG.search(error) and "maximum value for" not in error:
        return "too_long", None
    if headers.get("x-should-retry") == "false" or refuses_images(error):
        return "give_up", None
    if status in (429, 503, 529) or (status == 200 and _CROWDED.search(error)):
        return "back_off", None
    if status >= 500 or status in (408, 409) or (status == 200 and "invalid_" not in error):
        return "retry", None
    return "give_up", _HINTS.get(status)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
