"""Streams and errors as a Chat Completions caller expects them."""

from itertools import count

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.dialects import sse
from serve_app.dialects.chat.assembly import envelope_of

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_body(error: ApiError) -> Json:
    general = "server_error" if error.status >= 500 else "invalid_request_error"
    return {
        "error": {
            "message": error.message,
            "type": _ERROR_TYPES.get(error.status, general),
            "param": error.param,
            "code": error.code,
        }
    }


class ChunkWriter:
    def __init__(self, request: Json) -> None:
        self._wants_usage = (request.get("stream_options") or {}).get("include_usage")
        self._thinking_indexes = count()

    def write(self, chunks: list[Json]) -> bytes:
        for chunk in chunks:
            if blocks := (delta := chunk["choices"][0]["delta"]).get("thinking_blocks"):
                # OpenAI's SDK joins any list in a delta by `index`, and raises without one.
                delta["thinking_blocks"] = [
                    {**block, "index": next(self._thinking_indexes)} for block in blocks
                ]
        return sse.data_events(chunks)

    def finish(self, completion: Json, receipt: Json) -> bytes:
        envelope = envelope_of(completion)
        finishes = [
            {"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}
            for choice in completion["choices"]
        ]
        chunks = [{**envelope, "choices": [finish]} for finish in finishes]
        if self._wants_usage:
            chunks.append({**envelope, "choices": [], "usage": completion["usage"]})
        chunks[-1]["hintgate"] = receipt
        return sse.data_events(chunks) + b"data: %b\n\n" % sse.DONE

    def fail(self, error: ApiError) -> bytes:
        return sse.data_events([error_body(error)])
