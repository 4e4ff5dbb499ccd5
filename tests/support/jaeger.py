"""A real Jaeger. Its packaged release predates OTLP input, so spans go in by its Zipkin port."""

import os
from contextlib import contextmanager
from pathlib import Path

import httpx

from bench.gateway import eventually, free_port, running
from serve_app.cli.launch import is_listening
from tests.support import needs

_OTHER_PORTS = """query.grpc-server.host-port admin.http.host-port http-server.host-port
    collector.grpc-server.host-port collector.http-server.host-port processor.jaeger-binary.server-host-port
    processor.jaeger-compact.server-host-port processor.zipkin-compact.server-host-port"""


def _zipkin(span):
    return {
        "traceId": span["trace_id"],
        "id": span["span_id"],
        "parentId": span["parent_span_id"] or None,
        "name": span["name"],
        "timestamp": span["start_ns"] // 1000,
        "duration": (span["end_ns"] - span["start_ns"]) // 1000,
        "localEndpoint": {"serviceName": span["resource"]["service.name"]},
        "tags": {
            name: str(value)
            for name, value in span["attributes"].items()
            if isinstance(value, str | float | int)
        },
    }


@contextmanager
def jaeger_holding(spans):
    """Yields the address of its query API and pages."""
    intake, query = free_port(), free_port()
    ports = {"collector.zipkin.host-port": intake, "query.http-server.host-port": query}
    ports |= {flag: free_port() for flag in _OTHER_PORTS.split()}
    flags = [f"--{flag}=127.0.0.1:{port}" for flag, port in ports.items()]
    with running([needs.program("jaeger-all-in-one"), *flags], Path(os.devnull)):
        eventually(lambda: is_listening(intake) and is_listening(query))
        httpx.post(
            f"http://127.0.0.1:{intake}/api/v2/spans", json=list(map(_zipkin, spans))
        ).raise_for_status()
        yield f"http://127.0.0.1:{query}"
