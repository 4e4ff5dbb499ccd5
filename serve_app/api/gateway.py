"""The gateway's routes, as an ASGI application."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from serve_app.api.accounts import Accounts
from serve_app.api.admin import Admin
from serve_app.api.admission import Admission, Slot
from serve_app.api.completions import Completions
from serve_app.api.counting import count_tokens
from serve_app.api.dashboard import Cluster, Dashboard, lead_to_dashboard
from serve_app.api.feedback import take_feedback
from serve_app.api.keys import Key, Keys
from serve_app.api.origins import read_origin
from serve_app.api.replies import Responder
from serve_app.api.reply_room import ReplyRoom
from serve_app.api.response_cache import ResponseCache
from serve_app.api.routing import Routes
from serve_app.api.side_runs import SideRuns
from serve_app.api.stalled_readers import DropStalledReaders
from serve_app.api.stored_ids import StoredIds
from serve_app.cascade.difficulty import excerpt
from serve_app.cascade.stages import Question, StageLostError, Stages
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError, log_crash
from serve_app.core.origin import Origin
from serve_app.core.request import Json
from serve_app.core.request import Request as ModelRequest
from serve_app.dialects import embeddings
from serve_app.dialects.base import Dialect
from serve_app.dialects.chat import CHAT
from serve_app.dialects.headers import with_headers
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.reading import read_request
from serve_app.dialects.responses import RESPONSES
from serve_app.learning.keeper import Fitter, StandingKeeper
from serve_app.telemetry import attributes
from serve_app.telemetry.metrics import Metrics

Handler = Callable[[Request, Responder], Awaitable[None]]

_COUNT_TOKENS = "/v1/messages/count_tokens"
_EMBEDDINGS = f"/v1{embeddings.PATH}"
_AZURE_DEPLOYMENT = "/openai/deployments/{deployment:path}"
_propagator = TraceContextTextMapPropagator()


@dataclass
class _Endpoint:
    """Runs a handler, and puts whatever goes wrong in the shape of the caller's dialect.

    Tracebacks are dropped: their frames hold the request's body, in a cycle that few collections reach.
    """

    method: str | None
    dialect: Dialect
    handler: Handler
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        responder = Responder(send, self.dialect)
        try:
            if self.method not in (None, scope["method"]):
                raise ApiError(405, "method_not_allowed", f"This route takes only {self.method}.")
            await self.handler(Request(scope, receive), responder)
        except ApiError as error:
            if responder.receipt is None:
                self.metrics.count("rejections", error.code)
            await responder.error(error.with_traceback(None))
        except asyncio.CancelledError as error:
            raise error.with_traceback(None) from None
        except ClientDisconnect:
            pass
        except Exception as error:
            log_crash(error)
            await responder.error(ApiError(500, "internal_error", "The gateway failed; its log says where."))


class Gateway:
    def __init__(
        self, settings: Settings, stages: Stages, tracer: trace.Tracer, metrics: Metrics, fitter: Fitter
    ) -> None:
        self.routes = Routes(settings)
        self.admission = Admission(settings.limits, lambda: self._keys.several)
        self._settings = settings
        self._stages = stages
        self._tracer = tracer
        self._accounts = Accounts(settings, self.routes.policies, metrics)
        self._keys = Keys(settings, self._accounts.ledger.keys)
        self._stored_ids = StoredIds(self.routes.models, self._keys.secret)
        self._keeper = StandingKeeper(self._accounts.ledger.store, self.routes.policies, fitter)
        self._side_runs = SideRuns(stages, self._accounts, self._keeper, tracer, settings.limits)
        cache = ResponseCache(settings.limits.cache_mb * 2**20)
        self._completions = Completions(
            stages, self.routes, self._accounts, self._keeper, self._side_runs, cache
        )
        self._reply_room = ReplyRoom(settings.limits.body_mb_in_flight * 2**20)
        self._started_at = int(time.time())

    def app(self, cluster: Cluster) -> ASGIApp:
        dashboard = Dashboard(self._settings, self.routes, self._keys, self._accounts.ledger, cluster)
        admin = Admin(self._settings, self._keys, self.admission, self._accounts.ledger.store)
        routes: list[tuple[str | None, str, Dialect, Handler]] = [
            *(("POST", f"/v1{d.path}", d, partial(self._complete, d)) for d in (CHAT, RESPONSES, MESSAGES)),
            ("POST", _EMBEDDINGS, CHAT, self._embed),
            ("POST", f"{_AZURE_DEPLOYMENT}{CHAT.path}", CHAT, partial(self._complete, CHAT)),
            ("POST", f"{_AZURE_DEPLOYMENT}{embeddings.PATH}", CHAT, self._embed),
            ("POST", f"/openai{RESPONSES.path}", RESPONSES, partial(self._complete, RESPONSES)),
            ("POST", _COUNT_TOKENS, MESSAGES, self._count_tokens),
            ("POST", "/v1/bucket", CHAT, self._bucket),
            ("POST", "/v1/feedback", CHAT, self._feedback),
            ("GET", "/v1/models", CHAT, self._models),
            ("GET", "/v1/models/{name:path}", CHAT, self._models),
            ("GET", "/", CHAT, lead_to_dashboard),
            (None, "/dashboard", CHAT, dashboard.serve),
            (None, "/dashboard/{rest:path}", CHAT, dashboard.serve),
            (None, "/admin/keys", CHAT, admin.keys),
            (None, "/admin/keys/{name:path}", CHAT, admin.key),
            (None, "/admin/key-changes", CHAT, admin.key_changes),
            (None, "/v1/messages/{rest:path}", MESSAGES, _not_found),
            (None, "/{rest:path}", CHAT, _not_found),
        ]
        metrics = self._accounts.metrics
        app = Router(routes=[Route(path, _Endpoint(method, d, h, metrics)) for method, path, d, h in routes])
        return DropStalledReaders(app, self._settings.limits.stalled_reader_s)

    async def start(self) -> None:
        await self._accounts.ledger.start()
        await self._keeper.start()
        self._publishing = asyncio.create_task(self._publish_metrics())

    async def drain(self) -> bool:
        """Refuses new requests, and waits for the rest and their side runs. False if it had done so before."""
        was_open, self.admission.is_open = self.admission.is_open, False
        while self.admission.requests:  # noqa: ASYNC110 (an event would cost every request)
            await asyncio.sleep(0.05)
        await self._side_runs.finish()
        return was_open

    async def close(self) -> None:
        await self._side_runs.finish()
        await self._accounts.ledger.close()
        self._keeper.close()
        self._publishing.cancel()

    async def _publish_metrics(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._accounts.metrics.flush(time.monotonic() - self._accounts.ledger.synced_at)
            self._accounts.metrics.show_switch(self.routes.policies, self.routes.switched_off)
            for kind, standing in self._keeper.standings.items():
                self._accounts.metrics.show_standing(kind, standing)

    async def _complete(self, dialect: Dialect, http: Request, responder: Responder) -> None:
        key = self._keys.identify(http.headers)
        await self._accounts.take_turn(key)
        with (
            self.admission.admit(key.name) as slot,
            self._root_span(http, responder, f"/v1{dialect.path}") as span,
        ):
            span.set_attribute("hintgate.key", key.name)
            request = await self._read(dialect, http, key, slot)
            origin = _origin_of(request, http, span)
            with responder.replying_to(request, self._stored_ids.sealer(key, request)):
                await self._completions.answer(key, origin, request, responder)

    async def _read(self, dialect: Dialect, http: Request, key: Key, slot: Slot) -> ModelRequest:
        body, query = await _body(http, slot), http.scope["query_string"].decode("latin-1")
        request = with_headers(read_request(dialect, body, slot.size), http.headers.items(), query)
        return self._stored_ids.opened(key, request)

    async def _embed(self, http: Request, responder: Responder) -> None:
        key = self._keys.identify(http.headers)
        await self._accounts.take_turn(key)
        with self.admission.admit(key.name) as slot, self._root_span(http, responder, _EMBEDDINGS) as span:
            span.set_attribute("hintgate.key", key.name)
            request = embeddings.read_request(await _body(http, slot), slot.size)
            request = with_headers(request, http.headers.items(), "")
            origin = _origin_of(request, http, span)
            async with self._reply_room.holding(request.reply_size):
                await self._completions.answer(key, origin, request, responder)

    async def _count_tokens(self, http: Request, responder: Responder) -> None:
        key = self._keys.identify(http.headers)
        await self._accounts.take_turn(key)
        with self.admission.admit(key.name) as slot, self._root_span(http, responder, _COUNT_TOKENS):
            request = await self._read(MESSAGES, http, key, slot)
            await responder.json(
                await count_tokens(self._stages, self.routes.find(request.model, key), request)
            )

    async def _bucket(self, http: Request, responder: Responder) -> None:
        key = self._keys.identify(http.headers)
        await self._accounts.take_turn(key)
        with self.admission.admit(key.name) as slot, self._root_span(http, responder, "/v1/bucket"):
            request = read_request(CHAT, await slot.read(http), slot.size)
            kind = self.routes.find(request.model, key).policy.kind
            try:
                await responder.json(
                    await self._stages.bucketer(Question(kind, excerpt(request.view.question)))
                )
            except StageLostError:
                raise ApiError(503, "no_replica", "The Bucketer has no replica.", retry_after_s=1) from None

    async def _feedback(self, http: Request, responder: Responder) -> None:
        key = self._keys.identify(http.headers)
        with self.admission.admit(key.name) as slot:
            await responder.json(await take_feedback(self._accounts.ledger.store, key, await slot.read(http)))

    async def _models(self, http: Request, responder: Responder) -> None:
        key = self._keys.identify(http.headers)

        def described(name: str) -> dict[str, object]:
            if "anthropic-version" in http.headers:
                created_at = datetime.fromtimestamp(self._started_at, UTC)
                return {"id": name, "type": "model", "display_name": name, "created_at": created_at}
            return {"id": name, "object": "model", "created": self._started_at, "owned_by": "hintgate"}

        if name := http.path_params.get("name"):
            self.routes.find(name, key)
            await responder.json(described(name))
        else:
            data = list(map(described, self.routes.names(key)))
            await responder.json({"object": "list", "data": data, "has_more": False})

    @contextmanager
    def _root_span(self, http: Request, responder: Responder, route: str) -> Iterator[trace.Span]:
        parent = _propagator.extract(http.headers, Context()) if "traceparent" in http.headers else Context()
        span = self._tracer.start_span(f"POST {route}", parent, trace.SpanKind.SERVER)
        responder.headers["x-hintgate-trace-id"] = trace.format_trace_id(span.get_span_context().trace_id)
        attached = context.attach(trace.set_span_in_context(span, parent))
        try:
            yield span
        except Exception as error:
            # Only the code: the SDK's own recording would keep the message.
            span.set_attribute(
                "error.type", error.code if isinstance(error, ApiError) else type(error).__name__
            )
            span.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            context.detach(attached)
            span.end()


async def _body(http: Request, slot: Slot) -> Json:
    """On Azure's routes, the path names the model."""
    body = await slot.read(http)
    return body | {"model": name} if (name := http.path_params.get("deployment")) else body


def _origin_of(request: ModelRequest, http: Request, span: trace.Span) -> Origin:
    origin = read_origin(request.body, request.session, request.options.tags, http.headers)
    span.set_attributes(attributes.of_origin(origin))
    return origin


async def _not_found(http: Request, responder: Responder) -> None:
    raise ApiError(404, "unknown_route", f"There is no route {http.url.path[:100]}.")
