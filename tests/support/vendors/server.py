"""What every vendor does with a request: check it, ask the script, bill it and keep it."""

import asyncio
import base64
import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field, replace

from aiohttp import web

from tests.support.loopback import LoopbackServer
from tests.support.provider import Fail
from tests.support.vendors.billing import Cache, Tokens, count
from tests.support.vendors.turns import Turn, plain_answer


@dataclass
class Exchange:
    path: str
    """With its query."""
    raw: bytes
    headers: dict
    body: dict = field(default_factory=dict)
    status: int = 200
    refusal: str | None = None
    turn: Turn | None = None
    reply: dict | None = None
    """Whole, even if it was streamed."""
    events: list = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    cost_usd: float = 0


class Api:
    """One route. A subclass has `problems`, `prompt`, `thinks`, `input_tokens`, `reply` and `events`."""

    def __init__(self, vendor):
        self.vendor = vendor

    def answer(self, exchange):
        body = exchange.body
        turn = self.vendor.script(self.prompt(body))
        if isinstance(turn, Fail):
            exchange.status, exchange.reply = turn.status, self.vendor.error(turn.error)
            return
        thinking = count(turn.thinking) if self.thinks(body) else 0
        written = count(turn.text + "".join(call.name + call.text for call in turn.calls))
        exchange.turn = turn
        exchange.tokens = replace(self.input_tokens(body), output=written + thinking, thinking=thinking)
        exchange.cost_usd = self.vendor.price(body["model"]).cost_usd(exchange.tokens)
        exchange.reply = self.reply(body, turn, exchange.tokens)
        if body.get("stream"):
            exchange.events = list(self.events(body, exchange.reply))

    def unknown(self, what, names, known):
        """A problem for each name that is not among the words of `known`."""
        accepted = {*known.split(), *self.vendor.also_accepts}
        return (f"unknown {what}: {name}" for name in names if name not in accepted)


class Vendor(LoopbackServer):
    APIS = {}
    """By the end of their path."""
    PRICES = {}
    """By a pattern for the model's name. The first match counts, and a model with none does not exist."""
    SETTINGS = {}
    HEADERS = {"authorization": "Bearer made-up"}
    """What `answer` sends."""

    def __init__(self, script=plain_answer, prices=None):
        self._prices = [*(prices or {}).items(), *self.PRICES.items()]
        self._apis = {path: api(self) for path, api in self.APIS.items()}
        self.also_accepts = set()
        self.reset(script)
        super().__init__(web.route("*", "/{path:.*}", self._serve))

    def reset(self, script=plain_answer):
        self.script = script
        self.requests = []
        self.cache = Cache()
        self.now_s = 0
        self.issued = {}
        """Each signature, and what it vouches for."""
        self._numbers = itertools.count()

    @property
    def refusals(self):
        return [exchange.refusal for exchange in self.requests if exchange.refusal]

    @property
    def bill_usd(self):
        return sum(exchange.cost_usd for exchange in self.requests)

    def price(self, model):
        return next((price for pattern, price in self._prices if re.search(pattern, model)), None)

    def model(self, name, **settings):
        place = {"model": name, "base_url": f"{self.url}/v1", "api_key_env": "PROVIDER_KEY"}
        return self.SETTINGS | place | {"price": self.price(name).setting} | settings

    def new_id(self, prefix):
        """The same after each reset, so that two runs can be compared."""
        return prefix + self._noise(12).hex()

    def sign(self, content):
        signature = base64.b64encode(self._noise(240)).decode()
        self.issued[signature] = content
        return signature

    def error(self, details):
        return {"error": {"type": "invalid_request_error", "param": None, "code": None} | details}

    def answer(self, path, body, headers=None):
        return self._exchange(Exchange(path, json.dumps(body).encode(), self.HEADERS | (headers or {})))

    def _noise(self, size):
        return hashlib.shake_128(f"{type(self).__name__} {next(self._numbers)}".encode()).digest(size)

    def _exchange(self, exchange):
        self.requests.append(exchange)
        route = exchange.path.partition("?")[0]
        api = next((api for end, api in self._apis.items() if route.endswith(end)), None)
        exchange.status, exchange.refusal = (
            self._verdict(api, exchange) if api else (404, f"no route {route}")
        )
        if exchange.refusal:
            exchange.reply = self.error({"message": exchange.refusal})
        else:
            api.answer(exchange)
        return exchange

    def _verdict(self, api, exchange):
        if not exchange.headers.keys() & {"authorization", "x-api-key"}:
            return 401, "no key"
        try:
            exchange.body = body = json.loads(exchange.raw)
            if not self.price(body["model"]):
                return 404, f"no model {body['model']}"
            problem = next(api.problems(body, exchange.headers), None)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problem = f"malformed request: {error!r}"
        return 400 if problem else 200, problem

    async def _serve(self, request):
        headers = {name.lower(): ",".join(request.headers.getall(name)) for name in request.headers}
        exchange = self._exchange(Exchange(request.path_qs, await request.read(), headers))
        if not exchange.events:
            return web.json_response(exchange.reply, status=exchange.status)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for event in exchange.events:
            await asyncio.sleep(exchange.turn.pause_s)
            await response.write(event)
        return response
