"""What every translator does to a Chat request's messages."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import takewhile

import msgspec

from serve_app.core.errors import unsupported
from serve_app.core.request import DialectName, Json
from serve_app.dialects.translation.blocks import Block, Thought
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.chat.turns import read_turn

INSTRUCTION_ROLES = ("system", "developer")
_CHAT_ONLY = ("logprobs", "logit_bias", "audio", "web_search_options", "functions")


def refuse_chat_only(chat: Json, api: str) -> None:
    for name in _CHAT_ONLY:
        if chat.get(name):
            raise unsupported(name, f"this model is asked through {api}, which has no such parameter")


def asking_for_json(schema: object) -> str:
    return f"Reply with JSON alone. It must fit this JSON Schema: {msgspec.json.encode(schema).decode()}"


def count_instructions(messages: list[Json]) -> int:
    """Of those that open the conversation."""
    said = (m.get("role") in INSTRUCTION_ROLES and "content" in m for m in messages)
    return sum(takewhile(bool, said))


def readable_turn(message: Json, dialect: DialectName, changes: Changes) -> list[Block]:
    """An assistant message's blocks, less the reasoning of other vendors."""
    blocks = read_turn(message)
    readable = [block for block in blocks if not isinstance(block, Thought) or block.dialect == dialect]
    if len(readable) < len(blocks):
        changes.dropped("messages.reasoning")
    return readable


def results_after_calls(messages: Iterable[Json]) -> list[Json]:
    """Each result directly after the turn that called for it. Whatever stood between them follows."""
    rounds: list[list[Json]] = []
    waiting: defaultdict[str, deque[list[Json]]] = defaultdict(deque)
    for message in messages:
        if message["role"] == "tool" and (callers := waiting.get(message["tool_call_id"])):
            callers.popleft().append(message)
            continue
        rounds.append([message])
        for call in message.get("tool_calls") or ():
            waiting[call["id"]].append(rounds[-1])
    return [message for together in rounds for message in together]
