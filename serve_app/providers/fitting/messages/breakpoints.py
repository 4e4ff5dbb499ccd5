"""Cache breakpoints: for callers whose own provider caches unasked, and for a model that has missed some turns."""

from itertools import pairwise

from serve_app.core.request import Json
from serve_app.core.usage import FEWEST_CACHED_TOKENS
from serve_app.dialects.base import parts_of
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES
from serve_app.providers.fitting.outgoing import Outgoing

_MOST_BREAKPOINTS = 4
_LOOKBACK_BLOCKS = 20


def _marked(content: list[Json], mark: Json | None = None) -> list[Json]:
    if not content or content[-1].get("type") in THINKING_TYPES:
        return content
    return [*content[:-1], content[-1] | {"cache_control": mark or {"type": "ephemeral"}}]


def _blocks(body: Json) -> list[Json]:
    outer = [block for turn in body["messages"] for block in parts_of(turn["content"])]
    inner = [
        part for block in outer if block["type"] == "tool_result" for part in parts_of(block.get("content"))
    ]
    return [*(body.get("tools") or ()), *parts_of(body.get("system")), *outer, *inner]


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
    if request.call.input_tokens < FEWEST_CACHED_TOKENS or not _expects_caching(request):
        return
    body, turns = request.body, list(request.body["messages"])
    if opening := next((name for name in ("system", "tools") if body.get(name)), None):
        body[opening] = _marked(body[opening])
    # A breakpoint looks back only 20 blocks for an earlier write, and a round of calls can be longer.
    last_answer = max((n for n, turn in enumerate(turns) if turn["role"] == "assistant"), default=0)
    for index in {last_answer - 1, len(turns) - 1} - {-1}:
        turns[index] = turns[index] | {"content": _marked(turns[index]["content"])}
    body["messages"] = turns


def _unmarked(turn: Json) -> Json:
    blocks = [{name: value for name, value in b.items() if name != "cache_control"} for b in turn["content"]]
    return turn | {"content": blocks}


def reach_the_cache(request: Outgoing, turns_ago: int) -> None:
    """Adds one where this model's last request ended, if the next could not look back that far."""
    body, turns = request.body, list(request.body["messages"])
    roles = [turn["role"] for turn in turns]
    ends = [n for n, (role, following) in enumerate(pairwise(roles)) if following == "assistant" != role]
    if turns_ago > len(ends):
        return
    end = ends[-turns_ago]
    later = [(n, block) for n in range(end + 1, len(turns)) for block in parts_of(turns[n]["content"])]
    later.append((len(turns), body))  # The request's own mark stands for one on its last block.
    marks = [(far, n, holder) for far, (n, holder) in enumerate(later, 1) if holder.get("cache_control")]
    if not marks or marks[0][0] < _LOOKBACK_BLOCKS:
        return
    _, nearest, holder = marks[0]
    if sum(bool(each.get("cache_control")) for each in (body, *_blocks(body))) >= _MOST_BREAKPOINTS:
        if nearest == marks[-1][1]:
            return
        turns[nearest] = _unmarked(turns[nearest])  # It looks for a turn that this model never saw.
        request.changes.changed("messages.cache_control")
    # With the life of the next, since a longer one may not follow a shorter.
    content = _marked(parts_of(turns[end]["content"]), holder["cache_control"])
    turns[end] = turns[end] | {"content": content}
    body["messages"] = turns
