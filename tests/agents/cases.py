"""The gateway's settings for these tests: a kind for each client and case, so that none learns from another."""

from tests.agents.clients import ClaudeCode, Codex
from tests.agents.stand_ins import ClaudeCodeStandIn, CodexStandIn
from tests.support.vendors import Anthropic, DeepSeek, Gemini, Groq, OpenAI, Price, Vllm

REAL_CLIENTS = [ClaudeCode(), Codex()]
STAND_INS = {"claude": ClaudeCodeStandIn(), "codex": CodexStandIn()}
CHAT_MODELS = {
    "openai-chat": (OpenAI, "gpt-5.5"),
    "gemini": (Gemini, "gemini-3-flash"),
    "deepseek": (DeepSeek, "deepseek-v4-pro"),
    "groq": (Groq, "openai/gpt-oss-120b"),
    "vllm": (Vllm, "Qwen/Qwen3.5-27B"),
}
PRICES = {Codex.cheap: Price(0.4, 2.4)}
"""A fifth of the strong model's, as Haiku's is. Its list price is a tenth."""


def other_vendors(client):
    return Codex if client.vendor is Anthropic else ClaudeCode


def kind_name(client, case):
    """Codex shapes its requests by the known name that follows `auto/`."""
    return f"{client.strong}-{client.name}-{case}"


def _kinds(client):
    other = other_vendors(client)
    cases = {
        "strong": ("strong", client.cheap, client.strong),
        "tenth": ("cascade", client.cheap, client.strong),
        "half": ("cascade", client.cheap, client.strong),
        "other-vendor": ("strong", client.cheap, other.strong),
        "cheap-elsewhere": ("cascade", other.cheap, client.strong),
        "strong-elsewhere": ("cascade", client.cheap, other.strong),
        **{name: ("strong", client.cheap, name) for name in CHAT_MODELS},
    }
    for case, (mode, cheap, strong) in cases.items():
        yield kind_name(client, case), {"mode": mode, "cheap": cheap, "strong": strong}


def settings(vendors):
    models = {name: vendors[c.vendor].model(name) for c in REAL_CLIENTS for name in (c.cheap, c.strong)}
    models |= {
        name: vendors[vendor].model(model, api="openai") for name, (vendor, model) in CHAT_MODELS.items()
    }
    kinds = dict(kind for client in (*REAL_CLIENTS, *STAND_INS.values()) for kind in _kinds(client))
    return {
        "models": models,
        "kinds": {"default": {"cheap": ClaudeCode.cheap, "strong": ClaudeCode.strong}} | kinds,
        "keys": {"agents": {"key_env": "HINTGATE_KEY"}},
    }
