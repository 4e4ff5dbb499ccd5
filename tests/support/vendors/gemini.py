"""Gemini, through its OpenAI-compatible endpoint."""

import re

from tests.support.vendors.billing import Price
from tests.support.vendors.chat import COMMON_FIELDS, Chat
from tests.support.vendors.server import Vendor

UNSIGNED = "skip_thought_signature_validator"


def _signature(call):
    return call.get("extra_content", {}).get("google", {}).get("thought_signature")


class GeminiChat(Chat):
    FIELDS = f"{COMMON_FIELDS} presence_penalty modalities audio service_tier extra_body"
    MIN_CACHED_TOKENS = 1024

    def thinks(self, body):
        return body.get("reasoning_effort") != "none"

    def own_problems(self, body):
        if not self.thinks(body) and not re.search(r"2\.5-flash", body["model"]):
            yield "this model cannot stop thinking"
        messages = body["messages"]
        last_question = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=0)
        for index, message in enumerate(messages):
            signatures = [_signature(call) for call in message.get("tool_calls") or ()]
            if any(found not in (None, UNSIGNED) and found not in self.vendor.issued for found in signatures):
                yield "corrupted thought signature"
            if signatures[:1] == [None] and index > last_question and "gemini-2" not in body["model"]:
                yield "function call is missing a thought_signature"

    def message(self, body, turn):
        message = super().message(body, turn)
        if turn.calls and self.thinks(body):
            signature = self.vendor.sign(turn.thinking)
            message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": signature}}
        return message

    def usage(self, tokens):
        """Thinking shows only in the total."""
        return {
            "prompt_tokens": tokens.input,
            "completion_tokens": tokens.output - tokens.thinking,
            "total_tokens": tokens.input + tokens.output,
            "prompt_tokens_details": {"cached_tokens": tokens.read},
        }

    def call_deltas(self, call):
        return [call]

    def chunks(self, body, reply):
        return (
            chunk | {"usage": reply["usage"]} for chunk in super().chunks(body, reply) if chunk["choices"]
        )


class Gemini(Vendor):
    APIS = {"/chat/completions": GeminiChat}
    PRICES = {"gemini-.*flash": Price(0.5, 3, write=1), "gemini-": Price(2, 12, write=1)}
    SETTINGS = {"api": "openai", "server": "gemini"}
