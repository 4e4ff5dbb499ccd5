"""Groq, which refuses any property that it lacks."""

from tests.support.vendors.billing import Price
from tests.support.vendors.chat import COMMON_FIELDS, Chat
from tests.support.vendors.server import Vendor

_EFFORTS = {"gpt-oss": "low medium high", "qwen3": "none default"}


def _efforts(body):
    return next((efforts for family, efforts in _EFFORTS.items() if family in body["model"]), "")


class GroqChat(Chat):
    FIELDS = f"{COMMON_FIELDS} seed frequency_penalty service_tier reasoning_format include_reasoning store metadata"
    THINKING_FIELD = "reasoning"

    def thinks(self, body):
        return bool(_efforts(body)) and body.get("reasoning_effort") != "none"

    def own_problems(self, body):
        yield from self.unknown(
            "service_tier", [body.get("service_tier", "auto")], "auto on_demand flex performance"
        )
        if "reasoning_effort" in body:
            yield from self.unknown("reasoning_effort", [body["reasoning_effort"]], _efforts(body))
        if body.get("n", 1) != 1:
            yield "n must be 1"
        if "reasoning_format" in body and "include_reasoning" in body:
            yield "reasoning_format and include_reasoning exclude each other"
        for message in body["messages"]:
            yield from self.unknown(
                "message field", message, "role content name tool_calls tool_call_id reasoning"
            )

    def call_deltas(self, call):
        return [call]

    def last_chunks(self, body, finish, usage):
        yield finish | {"usage": usage, "x_groq": {"usage": usage}}


class Groq(Vendor):
    APIS = {"/chat/completions": GroqChat}
    PRICES = {"gpt-oss|qwen|llama|kimi": Price(0.15, 0.6, read=1, write=1)}
    SETTINGS = {"api": "openai", "server": "groq"}
