"""A provider that costs next to nothing, and a sink for spans. Run with a port.

A word in the prompt picks the behaviour: REFUSED (the cheap model's first answer fails its schema),
SLOW (five seconds) or PACED (a stream that pauses after its opening). A list to embed gets 2,000 vectors.
"""

import asyncio
import base64
import json
import re
import sys
from collections import Counter
from functools import cache
from random import Random
from struct import pack
from typing import Any

import httptools
import uvloop

STREAM_CHUNKS = 500
SLOW_S = 5
_HEAD_BYTES, _TAIL_BYTES = 20_000, 500
_OPENING = "The invoice is from Acme Corporation, and its total comes to 1,284 dollars."
_ANSWER = json.dumps(
    {"vendor": "Acme Corporation", "total": 1284.5, "items": [{"name": "Anvil", "price": 428.17}] * 3}
)
_USAGE = {"prompt_tokens": 3000, "completion_tokens": 60, "total_tokens": 3060}
_ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "bench"}
_TOOL_USE = json.dumps(
    {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "bench",
        "stop_reason": "tool_use",
        "content": [{"type": "tool_use", "id": "toolu_new", "name": "read", "input": {"path": "main.py"}}],
        "usage": {"input_tokens": 2000, "cache_read_input_tokens": 250_000, "output_tokens": 60},
    }
).encode()
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"

_counts: Counter[str] = Counter()


def _response(body: bytes) -> bytes:
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (
        len(body),
        body,
    )


def _completion(text: str, finish_reason: str = "stop") -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return _response(
        json.dumps({**_ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": _USAGE}).encode()
    )


@cache
def _vectors(count: int) -> bytes:
    random = Random(0)
    vector = base64.b64encode(pack("<1536f", *(random.gauss(0, 0.03) for _ in range(1536)))).decode()
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(count)]
    usage = {"prompt_tokens": 100 * count, "total_tokens": 100 * count}
    return _response(json.dumps({"object": "list", "data": data, "model": "bench", "usage": usage}).encode())


def _event(data: str) -> bytes:
    return b"%x\r\ndata: %b\n\n\r\n" % (len(data) + 8, data.encode())


def _chunk(delta: dict[str, str], finish_reason: str | None = None, **fields: Any) -> bytes:
    choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    return _event(json.dumps({**_ENVELOPE, "object": "chat.completion.chunk", "choices": choices, **fields}))


_GOOD, _BAD, _HINT = _completion(_ANSWER), _completion("{}"), _completion(_ANSWER[:30], "length")
_FIRST = _STREAM_HEAD + _chunk({"role": "assistant", "content": _OPENING})
_WORDS = [_chunk({"content": f" word{number}"}) for number in range(STREAM_CHUNKS - 1)]
_LAST = _chunk({}, "stop", usage=_USAGE) + _event("[DONE]") + b"0\r\n\r\n"


class _Connection(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._url, self._body = url, b""

    def on_body(self, part: bytes) -> None:
        if self._url == b"/v1/traces" or len(self._body) < _HEAD_BYTES:
            self._body += part
        else:
            # Only the ends say anything, and copying megabytes would take CPU from the gateways.
            self._body = (
                self._body[:_HEAD_BYTES] + (self._body[_HEAD_BYTES:] + part[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            )

    def on_message_complete(self) -> None:
        if self._url == b"/v1/traces":
            _counts["traces"] += self._body.count(b"hintgate.request_id")
            self._write(_response(b""))
        elif self._url == b"/counts":
            self._write(_response(json.dumps(_counts).encode()))
        elif self._url == b"/v1/embeddings":
            self._write(_vectors(2000 if re.search(rb'"input": ?\[', self._body) else 1))
        elif self._url.startswith(b"/v1/messages"):
            self._write(_response(_TOOL_USE))
        else:
            self._answer(self._body[:_HEAD_BYTES] + self._body[-_TAIL_BYTES:])

    def _answer(self, body: bytes) -> None:
        later = asyncio.get_running_loop().call_later
        if b"PACED" in body:
            self._write(_FIRST)
            later(0.03, self._write, _LAST)
        elif b'"stream":true' in body or b'"stream": true' in body:
            self._write(_FIRST)
            self._stream(0)
        elif b"SLOW" in body:
            later(SLOW_S, self._write, _GOOD)
        elif b"REFUSED" not in body or b"<opening>" in body:
            self._write(_GOOD)
        else:
            self._write(_BAD if b"-luna" in body else _HINT if b"max_completion_tokens" in body else _GOOD)

    def _stream(self, position: int) -> None:
        """One write for each chunk, as a real server does."""
        self._write(_WORDS[position] if position < len(_WORDS) else _LAST)
        if position < len(_WORDS):
            asyncio.get_running_loop().call_soon(self._stream, position + 1)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


async def main(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(_Connection, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
