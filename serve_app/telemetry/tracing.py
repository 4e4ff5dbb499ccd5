"""Setting up OpenTelemetry from the standard variables, and carrying a trace between replicas."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

Parent = tuple[int, int, int]
"""A span's trace id, span id and flags."""

# The SDK's queue holds only two seconds of a busy replica's spans, and it keeps a quiet one's for five.
_BATCHING = {"OTEL_BSP_MAX_QUEUE_SIZE": "4096", "OTEL_BSP_SCHEDULE_DELAY": "1000"}


def _exporter() -> SpanExporter:
    variables = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    if next(filter(None, map(os.environ.get, variables)), None) == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

        return grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

    return http.OTLPSpanExporter()


class _Releasing(SpanExporter):
    """Empties each batch once it is done with. A failed export's error would keep its 2 MB in a cycle for minutes."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = self._exporter.export(spans)
        if isinstance(spans, list):
            spans.clear()
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()


def tracer_provider(deployment: str) -> TracerProvider:
    ours = Resource.create({"service.name": "hintgate", "hintgate.deployment": deployment})
    # Every request is traced, even one whose caller's trace is not, unless a sampler is named.
    sampler = None if "OTEL_TRACES_SAMPLER" in os.environ else ALWAYS_ON
    provider = TracerProvider(sampler, ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
    if os.environ.get("OTEL_TRACES_EXPORTER") != "none":
        for name, value in _BATCHING.items():
            os.environ.setdefault(name, value)
        provider.add_span_processor(BatchSpanProcessor(_Releasing(_exporter())))
    return provider


async def finish_exporting(provider: TracerProvider) -> None:
    """Send the last spans, without letting a dead collector hold up a shutdown."""
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.to_thread(provider.force_flush), timeout=2)


def current_parent() -> Parent:
    span = trace.get_current_span().get_span_context()
    return span.trace_id, span.span_id, int(span.trace_flags)


def context_of(parent: Parent) -> Context:
    trace_id, span_id, flags = parent
    remote = trace.SpanContext(trace_id, span_id, is_remote=True, trace_flags=trace.TraceFlags(flags))
    return trace.set_span_in_context(trace.NonRecordingSpan(remote))
