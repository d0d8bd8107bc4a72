"""Whether to send traces. OpenTelemetry's own variables say so, and its SDK is imported only then."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from agent_core.errors import SetupError
from storage.writer import Writer

PROTOCOL = "http/protobuf"
CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _exporter_setting(name: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _setting(f"OTEL_EXPORTER_OTLP_{name}")


def is_wanted() -> bool:
    is_off = _setting("OTEL_SDK_DISABLED") == "true" or _setting("OTEL_TRACES_EXPORTER") == "none"
    return bool(_exporter_setting("ENDPOINT")) and not is_off


def sends_content() -> bool:
    return _setting(CONTENT_VARIABLE) in ("true", "span_only", "span_and_event")


def check() -> None:
    """Raises `SetupError` if traces cannot be sent as the variables ask. It is slow the first time."""
    if not _exporter_setting("ENDPOINT").startswith(("http://", "https://")):
        raise SetupError("the OTLP endpoint must be an http(s) address, such as http://127.0.0.1:4318")
    if _exporter_setting("PROTOCOL") not in ("", PROTOCOL):
        raise SetupError(f"the OTLP protocol must be {PROTOCOL}")
    try:
        import_module("agent_core.runs.tracing")
    except ImportError:
        raise SetupError("an OTLP endpoint is set, but the extra cachewatch[otel] is not installed") from None


@asynccontextmanager
async def send_traces(writer: Writer) -> AsyncIterator[None]:
    """The variables may be meant for another program, so one that cannot be followed stops no run."""
    try:
        await asyncio.to_thread(check)
        from agent_core.runs.tracing import Tracing

        tracing = Tracing(writer, sends_content())
    except (SetupError, ValueError) as error:  # the SDK raises the second for a bad variable
        words = f"no traces are sent: {error}"
        logging.getLogger(__name__).warning(words)
        if writer.on_notice:
            writer.on_notice(words)
    else:
        async with tracing.following():
            yield
        return
    yield
