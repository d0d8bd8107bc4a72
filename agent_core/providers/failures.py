"""What a provider's error means for the run."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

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
MESSAGE_CHARS = 400
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)  # from reading JSON of another shape


class ProviderFailure(Exception):
    def __init__(
        self, message: str, remedy: Remedy, *, billed: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.remedy = remedy  # back_off is a retry that every run on the same key waits for
        self.billed = billed  # the provider may have started work
        self.wait = wait  # seconds that the provider asked for


def from_error(status: int, body: Any, headers: Mapping[str, str]) -> ProviderFailure:
    """Status 200 stands for an error inside a stream."""
    error = body.get("error", body) if isinstance(body, dict) else body
    said = error.get("message") or error if isinstance(error, dict) else error
    where = "an error in mid-stream" if status == 200 else f"HTTP {status}"
    message = f"{where}: {' '.join(str(said).split())[:MESSAGE_CHARS]}"
    remedy, hint = _judge(status, str(error), headers)
    return ProviderFailure(
        f"{message} ({hint})" if hint else message, remedy, billed=status == 200, wait=_retry_after(headers)
    )


def _judge(status: int, error: str, headers: Mapping[str, str]) -> tuple[Remedy, str | None]:
    if status == 402 or _NO_QUOTA.search(error):
        return "give_up", "the account's quota or credit is used up"
    if status == 413 or (status == 400 and _TOO_LARGE.search(error)):
        return "too_large", None
    if status in (200, 400) and _TOO_LONG.search(error):
        return "too_long", None
    if re.search(r"image.{0,40}not supported|not support.{0,20}(image|multimodal)", error, re.I):
        return "give_up", "use --screenshots off with a text-only model"
    if headers.get("x-should-retry") == "false":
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
