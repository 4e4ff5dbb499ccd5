"""Scripted vendors on loopback, which refuse what the real ones refuse and bill as they bill.

They share no code with the gateway. Their rules come from the vendors' documents, not from live calls.

    def script(prompt):  # The same Prompt, whatever the dialect.
        return Turn("It is mild.") if prompt.results else Turn(calls=[Call("weather", {"city": "Oslo"})])

    with Anthropic(script) as vendor:  # Or OpenAI, Gemini, DeepSeek, Groq, Vllm. A script is optional.
        settings = vendor.model("claude-opus-5")  # An entry for `models`, with its address and price.
        ...                                       # Or post to f"{vendor.url}/v1/messages".
        assert vendor.refusals == []
        vendor.requests[-1].body                  # Also .raw, .headers, .path, .reply, .tokens, .cost_usd
        vendor.bill_usd
        vendor.now_s += 301                       # Caches expire by this clock alone.
        vendor.reset(script)                      # No requests, no bill, and cold caches.

`vendor.answer("/v1/messages", body)` gives the same Exchange with no HTTP, and its `refusal` is None or the
reason. Any key is accepted. A script may return `Fail(529)`. To play next month's API, add the names of new
fields, blocks or items to `vendor.also_accepts`.
"""

from tests.support.provider import Fail
from tests.support.vendors.anthropic import Anthropic
from tests.support.vendors.billing import Price, Tokens
from tests.support.vendors.deepseek import DeepSeek
from tests.support.vendors.gemini import Gemini
from tests.support.vendors.groq import Groq
from tests.support.vendors.openai import OpenAI
from tests.support.vendors.turns import Call, Prompt, Tool, Turn
from tests.support.vendors.vllm import Vllm

__all__ = [
    "Anthropic", "Call", "DeepSeek", "Fail", "Gemini", "Groq", "OpenAI", "Price", "Prompt", "Tokens", "Tool",
    "Turn", "Vllm",
]  # fmt: skip
