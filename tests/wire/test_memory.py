"""Bodies and spans are freed when they are done with. Left in a cycle, they would wait for a rare full collection."""

import gc

import pytest
from opentelemetry.sdk.trace import ReadableSpan

from bench.gateway import eventually, free_port
from serve_app.core.request import Request
from serve_app.telemetry.tracing import tracer_provider
from tests.support.provider import GOOD, HEDGE, Fail, Raw, Say
from tests.support.wire import chunk

CUT_OFF = Raw([chunk(content=GOOD), 0.01])


@pytest.fixture
def no_collector():
    gc.collect()
    gc.freeze()
    gc.disable()
    yield
    gc.unfreeze()
    gc.enable()


def assert_freed():
    eventually(lambda: not any(type(each) is Request for each in gc.get_objects()), 10)


@pytest.mark.parametrize("stream", [False, True])
def test_however_a_request_ends_nothing_holds_it(ask, provider, no_collector, stream):
    for kind, cheap, strong in [
        ("default", Say(), Say()),
        ("default", Say(HEDGE), Say()),
        ("default", CUT_OFF, CUT_OFF),
        ("default", Fail(400), Fail(400)),
        ("default", Raw([b"<html>"], "text/html"), Say()),
        ("hinted", [Say(HEDGE), Say()], Say("The", finish="length")),
        ("voted", Say(), Say()),
        ("private_shadow", Say(), Say()),
        ("audited", Say(), Say()),
    ]:
        ask(provider.script(cheap, strong), kind, stream=stream)
        assert_freed()


def test_spans_that_a_dead_collector_missed_are_freed(no_collector, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.1")
    traces = tracer_provider("Router")
    traces.get_tracer("test").start_span("lost").end()
    traces.shutdown()
    assert not any(type(each) is ReadableSpan and each.name == "lost" for each in gc.get_objects())
