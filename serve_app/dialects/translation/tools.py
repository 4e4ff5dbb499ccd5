"""Making tools plain enough for any model, and giving the caller back the calls that it can run."""

import json
import re
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from serve_app.core.errors import invalid
from serve_app.core.request import Json
from serve_app.dialects.base import pick
from serve_app.dialects.chat.assembly import new_call_id
from serve_app.dialects.translation.blocks import Step, ToolCall
from serve_app.dialects.translation.changes import Changes

_LEGAL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_WRAPPER_OPENING = re.compile(r'\s*\{\s*"input"\s*:\s*"')
_LONGEST_OPENING_CHARS = 64
# As much of a JSON string as can be decoded: it stops at the end, half an escape or half a surrogate pair.
_DECODABLE = re.compile(
    r'(?:[^"\\]++|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    r"|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})*+"
)


def _legal_name(name: str) -> str:
    """A name that every provider takes. It depends on nothing else, so caches stay warm."""
    if _LEGAL_NAME.fullmatch(name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name[:53])}_{sha256(name.encode()).hexdigest()[:10]}"


class Original(NamedTuple):
    name: str
    namespace: str | None
    is_wrapped: bool
    """Whether it takes free text, and was offered as a function with one parameter."""


def _as_function(custom: Json) -> Json:
    text = {"type": "string", "description": "The tool's whole input, as plain text."}
    if grammar := (custom.get("format") or {}).get("grammar"):
        text["description"] += f" It must match this {grammar['syntax']} grammar:\n{grammar['definition']}"
    schema = {"type": "object", "properties": {"input": text}, "required": ["input"]}
    return pick(custom, "description") | {"parameters": {**schema, "additionalProperties": False}}


class Toolbox:
    """Flattens namespaces into legal names. With `only_functions`, it also does without OpenAI's other extras."""

    def __init__(self, changes: Changes, *, only_functions: bool) -> None:
        self._changes = changes
        self._only_functions = only_functions
        self.originals: dict[str, Original] = {}
        """By the name that the model sees."""
        self.call_ids: set[str] = set()

    def plain_request(self, chat: Json) -> Json:
        plain: Json = chat | {"messages": [self._message(message) for message in chat["messages"]]}
        if chat.get("tools"):
            # A tool that is offered again replaces the earlier one.
            plain["tools"] = list(dict(map(self._tool, chat["tools"])).values())
        match chat.get("tool_choice"):
            case {"allowed_tools": allowed} if self._only_functions:
                names = {self._plain(tool, {})["function"]["name"] for tool in allowed["tools"]}
                plain["tools"] = [tool for tool in plain["tools"] if tool["function"]["name"] in names]
                plain["tool_choice"] = allowed["mode"]
                self._changes.changed("tool_choice")
            case {"allowed_tools": allowed}:
                tools = [self._plain(tool, {}) for tool in allowed["tools"]]
                plain["tool_choice"] = {"type": "allowed_tools", "allowed_tools": allowed | {"tools": tools}}
            case dict(choice):
                plain["tool_choice"] = self._plain(choice, {})
        return plain

    def _plain(self, entry: Json, as_function: Json) -> Json:
        """A tool, a call to one or a choice of one: all three have this shape."""
        kind = "custom" if entry.get("custom") else "function"
        named = dict(entry[kind])
        namespace = named.pop("namespace", None)
        name = _legal_name(f"{namespace}__{named['name']}" if namespace else named["name"])
        if kind == "custom" and self._only_functions:
            rest = {field: value for field, value in entry.items() if field != "custom"}
            return rest | {"type": "function", "function": {"name": name, **as_function}}
        return entry | {kind: named | {"name": name}}

    def _tool(self, tool: Json) -> tuple[str, Json]:
        named = tool.get("custom") or tool["function"]
        is_wrapped = self._only_functions and bool(tool.get("custom"))
        plain = self._plain(tool, _as_function(named) if is_wrapped else {})
        name = (plain.get("custom") or plain["function"])["name"]
        original = Original(named["name"], named.get("namespace"), is_wrapped)
        if self.originals.setdefault(name, original) != original:
            raise invalid("tools", f"has two tools that this model would both know as `{name}`")
        if name != original.name:
            self._changes.changed("tools.name")
        if is_wrapped:
            self._changes.changed("tools.custom")
        return name, plain

    def _message(self, message: Json) -> Json:
        if not message.get("tool_calls"):
            return message
        self.call_ids.update(call["id"] for call in message["tool_calls"])
        return message | {"tool_calls": [self._call(call) for call in message["tool_calls"]]}

    def _call(self, call: Json) -> Json:
        wrapped: Any = call.get("custom") and msgspec.json.encode({"input": call["custom"]["input"]}).decode()
        return self._plain(call, {"arguments": wrapped})


class CallRestorer:
    """Undoes a toolbox's work in a reply. It also replaces an id that the caller has seen before."""

    def __init__(self, toolbox: Toolbox, new_ids: list[str]) -> None:
        """`new_ids` is shared by every reading of one reply, so that they agree."""
        self._originals = toolbox.originals
        self._taken_ids = set(toolbox.call_ids)
        self._new_ids = new_ids
        self._replaced = 0
        self._wrapped: str | None = None
        """What has yet to be passed on of a wrapped call's arguments."""
        self._in_string = False
        self._lacks_arguments = False

    def feed(self, step: Step) -> list[Step]:
        if isinstance(step, str):
            self._lacks_arguments &= not step
            return [step] if self._wrapped is None else self._unwrap(step)
        steps = self.flush()
        if not isinstance(step, ToolCall):
            return [*steps, step]
        call = replace(step, id=self._unused(step.id))
        original = self._originals.get(call.name) or Original(call.name, call.namespace, is_wrapped=False)
        call = replace(call, name=original.name, namespace=original.namespace)
        if not original.is_wrapped or call.is_free_text:
            self._lacks_arguments = not (call.text or call.is_free_text)
            return [*steps, call]
        self._wrapped = ""
        return [*steps, replace(call, text="", is_free_text=True), *self._unwrap(call.text)]

    def flush(self) -> list[Step]:
        if self._lacks_arguments:
            self._lacks_arguments = False
            return ["{}"]
        rest, was_in_string = self._wrapped, self._in_string
        self._wrapped, self._in_string = None, False
        if not rest or (was_in_string and rest.startswith('"')):
            return []
        try:
            text = json.loads(rest, strict=False)["input"]
        except (ValueError, LookupError, TypeError):
            text = None
        # A model that forgot the wrapper wrote the input itself.
        return [text if isinstance(text, str) else rest]

    def _unused(self, call_id: str) -> str:
        if call_id in self._taken_ids or not _LEGAL_NAME.fullmatch(call_id):
            if self._replaced == len(self._new_ids):
                self._new_ids.append(new_call_id())
            call_id = self._new_ids[self._replaced]
            self._replaced += 1
        self._taken_ids.add(call_id)
        return call_id

    def _unwrap(self, more: str) -> list[Step]:
        text = (self._wrapped or "") + more
        if not self._in_string and (opening := _WRAPPER_OPENING.match(text, 0, _LONGEST_OPENING_CHARS)):
            self._in_string, text = True, text[opening.end() :]
        ready = found[0] if self._in_string and (found := _DECODABLE.match(text)) else ""
        self._wrapped = text[len(ready) :]
        return [json.loads(f'"{ready}"', strict=False)] if ready else []
