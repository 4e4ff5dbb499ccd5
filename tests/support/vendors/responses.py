"""OpenAI's Responses API. A stored response is known by its id, but its history is not read again."""

from tests.support.vendors import openai_models
from tests.support.vendors import responses_rules as rules
from tests.support.vendors.billing import Block
from tests.support.vendors.server import Api
from tests.support.vendors.turns import Prompt, Tool, text_of
from tests.support.wire import event, halves, words

_CALLS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
"""The field that each kind of call streams, and the name of its events."""


def _effort(body):
    return (body.get("reasoning") or {}).get("effort")


def _as_read(item):
    """An item without the bookkeeping that the model never sees."""
    read = {name: value for name, value in item.items() if name not in ("id", "status") and value is not None}
    return read | {"content": text_of(item["content"])} if item["type"] == "message" else read


def _text_events(parts, part_name, text_name, index_name):
    for index, part in enumerate(parts):
        place = {index_name: index}
        yield f"{part_name}.added", place | {"part": part | {"text": ""}}
        yield from ((f"{text_name}.delta", place | {"delta": word}) for word in words(part["text"]))
        yield f"{text_name}.done", place | {"text": part["text"]}
        yield f"{part_name}.done", place | {"part": part}


def _item_events(item):
    """An item as it starts, and the events that complete it."""
    if item["type"] == "reasoning":
        names = "reasoning_summary_part", "reasoning_summary_text", "summary_index"
        return {"summary": [], "encrypted_content": None}, _text_events(item["summary"], *names)
    if item["type"] == "message":
        names = "content_part", "output_text", "content_index"
        return {"content": [], "status": "in_progress"}, _text_events(item["content"], *names)
    field, name = _CALLS[item["type"]]
    deltas = [(f"{name}.delta", {"delta": part}) for part in halves(item[field])]
    return {field: "", "status": "in_progress"}, [*deltas, (f"{name}.done", {field: item[field]})]


class Responses(Api):
    def problems(self, body, headers):
        return rules.problems(self, body)

    def thinks(self, body):
        return openai_models.reasons(body["model"], _effort(body))

    def prompt(self, body):
        items = rules.items_of(body)
        tools = [
            Tool(tool["name"], tool.get("parameters", {}) if tool["type"] == "function" else None, namespace)
            for namespace, tool in rules.tools_of(body)
            if tool["type"] in ("function", "custom")
        ]
        texts = [body.get("instructions"), *(item["content"] for item in items if item["type"] == "message")]
        results = [text_of(item["output"]) for item in items if item["type"].endswith("_call_output")]
        return Prompt(body["model"], tools, [text_of(text) for text in texts if text], results)

    def input_tokens(self, body):
        instructions = [{"instructions": body["instructions"]}] if body.get("instructions") else []
        parts = (*body.get("tools", ()), *instructions, *map(_as_read, rules.items_of(body)))
        return openai_models.input_tokens(self.vendor, body, [Block(part, _effort(body)) for part in parts])

    def reply(self, body, turn, tokens):
        reply = {
            "id": self.vendor.new_id("resp_"),
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "model": body["model"],
            "output": list(self._output(body, turn)),
            "parallel_tool_calls": body.get("parallel_tool_calls", True),
            "tool_choice": body.get("tool_choice", "auto"),
            "tools": body.get("tools", []),
            "store": body.get("store", True),
            "service_tier": "default",
            "usage": {
                "input_tokens": tokens.input,
                "input_tokens_details": {"cached_tokens": tokens.read, "cache_write_tokens": tokens.written},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": tokens.thinking},
                "total_tokens": tokens.input + tokens.output,
            },
        }
        if reply["store"]:
            self.vendor.issued |= {stored["id"]: stored for stored in (reply, *reply["output"])}
        return reply

    def _output(self, body, turn):
        def item(kind, **fields):
            return {"id": self.vendor.new_id(f"{rules.ITEMS[kind][0]}_"), "type": kind, **fields}

        if self.thinks(body):
            is_shown = (body.get("reasoning") or {}).get("summary")
            thought = item(
                "reasoning", summary=[{"type": "summary_text", "text": turn.thinking}] if is_shown else []
            )
            if "reasoning.encrypted_content" in body.get("include", ()):
                thought["encrypted_content"] = self.vendor.sign(turn.thinking)
            yield thought
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            phase = "commentary" if turn.calls else "final_answer"
            yield item("message", status="completed", role="assistant", content=content, phase=phase)
        for call in turn.calls:
            kind = "custom_tool_call" if call.is_free_text else "function_call"
            fields = {_CALLS[kind][0]: call.text} | ({"namespace": call.namespace} if call.namespace else {})
            yield item(
                kind, status="completed", call_id=self.vendor.new_id("call_"), name=call.name, **fields
            )

    def events(self, body, reply):
        opening = {"response": reply | {"status": "in_progress", "output": [], "usage": None}}
        steps = [("created", opening), ("in_progress", opening)]
        for index, item in enumerate(reply["output"]):
            start, rest = _item_events(item)
            place = {"output_index": index}
            steps.append(("output_item.added", place | {"item": item | start}))
            steps += [(name, {"item_id": item["id"]} | place | fields) for name, fields in rest]
            steps.append(("output_item.done", place | {"item": item}))
        steps.append(("completed", {"response": reply}))
        return [
            event(f"response.{name}", sequence_number=n, **fields) for n, (name, fields) in enumerate(steps)
        ]
