"""Chat Completions, as far as every server that speaks it agrees."""

import itertools

from tests.support.vendors import schemas
from tests.support.vendors.billing import Block, uncached
from tests.support.vendors.server import Api
from tests.support.vendors.turns import Prompt, Tool, parts_of, text_of
from tests.support.wire import DONE, data, halves, words

COMMON_FIELDS = """model messages stream stream_options tools tool_choice parallel_tool_calls response_format
    max_tokens max_completion_tokens temperature top_p stop n user reasoning_effort"""


def tools_of(body):
    return [tool[tool["type"]] for tool in body.get("tools", ())]


def blocks_of(body):
    messages = [message | {"content": parts_of(message.get("content"))} for message in body["messages"]]
    return [Block(part, body.get("reasoning_effort")) for part in (*tools_of(body), *messages)]


def forces_a_call(body):
    return body.get("tool_choice", "auto") not in ("auto", "none")


class Chat(Api):
    FIELDS = None
    """None for a server that ignores the fields that it lacks."""
    ROLES = "system developer user assistant tool"
    PARTS = "text image_url input_audio file refusal"
    TOOL_TYPES = "function"
    THINKING_FIELD = None
    MIN_CACHED_TOKENS = None

    def problems(self, body, headers):
        if self.FIELDS:
            yield from self.unknown("field", body, self.FIELDS)
        if "stream_options" in body and not body.get("stream"):
            yield "stream_options needs stream"
        if "tool_choice" in body and not body.get("tools"):
            yield "tool_choice needs tools"
        yield from self.unknown(
            "tool type", [tool["type"] for tool in body.get("tools", ())], self.TOOL_TYPES
        )
        yield from schemas.name_problems(tool["name"] for tool in tools_of(body))
        yield from self._history_problems(body["messages"])
        if body.get("response_format", {}).get("type") == "json_object" and not any(
            "json" in text.lower() for text in self.prompt(body).texts
        ):
            yield "json_object needs the word JSON in the messages"
        yield from self.own_problems(body)

    def _history_problems(self, messages):
        if not messages:
            yield "messages cannot be empty"
        waiting = []
        for message in messages:
            yield from self.unknown("role", [message["role"]], self.ROLES)
            yield from self.unknown(
                "part", [part["type"] for part in parts_of(message.get("content"))], self.PARTS
            )
            if message["role"] != "tool":
                if waiting:
                    break
                calls = message.get("tool_calls") or ()
                yield from self.unknown("call type", [call["type"] for call in calls], self.TOOL_TYPES)
                yield from schemas.name_problems(call[call["type"]]["name"] for call in calls)
                waiting = [call["id"] for call in calls]
            elif message["tool_call_id"] not in waiting:
                yield "a tool message must answer a call just before it"
            elif any(part["type"] != "text" for part in parts_of(message["content"])):
                yield "a tool message holds only text"
            else:
                waiting.remove(message["tool_call_id"])
        if waiting:
            yield "results must directly follow their calls"

    def prompt(self, body):
        tools = [
            Tool(tool["name"], tool.get("parameters", {}) if entry["type"] == "function" else None)
            for entry, tool in zip(body.get("tools", ()), tools_of(body), strict=True)
        ]
        texts = [text_of(message.get("content")) for message in body["messages"] if message["role"] != "tool"]
        results = [text_of(message["content"]) for message in body["messages"] if message["role"] == "tool"]
        return Prompt(body["model"], tools, texts, results)

    def input_tokens(self, body):
        if self.MIN_CACHED_TOKENS is None:
            return uncached(blocks_of(body))
        return self.vendor.cache.automatic(
            body["model"], blocks_of(body), self.MIN_CACHED_TOKENS, self.vendor.now_s
        )

    def message(self, body, turn):
        message = {"role": "assistant", "content": turn.text or None}
        if self.THINKING_FIELD and self.thinks(body):
            message[self.THINKING_FIELD] = turn.thinking
        for call in turn.calls:
            kind, field = ("custom", "input") if call.is_free_text else ("function", "arguments")
            made = {
                "id": self.vendor.new_id("call_"),
                "type": kind,
                kind: {"name": call.name, field: call.text},
            }
            message.setdefault("tool_calls", []).append(made)
        return message

    def usage(self, tokens):
        return {
            "prompt_tokens": tokens.input,
            "completion_tokens": tokens.output,
            "total_tokens": tokens.input + tokens.output,
            "prompt_tokens_details": {"cached_tokens": tokens.read, "cache_write_tokens": tokens.written},
            "completion_tokens_details": {"reasoning_tokens": tokens.thinking},
        }

    def reply(self, body, turn, tokens):
        finish = "tool_calls" if turn.calls else "stop"
        return {
            "id": self.vendor.new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": self.message(body, turn), "finish_reason": finish}],
            "usage": self.usage(tokens),
        }

    def call_deltas(self, call):
        kind = call["type"]
        field = "input" if kind == "custom" else "arguments"
        return [
            call | {kind: call[kind] | {field: ""}},
            *({kind: {field: part}} for part in halves(call[kind][field])),
        ]

    def chunks(self, body, reply):
        [choice] = reply["choices"]
        message, head = choice["message"], reply | {"object": "chat.completion.chunk", "usage": None}
        deltas = itertools.chain(
            [{"role": "assistant", "content": ""}],
            ({self.THINKING_FIELD: word} for word in words(message.get(self.THINKING_FIELD))),
            ({"content": word} for word in words(message["content"])),
            (
                {"tool_calls": [{"index": index} | delta]}
                for index, call in enumerate(message.get("tool_calls", ()))
                for delta in self.call_deltas(call)
            ),
        )
        yield from (
            head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas
        )
        yield from self.last_chunks(
            body,
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
            reply["usage"],
        )

    def last_chunks(self, body, finish, usage):
        yield finish
        if body.get("stream_options", {}).get("include_usage"):
            yield finish | {"choices": [], "usage": usage}

    def events(self, body, reply):
        return [*map(data, self.chunks(body, reply)), DONE]
