"""A scripted provider on loopback that speaks all three APIs, keeps a bill and collects spans.

It shares no code with the gateway, and refuses what the real APIs are known to refuse.
"""

import asyncio
import json
import re
import uuid
from dataclasses import dataclass, field

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import wire
from tests.support.loopback import LoopbackServer

PROVIDER_KEY = "sk-provider-secret"
GOOD = "The capital of France is Paris, and it has been since the tenth century."
HEDGE = "I'm sorry, but I cannot help with that question, however much I would like to."


@dataclass
class Say:
    text: str | None = GOOD
    finish: str | None = None
    calls: list = field(default_factory=list)
    """(name, arguments) pairs."""
    tokens: tuple | None = (100, 20)
    extra: dict = field(default_factory=dict)
    """Merged into a chat reply."""
    delay_s: float = 0
    pause_s: float = 0
    """Between the events of a stream."""


@dataclass
class Fail:
    status: int
    error: dict = field(default_factory=lambda: {"message": "It broke."})
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Bytes to send as they are. A number among them is a pause."""

    pieces: list
    content_type: str = "text/event-stream"
    status: int = 200
    is_unchecked: bool = False
    """Whether any request is taken, as next month's API might."""


HANG = Say(delay_s=600)


@dataclass
class Received:
    path: str
    body: dict
    headers: dict
    step: object = None
    hung_up: bool = False
    finished: bool = False


class Script:
    """Steps for the cheap and the strong model. The last of each repeats; a function is given the body."""

    def __init__(self, cheap, strong):
        self.marker = f"case-{uuid.uuid4().hex}"
        self.messages = [{"role": "user", "content": f"A private question. {self.marker}"}]
        self.steps = {"cheap": cheap, "strong": strong}
        self.calls = {"cheap": [], "strong": []}

    cheap = property(lambda self: self.calls["cheap"])
    strong = property(lambda self: self.calls["strong"])

    def take(self, received):
        side = "strong" if re.search("strong|terra|opus|astra", received.body["model"]) else "cheap"
        steps = self.steps[side] if isinstance(self.steps[side], list) else [self.steps[side]]
        step = steps[min(len(self.calls[side]), len(steps) - 1)]
        self.calls[side].append(received)
        received.step = step(received.body) if callable(step) else step
        return received.step


class Provider(LoopbackServer):
    def __init__(self):
        self.spans = []
        self._scripts = {}
        super().__init__(web.post("/v1/traces", self._collect), web.post("/{path:.*}", self._answer))

    def script(self, cheap=None, strong=None):
        script = Script(cheap or Say(), strong or Say("Strong: " + GOOD))
        self._scripts[script.marker] = script
        return script

    def trace(self, trace_id):
        return [span for span in self.spans if span["trace_id"] == trace_id]

    async def _collect(self, request):
        def plain(attributes):
            return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}

        for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            self.spans += [
                {
                    **{name: getattr(span, name).hex() for name in ("trace_id", "span_id", "parent_span_id")},
                    "name": span.name,
                    "start_ns": span.start_time_unix_nano,
                    "end_ns": span.end_time_unix_nano,
                    "attributes": plain(span.attributes),
                    "resource": plain(resource.resource.attributes),
                    "rest": f"{span.events} {span.status}",
                }
                for scope in resource.scope_spans
                for span in scope.spans
            ]
        return web.Response()

    async def _answer(self, request):
        raw = await request.text()
        received = Received(
            request.path_qs, json.loads(raw), {k.lower(): v for k, v in request.headers.items()}
        )
        step = self._scripts[re.search(r"case-[0-9a-f]{32}", raw)[0]].take(received)
        api = wire.APIS.get(request.path.rpartition("/")[2])
        if api and not getattr(step, "is_unchecked", False) and (problem := api.refusal(received.body)):
            step = Fail(400, {"message": problem, "type": "invalid_request_error"})
        try:
            response = await self._play(request, api, received.body, step)
        except (asyncio.CancelledError, ConnectionError):
            received.hung_up = True
            raise
        received.finished = True
        return response

    async def _play(self, request, api, body, step):
        if isinstance(step, Fail):
            return web.json_response({"error": step.error}, status=step.status, headers=step.headers)
        if isinstance(step, Say):
            await asyncio.sleep(step.delay_s)
            if not body.get("stream"):
                return web.json_response(api.reply(body, step))
            step = Raw([piece for event in api.events(body, step) for piece in (event, step.pause_s)][:-1])
        response = web.StreamResponse(status=step.status, headers={"content-type": step.content_type})
        await response.prepare(request)
        for piece in step.pieces:
            await (response.write(piece) if isinstance(piece, bytes) else asyncio.sleep(piece))
        return response
