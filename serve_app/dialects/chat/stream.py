"""Streams and errors as a Chat Completions caller expects them."""

from serve_app.core.errors import ApiError
from serve_app.core.request import Json, Request
from serve_app.dialects import sse
from serve_app.dialects.base import Said
from serve_app.dialects.chat.assembly import TEXT_FIELDS, envelope_of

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


def _written_in(fragment: Json) -> str:
    call = fragment.get("function") or fragment.get("custom") or {}
    return f"{call.get('name') or ''}{call.get('arguments') or call.get('input') or ''}"


def said_in(chunks: list[Json]) -> Said:
    text, unseen, has_call, has_more = [], [], False, False
    for chunk in chunks:
        for piece in chunk.get("choices") or ():
            has_more = has_more or any((piece.get("logprobs") or {}).values())
            for name, value in piece["delta"].items():
                if not value or name == "role":
                    continue
                if name == "content":
                    text.append(value)
                elif name in TEXT_FIELDS:
                    unseen.append(str(value))
                elif name in ("tool_calls", "function_call"):
                    written = "".join(
                        map(_written_in, value if name == "tool_calls" else [{"function": value}])
                    )
                    unseen.append(written)
                    has_call = has_call or bool(written)
                else:
                    has_more = True
    return Said("".join(text), "".join(unseen), has_call, has_more)


def events_of(completion: Json) -> list[Json]:
    said, finishes = [], []
    for choice in completion["choices"]:
        delta = {name: value for name, value in choice["message"].items() if value is not None}
        # OpenAI's SDK joins these lists by `index`, and raises without one.
        for name in delta.keys() & {"tool_calls", "thinking_blocks"}:
            delta[name] = [{**entry, "index": index} for index, entry in enumerate(delta[name])]
        piece = {"index": choice["index"], "delta": delta, "finish_reason": None}
        said.append(piece | {"logprobs": choice["logprobs"]} if choice.get("logprobs") else piece)
        finishes.append({"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]})
    return [envelope_of(completion) | {"choices": [piece]} for piece in said + finishes]


def _is_usage_chunk(chunk: Json) -> bool:
    return bool(chunk.get("usage")) and not chunk.get("choices")


class ChunkWriter:
    """We ask every provider for its usage. The caller gets it only on request, and then once."""

    def __init__(self, request: Request) -> None:
        self._wants_usage = (request.body.get("stream_options") or {}).get("include_usage")

    def _without_usage(self, chunks: list[Json]) -> list[Json]:
        kept = [chunk for chunk in chunks if not _is_usage_chunk(chunk)]
        for chunk in kept:
            if "usage" in chunk and (chunk["usage"] or not self._wants_usage):
                del chunk["usage"]
        return kept

    def write(self, events: list[Json]) -> bytes:
        return sse.data_events(self._without_usage(events))

    def finish(self, events: list[Json], reply: Json, receipt: Json) -> bytes:
        own = next(filter(_is_usage_chunk, reversed(events)), {})
        chunks = self._without_usage(events)
        if self._wants_usage:
            chunks.append(own | envelope_of(reply | own) | {"choices": [], "usage": reply["usage"]})
        chunks[-1] = chunks[-1] | {"hintgate": receipt}
        return sse.data_events(chunks) + b"data: %b\n\n" % sse.DONE

    def fail(self, error: ApiError) -> bytes:
        return sse.data_events([error_body(error)])

    def keep_alive(self) -> bytes:
        return sse.COMMENT
