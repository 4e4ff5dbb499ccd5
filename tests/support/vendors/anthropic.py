"""Anthropic: Messages, and the counting of tokens."""

import json

from tests.support.vendors import anthropic_rules as rules
from tests.support.vendors.billing import Block, Price, uncached
from tests.support.vendors.server import Api, Vendor
from tests.support.vendors.turns import Prompt, Tool, parts_of, text_of
from tests.support.wire import event, halves, words


def _life(holder):
    """Of the breakpoint on a block, or within it."""
    inner = holder.get("content") if holder.get("type") == "tool_result" else None
    marks = [part["cache_control"] for part in (holder, *parts_of(inner)) if part.get("cache_control")]
    return marks[0].get("ttl", "5m") if marks else None


def _blocks(body):
    """The prompt in the order in which it is cached. A deferred tool is no part of it."""
    switches = [rules.thinks(body), body.get("thinking", {}).get("budget_tokens")]
    switches.append(body.get("tool_choice", {"type": "auto"}))
    placed = [(tool, "tools") for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    placed += [(block, "system") for block in parts_of(body.get("system"))]
    placed += [(block, [role, switches]) for role, blocks in rules.turns_of(body) for block in blocks]
    *earlier, (last, place) = placed
    return [Block(*pair, _life(pair[0])) for pair in earlier] + [
        Block(last, place, _life(last) or _life(body))
    ]


def _deltas(block):
    """A block as it starts, and the deltas that complete it."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": word} for word in words(block["text"])]
    if block["type"] == "thinking":
        thoughts = [{"type": "thinking_delta", "thinking": word} for word in words(block["thinking"])]
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return {"thinking": "", "signature": ""}, [*thoughts, signature]
    fragments = ["", *halves(json.dumps(block["input"]))] if block["input"] else [""]
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in fragments]


class Messages(Api):
    thinks = staticmethod(rules.thinks)

    def problems(self, body, headers):
        if "max_tokens" not in body:
            yield "max_tokens is required"
        yield from rules.problems(self, body, headers)
        lives = [block.breakpoint for block in _blocks(body) if block.breakpoint]
        if len(lives) > 4:
            yield "at most 4 blocks may have cache_control"
        if lives != sorted(lives):
            yield "a 1h breakpoint cannot follow a 5m one"

    def prompt(self, body):
        ignored = "system" if rules.model_of(body).system_turns == "ignored" else None
        blocks = [block for role, blocks in rules.turns_of(body) if role != ignored for block in blocks]
        return Prompt(
            body["model"],
            [
                Tool(tool["name"], tool["input_schema"])
                for tool in body.get("tools", ())
                if "input_schema" in tool
            ],
            [block["text"] for block in (*parts_of(body.get("system")), *blocks) if block["type"] == "text"],
            [text_of(block.get("content")) for block in blocks if block["type"] == "tool_result"],
        )

    def input_tokens(self, body):
        minimum = rules.model_of(body).min_cached_tokens
        return self.vendor.cache.at_breakpoints(body["model"], _blocks(body), minimum, self.vendor.now_s)

    def reply(self, body, turn, tokens):
        content = [{"type": "text", "text": turn.text}] if turn.text else []
        content += [
            {
                "type": "tool_use",
                "id": self.vendor.new_id("toolu_"),
                "name": call.name,
                "input": call.arguments,
            }
            for call in turn.calls
        ]
        return {
            "id": self.vendor.new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": self._with_thoughts(body, turn, content) if self.thinks(body) else content,
            "stop_reason": "tool_use" if turn.calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": tokens.plain,
                "cache_creation_input_tokens": tokens.written,
                "cache_read_input_tokens": tokens.read,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": tokens.written - tokens.written_1h,
                    "ephemeral_1h_input_tokens": tokens.written_1h,
                },
                "output_tokens": tokens.output,
                "output_tokens_details": {"thinking_tokens": tokens.thinking},
                "service_tier": "standard",
            },
        }

    def _with_thoughts(self, body, turn, blocks):
        """A thought before every block, which is the hardest order to keep."""
        thinking = body.get("thinking", {})
        usual = "summarized" if thinking.get("type") == "enabled" else "omitted"
        thought = "" if thinking.get("display", usual) == "omitted" else turn.thinking
        content, layout = [], []
        for block in blocks:
            content += [
                {"type": "thinking", "thinking": thought, "signature": self.vendor.sign(layout)},
                block,
            ]
        layout += rules.layout(content)
        return content

    def events(self, body, reply):
        opening = {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
        del opening["usage"]["output_tokens_details"]
        yield event("message_start", message=reply | opening)
        for index, block in enumerate(reply["content"]):
            start, deltas = _deltas(block)
            yield event("content_block_start", index=index, content_block=block | start)
            if index == 0:
                yield event("ping")
            yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield event("content_block_stop", index=index)
        usage = {name: value for name, value in reply["usage"].items() if "_tokens" in name}
        yield event(
            "message_delta", delta={"stop_reason": reply["stop_reason"], "stop_sequence": None}, usage=usage
        )
        yield event("message_stop")


class CountTokens(Api):
    def problems(self, body, headers):
        yield from (f"unknown field: {name}" for name in ("max_tokens", "stream", "metadata") if name in body)
        yield from rules.problems(self, body, headers)

    def answer(self, exchange):
        exchange.reply = {"input_tokens": uncached(_blocks(exchange.body)).input}


class Anthropic(Vendor):
    APIS = {"/messages": Messages, "/messages/count_tokens": CountTokens}
    PRICES = {"^claude-haiku": Price(1, 5), "^claude-sonnet": Price(3, 15), "^claude-": Price(5, 25)}
    SETTINGS = {"api": "anthropic"}
    HEADERS = {"x-api-key": "made-up", "anthropic-version": "2023-06-01"}

    def error(self, details):
        return {"type": "error", "error": {"type": "invalid_request_error"} | details}
