"""`POST /v1/embeddings`, through OpenAI's SDK."""

import asyncio
import base64
import json
import struct
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from aiohttp import web

from bench import contestants
from bench.gateway import KEY, eventually
from bench.workloads import workloads
from serve_app.api.reply_room import ReplyRoom
from serve_app.ledger.records import decode
from serve_app.providers import http
from tests.served.conftest import base_args, key
from tests.support.in_process import in_process
from tests.support.loopback import LoopbackServer

VECTOR = [0.5, -0.25, 0.125]
DATA = b'"data": [{"embedding": [1.10, 1e-07], "index": 0}]'


class Embedder(LoopbackServer):
    """Its path begins with the name of an endpoint. `replies` overrides what one of them says."""

    def __init__(self):
        self.calls, self.replies, self.is_held = [], {}, False
        super().__init__(web.post("/{place}/embeddings", self._answer))

    async def _answer(self, request):
        place, body = request.match_info["place"], await request.json()
        self.calls.append((place, body))
        while self.is_held:  # noqa: ASYNC110 (it is set from another thread)
            await asyncio.sleep(0.01)
        if place in self.replies:
            status, raw = self.replies[place]
            return web.Response(status=status, body=raw, content_type="application/json")
        given = body["input"]
        count = 1 if isinstance(given, str) or isinstance(given[0], int) else len(given)
        packed = base64.b64encode(struct.pack("<3f", *VECTOR)).decode()
        vector = packed if body.get("encoding_format") == "base64" else VECTOR
        data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(count)]
        usage = {"prompt_tokens": 10 * count, "total_tokens": 10 * count}
        return web.json_response({"object": "list", "data": data, "model": body["model"], "usage": usage})


@pytest.fixture(scope="module")
def server():
    with Embedder() as server:
        yield server


@pytest.fixture
def embedder(server):
    server.calls, server.replies, server.is_held = [], {}, False
    return server


@pytest.fixture(scope="module")
def gateway(server, provider, tmp_path_factory):
    args, model = base_args(provider)

    def at(place):
        return {"base_url": f"{server.url}/{place}"}

    vectors = model("embedder-1", price={"input": 1000, "output": 5000}, retries=0)
    args["models"] |= {
        "vectors": vectors | at("main"),
        "short": vectors | at("main") | {"params": {"dimensions": 3}},
        "spread": vectors
        | {"endpoints": [at("east") | {"name": "east", "weight": 1e9}, at("west") | {"name": "west"}]},
        "backed": vectors | at("down") | {"fallback": ["vectors"]},
        "claude": model("claude-haiku-4-5", "anthropic"),
    }
    args["aliases"] = {"*": "default"}
    args["keys"] |= {
        "narrow": key("narrow-key", models=["short"]),
        "hasty": key("hasty-key", requests_per_minute=1),
        "poor": key("poor-key", budget={"usd": 0.015, "per": "day"}),
    }
    with in_process(args, folder := tmp_path_factory.mktemp("embeddings")) as client:
        client.folder = folder
        yield client


def embed(gateway, given="Hello", model="vectors", api_key=KEY, **fields):
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=api_key, max_retries=0) as sdk:
        return sdk.embeddings.create(model=model, input=given, **fields)


def post(gateway, **fields):
    return gateway.post("/v1/embeddings", json={"model": "vectors", "input": "Twelve bytes"} | fields)


@pytest.mark.parametrize("fields", [{}, {"encoding_format": "float"}])
@pytest.mark.parametrize(
    ("given", "count"), [("Hello", 1), (["a", "b"], 2), ([1] * 3000, 1), ([[1, 2], [3], [4]], 3)]
)
def test_each_form_of_input_gets_its_vectors_and_a_receipt(gateway, embedder, given, count, fields):
    reply = embed(gateway, given, **fields)
    assert [each.embedding for each in reply.data] == [VECTOR] * count
    assert embedder.calls[0][1]["input"] == given
    assert reply.hintgate["cost_usd"] == reply.hintgate["baseline_usd"] == pytest.approx(0.01 * count)
    assert (reply.hintgate["outcome"], reply.hintgate["estimated"]) == ("pinned", False)


def test_unknown_fields_pass_and_the_row_has_the_callers_tags(gateway, embedder, rows):
    options = {"tags": {"team": "search"}, "session": "s1"}
    reply = post(gateway, model="short", input="word " * 2000, task="query", user="ada", hintgate=options)
    [(_, sent)] = embedder.calls
    assert sent == {
        "model": "embedder-1",
        "input": "word " * 2000,
        "task": "query",
        "user": "ada",
        "dimensions": 3,
    }
    [row] = rows("SELECT * FROM requests WHERE id = :id", id=reply.receipt["request_id"])
    assert (row["end_user"], row["session"], json.loads(row["tags"])) == ("ada", "s1", {"team": "search"})
    assert (row["cost_usd"], row["served_by"]) == (0.01, "short")
    assert "turn" not in row["receipt"]


