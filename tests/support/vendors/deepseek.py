"""DeepSeek, which thinks unless told not to."""

from tests.support.vendors.billing import Price
from tests.support.vendors.chat import Chat, forces_a_call
from tests.support.vendors.server import Vendor


class DeepSeekChat(Chat):
    ROLES = "system user assistant tool"
    PARTS = "text"
    THINKING_FIELD = "reasoning_content"
    MIN_CACHED_TOKENS = 64

    def thinks(self, body):
        return body.get("thinking", {}).get("type") != "disabled"

    def own_problems(self, body):
        if body.get("response_format", {}).get("type") == "json_schema":
            yield "this response_format type is unavailable"
        if self.thinks(body) and forces_a_call(body):
            yield "tool_choice cannot force a call while thinking"
        calling = [message for message in body["messages"] if message.get("tool_calls")]
        if self.thinks(body) and any(message.get("reasoning_content") is None for message in calling):
            yield "reasoning_content must be passed back with calls"

    def usage(self, tokens):
        cache = {"prompt_cache_hit_tokens": tokens.read, "prompt_cache_miss_tokens": tokens.plain}
        return super().usage(tokens) | cache | {"prompt_tokens_details": {"cached_tokens": tokens.read}}

    def last_chunks(self, body, finish, usage):
        yield finish | {"usage": usage}

    def events(self, body, reply):
        return [b": keep-alive\n\n", *super().events(body, reply)]


class DeepSeek(Vendor):
    APIS = {"/chat/completions": DeepSeekChat}
    PRICES = {"^deepseek-(v4|flash)": Price(0.4, 0.8, write=1)}
    SETTINGS = {"api": "openai", "server": "deepseek"}
