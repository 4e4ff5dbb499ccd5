"""Qwen 3.5 on vLLM, whose chat template is the strict part."""

from tests.support.vendors.billing import Price
from tests.support.vendors.chat import Chat
from tests.support.vendors.server import Vendor


class VllmChat(Chat):
    ROLES = "system user assistant tool"
    THINKING_FIELD = "reasoning"

    def thinks(self, body):
        return body.get("chat_template_kwargs", {}).get(
            "enable_thinking", body.get("reasoning_effort") != "none"
        )

    def own_problems(self, body):
        roles = [message["role"] for message in body["messages"]]
        if "system" in roles[1:]:
            yield "a system message must be at the beginning"
        if "user" not in roles:
            yield "no user query found in messages"

    def message(self, body, turn):
        """Calls are numbered afresh in each turn, as some local servers do, so a history repeats their ids."""
        message = super().message(body, turn)
        calls = [call | {"id": f"call_{index}"} for index, call in enumerate(message.get("tool_calls", ()))]
        return message | {"tool_calls": calls}


class Vllm(Vendor):
    APIS = {"/chat/completions": VllmChat}
    PRICES = {"(?i)qwen": Price(0.1, 0.4, read=1, write=1)}
    SETTINGS = {"api": "openai", "server": "vllm"}
