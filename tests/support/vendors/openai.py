"""OpenAI: Chat Completions and Responses."""

import re

from tests.support.vendors import openai_models as models
from tests.support.vendors.billing import Price
from tests.support.vendors.chat import COMMON_FIELDS, Chat, blocks_of, tools_of
from tests.support.vendors.responses import Responses
from tests.support.vendors.schemas import openai_schema_problems
from tests.support.vendors.server import Vendor
from tests.support.vendors.turns import parts_of


class OpenAIChat(Chat):
    FIELDS = f"""{COMMON_FIELDS} audio frequency_penalty function_call functions logit_bias logprobs metadata
        modalities moderation prediction presence_penalty prompt_cache_key prompt_cache_options
        prompt_cache_retention safety_identifier seed service_tier store top_logprobs verbosity web_search_options"""
    TOOL_TYPES = "function custom"

    def thinks(self, body):
        return models.reasons(body["model"], body.get("reasoning_effort"))

    def own_problems(self, body):
        model, effort = body["model"], body.get("reasoning_effort")
        yield from models.problems(body, effort)
        if effort == "max":
            yield "reasoning effort max needs the Responses API"
        if "max_tokens" in body and not model.startswith("gpt-4"):
            yield "max_tokens is not supported with this model; use max_completion_tokens"
        if body.get("tools") and self.thinks(body) and re.match(r"gpt-(5\.[46]|6)", model):
            yield "function tools are not supported while reasoning"
        for tool in tools_of(body):
            yield from openai_schema_problems(tool.get("parameters"), tool.get("strict"))
        output = body.get("response_format", {}).get("json_schema", {})
        yield from openai_schema_problems(output.get("schema"), output.get("strict"))
        for message in body["messages"]:
            known = "role content name tool_calls tool_call_id refusal annotations audio function_call"
            yield from self.unknown("message field", message, known)
            for part in parts_of(message.get("content")):
                yield from self.unknown("part field", part, f"type {part['type']} prompt_cache_breakpoint")
            for call in message.get("tool_calls") or ():
                yield from self.unknown("call field", call, "id type function custom index")
                if len(call["id"]) > 40:
                    yield "a call's id is longer than 40 characters"

    def input_tokens(self, body):
        return models.input_tokens(self.vendor, body, blocks_of(body))


class OpenAI(Vendor):
    APIS = {"/chat/completions": OpenAIChat, "/responses": Responses}
    PRICES = {
        "^gpt-.*(luna|mini|nano)": Price(0.2, 1.2),
        "^gpt-.*(sol|astra)": Price(5, 30),
        r"^(gpt-|o\d)": Price(2, 12),
    }
    SETTINGS = {"api": "openai_responses", "server": "openai"}
