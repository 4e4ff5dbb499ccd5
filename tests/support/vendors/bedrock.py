"""Amazon Bedrock: InvokeModel for Claude and Converse for the rest, with its signatures and its frames."""

import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from functools import cache
from urllib.parse import quote, unquote

import botocore.session
from aiohttp import web
from botocore.validate import ParamValidator

from tests.support.provider import Fail
from tests.support.vendors.anthropic import Anthropic
from tests.support.vendors.server import Exchange
from tests.support.vendors.turns import Prompt, Tool
from tests.support.wire import halves, words

ACCESS_KEY, SECRET_KEY, SESSION_TOKEN, API_KEY = (
    "ASIAMADEUP",
    "made-up-secret",
    "made-up-session",
    "made-up-bearer",
)
REGION = "eu-west-1"
_VERSIONS = ("bedrock-2023-05-31", "2026-10-21")
_BETAS = "context-management-2025-06-27 interleaved-thinking-2025-05-14 tool-search-tool-2025-10-19"
_CLAUDE_FIELDS = """anthropic_version anthropic_beta max_tokens messages system stop_sequences temperature top_p
    top_k tools tool_choice thinking metadata output_config context_management"""
_USAGE = {"inputTokens": 30, "outputTokens": 20, "totalTokens": 150, "cacheReadInputTokens": 100}


def frame(payload, **headers):
    """One message of `application/vnd.amazon.eventstream`."""
    packed = b""
    for name, value in ({"content_type": "application/json"} | headers).items():
        name = ":" + name.replace("_", "-")
        packed += struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(packed) + len(data), len(packed))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + packed + data
    return message + struct.pack(">I", zlib.crc32(message))


def _event(kind, **payload):
    return frame(payload | {"p": "abcdefgh"}, message_type="event", event_type=kind)


def _is_signed(path, headers, raw):
    """Signature Version 4, worked out without botocore."""
    given = headers.get("authorization", "")
    found = re.fullmatch(
        rf"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/(\d+/{REGION}/bedrock/aws4_request), "
        r"SignedHeaders=(\S*host\S*), Signature=(\w+)",
        given,
    )
    if not found or headers.get("x-amz-security-token") != SESSION_TOKEN:
        return given == f"Bearer {API_KEY}"
    scope, names, signature = found.groups()
    listed = "".join(f"{name}:{headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", quote(path), "", listed, names, hashlib.sha256(raw).hexdigest()])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{SECRET_KEY}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


@cache
def _converse_shape():
    return botocore.session.Session().get_service_model("bedrock-runtime").shape_for("ConverseRequest")


def _converse_problems(model, body, is_stream):
    if (report := ParamValidator().validate(body | {"modelId": model}, _converse_shape())).has_errors():
        yield report.generate_report()
    roles = [message["role"] for message in body["messages"]]
    blocks = [block for message in body["messages"] for block in message["content"]]
    if roles != [("user", "assistant")[n % 2] for n in range(len(roles))]:
        yield "roles must alternate, starting with the user's"
    if any(not block.get("text", "x").strip() for block in blocks):
        yield "a text block is blank"
    if "toolConfig" not in body and any(block.keys() & {"toolUse", "toolResult"} for block in blocks):
        yield "toolConfig must be defined when using toolUse and toolResult"
    if "llama" in model and is_stream and "toolConfig" in body:
        yield "this model doesn't support tool use in streaming mode"
    yield from (f"extraneous key [{name}]" for name in body.get("additionalModelRequestFields", ()))


def _converse_events(turn, uses, reason):
    yield _event("messageStart", role="assistant")
    yield from (_event("contentBlockDelta", contentBlockIndex=0, delta={"text": w}) for w in words(turn.text))
    for index, use in enumerate(uses, 1):
        start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
        yield _event("contentBlockStart", contentBlockIndex=index, start=start)
        for part in halves(json.dumps(use["input"])) if use["input"] else [""]:
            yield _event("contentBlockDelta", contentBlockIndex=index, delta={"toolUse": {"input": part}})
        yield _event("contentBlockStop", contentBlockIndex=index)
    yield _event("messageStop", stopReason=reason)
    yield _event("metadata", usage=_USAGE, metrics={"latencyMs": 1})


