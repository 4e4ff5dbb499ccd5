"""Cache breakpoints for callers whose own provider would have cached without being asked."""

from serve_app.core.request import Json
from serve_app.dialects.base import parts_of
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES
from serve_app.providers.fitting.outgoing import Outgoing

_FEWEST_CACHED_TOKENS = 1024


def _marked(content: list[Json]) -> list[Json]:
    if not content or content[-1].get("type") in THINKING_TYPES:
        return content
    return [*content[:-1], content[-1] | {"cache_control": {"type": "ephemeral"}}]


def _blocks(body: Json) -> list[Json]:
    outer = [block for turn in body["messages"] for block in turn["content"]]
    inner = [part for block in outer for part in parts_of(block.get("content"))]
    return [*body.get("tools", ()), *body.get("system", ()), *outer, *inner]


def _expects_caching(request: Outgoing) -> bool:
    """A write costs more than plain input, so it is only for a prompt that will be sent again."""
    own, blocks = request.call.body, _blocks(request.body)
    if any("cache_control" in holder for holder in (request.body, *blocks)):
        return False
    if (own.get("prompt_cache_options") or {}).get("mode") == "explicit":
        return False
    return bool(own.get("prompt_cache_key")) or any(block.get("type") == "tool_result" for block in blocks)


def add_breakpoints(request: Outgoing) -> None:
    """After the instructions, where the last request ended, and at the end."""
    if request.call.input_tokens < _FEWEST_CACHED_TOKENS or not _expects_caching(request):
        return
    body, turns = request.body, list(request.body["messages"])
    if opening := next((name for name in ("system", "tools") if body.get(name)), None):
        body[opening] = _marked(body[opening])
    # A breakpoint looks back only 20 blocks for an earlier write, and a round of calls can be longer.
    last_answer = max((n for n, turn in enumerate(turns) if turn["role"] == "assistant"), default=0)
    for index in {last_answer - 1, len(turns) - 1} - {-1}:
        turns[index] = turns[index] | {"content": _marked(turns[index]["content"])}
    body["messages"] = turns
