"""A span for each run and each call, made from the record and sent by OpenTelemetry's SDK.

A run only ever adds to a list here. A task of its own makes the spans, and the SDK's thread sends them.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from agent_core.runs import span_attributes
from agent_core.runs.background import periodically
from storage.database import StorageError
from storage.documents import Loader
from storage.records import Call, Json, Run
from storage.writer import Record, Writer

BATCH_SECONDS = 0.5
LAST_SEND_SECONDS = 1.0  # for which a process that is ending waits for the collector
NANOSECONDS = 10**9

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Traced:
    run: Run
    span: Span


@dataclass(frozen=True, slots=True)
class _TracedCall:
    call: Call
    asked: str  # the model that the request named
    of: _Traced


class Tracing:
    def __init__(self, writer: Writer, with_content: bool) -> None:
        self._writer, self._with_content = writer, with_content
        # Not the global provider, which belongs to the program that embeds us.
        resource = Resource.create({"service.name": "cachewatch"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        sender = BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=1000 * BATCH_SECONDS)
        self._provider.add_span_processor(sender)
        self._tracer = self._provider.get_tracer("cachewatch", version("cachewatch"))
        self._runs: dict[str, _Traced] = {}  # the live ones
        self._open: dict[tuple[str, int], _TracedCall] = {}
        self._ended: list[_TracedCall] = []

    def _note(self, record: Record) -> None:
        try:
            if isinstance(record, Run):
                self._note_run(record)
            elif isinstance(record, Call):
                self._note_call(record)
        except Exception:
            log.exception("a span was lost")

    def _note_run(self, run: Run) -> None:
        if run.is_live and run.id not in self._runs:
            self._runs[run.id] = _Traced(run, self._tracer.start_span("invoke_agent cachewatch"))
        elif not run.is_live and (traced := self._runs.pop(run.id, None)):
            _end(traced.span, span_attributes.of_run(run, self._with_content), time.time())

    def _note_call(self, call: Call) -> None:
        """A call that is saved again after its end, with a price, makes no second span."""
        key, traced = (call.run_id, call.n), self._runs.get(call.run_id)
        if call.state == "pending" and traced:
            self._open.setdefault(key, _TracedCall(call, call.model or traced.run.model, traced))
        elif call.state != "pending" and (opened := self._open.pop(key, None)):
            self._ended.append(replace(opened, call=call))

    async def _make_spans(self) -> None:
        ended, self._ended = self._ended, []
        if ended and not self._writer.failure:
            with suppress(StorageError):
                await self._writer.flush()
        for traced in ended:
            try:
                await self._make_span(traced)
            except Exception:
                log.exception("a span was lost")

    async def _make_span(self, traced: _TracedCall) -> None:
        call, loader = traced.call, Loader(self._writer.database)
        detail = request = None
        with suppress(StorageError):  # the span then has the figures alone
            detail = call.detail and await loader.document(call.detail)
            request = self._with_content and call.request and await loader.document(call.request)
        attributes = span_attributes.of_call(call, traced.of.run, traced.asked, detail or {})
        if detail and request:
            attributes |= await asyncio.to_thread(span_attributes.of_content, request, detail)
        span = self._tracer.start_span(
            f"chat {attributes['gen_ai.request.model']}",
            set_span_in_context(traced.of.span),
            SpanKind.CLIENT,
            start_time=int(call.started_at * NANOSECONDS),
        )
        _end(span, attributes, call.started_at + call.seconds)

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        with self._writer.listening(self._note):
            try:
                async with periodically(self._make_spans, BATCH_SECONDS):
                    yield
            finally:
                # The SDK would wait out a dead collector's retries, and takes no shorter timeout.
                sending = threading.Thread(target=self._provider.shutdown, daemon=True)
                sending.start()
                await asyncio.to_thread(sending.join, LAST_SEND_SECONDS)
                if sending.is_alive():
                    log.warning("the collector did not take the last spans in time")


def _end(span: Span, attributes: Json, at: float) -> None:
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if attributes["error.type"]:
        span.set_status(StatusCode.ERROR)
    span.end(int(at * NANOSECONDS))