class Bedrock(Anthropic):
    """A script's `Fail` names its exception in `type`. `edit_frames` may spoil a stream."""

    edit_frames = staticmethod(list)

    def model(self, name, **settings):
        return {"api": "bedrock", "model": name, "region": REGION, "base_url": self.url} | settings

    def error(self, details):
        return {"type": "ValidationException"} | details

    def _refuse(self, exchange, status, problem, kind="ValidationException"):
        self.requests.append(exchange)
        exchange.status, exchange.refusal, exchange.reply = (
            status,
            problem,
            {"type": kind, "message": problem},
        )
        return exchange

    def _invoke(self, sent, model, action):
        body = sent.body
        if action == "count-tokens":
            body = json.loads(base64.b64decode(body["input"]["invokeModel"]["body"]))
        problems = [
            f"{name}: Extra inputs are not permitted" for name in body.keys() - _CLAUDE_FIELDS.split()
        ]
        problems += [
            "invalid beta flag" for beta in body.get("anthropic_beta", ()) if beta not in _BETAS.split()
        ]
        if body.get("anthropic_version") not in _VERSIONS or "max_tokens" not in body or problems:
            return self._refuse(sent, 400, next(iter(problems), "a required field is missing"))
        plain = {name: value for name, value in body.items() if not name.startswith("anthropic_")}
        plain["model"] = re.sub(r".*anthropic\.|-v1:0", "", model)
        betas = {"anthropic-beta": ",".join(body.get("anthropic_beta", ()))}
        if action == "count-tokens":
            del plain["max_tokens"]
            exchange = self.answer("/messages/count_tokens", plain, betas)
            exchange.reply = {"inputTokens": exchange.reply["input_tokens"]}
        else:
            exchange = self.answer("/messages", plain | {"stream": action != "invoke"}, betas)
        events = (
            base64.b64encode(event.partition(b"data: ")[2].strip()).decode() for event in exchange.events
        )
        exchange.events = [_event("chunk", bytes=event) for event in events]
        exchange.path, exchange.headers, exchange.body = sent.path, sent.headers, body
        return exchange

    def _converse(self, exchange, model, is_stream):
        body = exchange.body
        if problem := next(_converse_problems(model, body, is_stream), None):
            return self._refuse(exchange, 400, problem)
        self.requests.append(exchange)
        blocks = [*body.get("system", ()), *(block for turn in body["messages"] for block in turn["content"])]
        specs = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ())]
        tools = [Tool(spec["name"], spec["inputSchema"]["json"]) for spec in specs]
        results = [block["toolResult"]["content"][0]["text"] for block in blocks if "toolResult" in block]
        turn = self.script(
            Prompt(model, tools, [block["text"] for block in blocks if "text" in block], results)
        )
        if isinstance(turn, Fail):
            exchange.status, exchange.reply = turn.status, self.error(turn.error)
            return exchange
        uses = [
            {"toolUseId": self.new_id("tooluse_"), "name": c.name, "input": c.arguments} for c in turn.calls
        ]
        content = [{"text": turn.text}] * bool(turn.text) + [{"toolUse": use} for use in uses]
        reason = "tool_use" if uses else "end_turn"
        output = {"message": {"role": "assistant", "content": content}}
        exchange.reply = {"output": output, "stopReason": reason, "usage": _USAGE}
        exchange.events = list(_converse_events(turn, uses, reason)) if is_stream else []
        return exchange

    def _route(self, sent):
        route = re.fullmatch(r"/model/([^/]+)/([a-z-]+)", sent.path)
        if not _is_signed(sent.path, sent.headers, sent.raw):
            problem = f"The canonical string should have held {sent.headers.get('x-amz-security-token')}"
            return self._refuse(sent, 403, problem, "InvalidSignatureException")
        if not route:
            return self._refuse(sent, 404, "no such route", "UnknownOperationException")
        if route[2] in ("converse", "converse-stream"):
            return self._converse(sent, unquote(route[1]), route[2] == "converse-stream")
        return self._invoke(sent, unquote(route[1]), route[2])

    async def _serve(self, request):
        headers, raw = {name.lower(): value for name, value in request.headers.items()}, await request.read()
        exchange = self._route(Exchange(request.raw_path, raw, headers, json.loads(raw)))
        if exchange.status != 200:
            kind = {"x-amzn-errortype": f"{exchange.reply['type']}:http://internal.amazon.com/coral/"}
            return web.json_response(
                {"message": exchange.reply["message"]}, status=exchange.status, headers=kind
            )
        if not exchange.events:
            return web.json_response(exchange.reply)
        response = web.StreamResponse(headers={"content-type": "application/vnd.amazon.eventstream"})
        await response.prepare(request)
        stream = b"".join(self.edit_frames(exchange.events))
        for start in range(0, len(stream), 97):  # Reads end in the middle of frames.
            await response.write(stream[start : start + 97])
        return response
