"""An assistant message, to and from blocks.

Chat has one place for text and one for calls. Claude refuses a turn whose thinking has moved, so
each of `thinking_blocks` says in `after` how many characters and calls came before it.
"""

from collections import deque

from msgspec.structs import replace

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import content_of, parts_of, pick
from serve_app.dialects.translation.blocks import Block, Text, Thought, ToolCall
from serve_app.dialects.translation.messages.thoughts import read_thought, write_thought

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


def input_field(call: ToolCall) -> tuple[str, str]:
    """The call's type, and the field that holds its text."""
    return ("custom", "input") if call.is_free_text else ("function", "arguments")


def read_call(call: Json) -> list[Block]:
    """The call, after Gemini's signature if it has one."""
    named = call.get("function") or call.get("custom") or {}
    made = ToolCall(
        call.get("id") or "",
        named.get("name") or "",
        named.get("arguments") or named.get("input") or "",
        bool(call.get("custom")),
        named.get("namespace"),
        call.get("cache_control"),
    )
    return [Thought("chat", pick(call, "extra_content")), made] if call.get("extra_content") else [made]


def write_call(call: ToolCall) -> Json:
    kind, field = input_field(call)
    named = {"name": call.name, field: call.text} | ({"namespace": call.namespace} if call.namespace else {})
    mark = {"cache_control": call.cache_control} if call.cache_control else {}
    return {"id": call.id, "type": kind, kind: named, **mark}


def placed(thought: Thought, chars: int, calls: int) -> Json:
    return write_thought(thought) | ({"after": {"chars": chars, "calls": calls}} if chars or calls else {})


def _read_texts(message: Json) -> list[Text]:
    texts = [Text(message.get("commentary") or "", is_commentary=True)]
    for part in parts_of(message.get("content")):
        if part["type"] not in ("text", "refusal"):
            raise unsupported(part["type"], "an assistant turn can be translated only if it holds text")
        texts.append(Text(part[part["type"]], cache_control=part.get("cache_control")))
    texts.append(Text(message.get("refusal") or "", is_refusal=True))
    return [text for text in texts if text.text]


def _take_chars(texts: deque[Text], wanted: int) -> list[Text]:
    taken = []
    while texts and wanted > 0:
        text = texts.popleft()
        if len(text.text) > wanted and not text.is_commentary:
            texts.appendleft(replace(text, text=text.text[wanted:]))
            text = Text(text.text[:wanted])
        taken.append(text)
        wanted -= len(text.text)
    return taken


def read_turn(message: Json) -> list[Block]:
    reasoning = {name: message[name] for name in REASONING_FIELDS if message.get(name)}
    blocks: list[Block] = [Thought("chat", reasoning)] if reasoning else []
    texts = deque(_read_texts(message))
    calls = deque(map(read_call, message.get("tool_calls") or ()))
    chars = made = 0
    for thinking in message.get("thinking_blocks") or ():
        after = thinking.get("after") or {"chars": 0, "calls": 0}
        blocks += _take_chars(texts, after["chars"] - chars)
        while calls and made < after["calls"]:
            blocks += calls.popleft()
            made += 1
        chars = max(chars, after["chars"])
        blocks += read_thought(thinking)
    return [*blocks, *texts, *(block for call in calls for block in call)]


def write_turn(blocks: list[Block]) -> Json:
    """Its content has a part for each text."""
    message: Json = {"role": "assistant", "content": None}
    parts: list[Json] = []
    calls: list[Json] = []
    signature: Json = {}
    chars = 0
    for block in blocks:
        if isinstance(block, ToolCall):
            calls.append(write_call(block) | signature)
            signature = {}
        elif isinstance(block, Text):
            mark = {"cache_control": block.cache_control} if block.cache_control else {}
            parts.append({"type": "text", "text": block.text, **mark})
            chars += len(block.text)
        elif block.dialect == "chat":
            message |= pick(block.state, *REASONING_FIELDS)
            signature |= pick(block.state, "extra_content")
        else:
            message.setdefault("thinking_blocks", []).append(placed(block, chars, len(calls)))
    if calls:
        return message | {"content": content_of(parts) or None, "tool_calls": calls}
    return message | {"content": content_of(parts)}