@pytest.mark.parametrize(
    ("usage", "tokens", "is_estimated"),
    [
        (b', "usage": {"total_tokens": 7}', 7, False),
        (b"", 3, True),
        (b', "usage": {"prompt_tokens": "x"}', 3, True),
    ],
)
def test_the_providers_bytes_are_kept_whatever_its_usage(gateway, embedder, usage, tokens, is_estimated):
    embedder.replies["main"] = 200, b"{%b%b}\r\n" % (DATA, usage)
    reply = post(gateway)
    assert reply.raw.startswith(b"{%b%b," % (DATA, usage))
    assert (reply.attempts[0]["usage"], reply.receipt["estimated"]) == (
        {"input_tokens": tokens},
        is_estimated,
    )


@pytest.mark.parametrize(
    "raw", [b"{%b" % DATA, b"{}", b"[]", b'{"error": {"message": "sk-provider-secret"}}']
)
def test_a_reply_without_vectors_is_an_error_that_bills_only_input(gateway, embedder, raw):
    embedder.replies["main"] = 200, raw
    reply = post(gateway)
    assert (reply.status, reply.attempts[0]["usage"]) == (502, {"input_tokens": 3})
    assert b"sk-provider-secret" not in reply.raw


def test_a_reply_past_the_limit_is_refused_and_bought_only_once(gateway, embedder, monkeypatch):
    monkeypatch.setattr(http, "_MAX_VECTOR_BYTES", 100)
    reply = post(gateway, model="spread")
    assert (reply.status, reply.error["code"], len(embedder.calls)) == (413, "reply_too_large", 1)
    assert reply.receipt["cost_usd"] > 0


def test_a_failure_moves_to_the_next_endpoint_but_never_to_another_model(gateway, embedder):
    embedder.replies = dict.fromkeys(("east", "down"), (500, b"{}"))
    assert embed(gateway, model="spread").hintgate["endpoint"] == "west"
    with pytest.raises(openai.InternalServerError):
        embed(gateway, model="backed")
    assert [place for place, _ in embedder.calls] == ["east", "west", "down"]


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        *(({"model": name}, 404, "model") for name in ("auto", "auto/default", "an-alias")),
        ({"model": "claude"}, 400, "model"),
        *(({"input": given}, 400, "input") for given in ("", [], None, ["a", 1], ["a"] * 2049)),
        ({"input": [[1, "a"]]}, 400, "input[0][1]"),
        ({"encoding_format": "hex"}, 400, "encoding_format"),
        ({"stream": True}, 400, "stream"),
    ],
)
def test_a_bad_request_names_its_cause_and_reaches_no_provider(gateway, embedder, fields, status, param):
    reply = post(gateway, **fields)
    assert (reply.status, reply.error["param"], embedder.calls) == (status, param, [])


def test_a_key_is_held_to_its_models_rate_and_budget(gateway, embedder):
    with pytest.raises(openai.PermissionDeniedError):
        embed(gateway, api_key="narrow-key")
    embed(gateway, model="short", api_key="narrow-key")
    for secret, allowed, code in (
        ("hasty-key", 1, "rate_limit_exceeded"),
        ("poor-key", 2, "budget_exceeded"),
    ):
        for _ in range(allowed):
            embed(gateway, api_key=secret)
        with pytest.raises(openai.RateLimitError) as refusal:
            embed(gateway, api_key=secret)
        assert refusal.value.code == code


def test_a_call_in_flight_is_on_record_in_case_its_router_dies(gateway, embedder):
    embedder.is_held = True
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(post, gateway, input=[1] * 77)
        eventually(lambda: embedder.calls)
        [file] = gateway.folder.glob("hintgate.spool/**/*.in-flight")
        record = decode(file.read_bytes().splitlines()[-1])
        embedder.is_held = False
    assert (record.provisional, record.receipt.cost_usd) == (True, 0.077)
    assert record.receipt.request_id == asking.result().receipt["request_id"]


async def test_large_replies_take_turns_and_small_ones_never_wait():
    room, entered, done = ReplyRoom(3 * 2**20), [], asyncio.Event()

    async def hold(size):
        async with room.holding(size):
            entered.append(size)
            await done.wait()

    tasks = [asyncio.create_task(hold(size)) for size in (2**21, 2**23, 2**20, 100)]
    await asyncio.sleep(0)
    assert entered == [2**21, 100]
    done.set()
    await asyncio.gather(*tasks)
    assert entered[2:] == [2**23, 2**20]


def test_the_benchmarks_workloads_get_all_their_vectors(provider, tmp_path):
    args, model = base_args(provider)
    loads = [load for name, load in workloads(0).items() if name.startswith("embeddings")]
    with contestants.instant_provider() as url:
        args["models"]["vectors"] = model("text-embedding-3-small", server="openai", base_url=f"{url}/v1")
        with in_process(args, tmp_path) as gateway:
            replies = [gateway.post(load.path, json=load.bodies[0]) for load in loads]
    assert [len(reply.body["data"]) for reply in replies] == [1, 2000]
    assert replies[1].receipt["cost_usd"] == pytest.approx(200_000 * 0.02 / 1e6)


def test_azures_client_names_the_model_in_the_path(gateway, embedder):
    with openai.AzureOpenAI(
        azure_endpoint=gateway.url, azure_deployment="vectors", api_key=KEY, api_version="2024-10-21"
    ) as sdk:
        assert sdk.embeddings.create(model="ignored", input="Hello").data[0].embedding == VECTOR
