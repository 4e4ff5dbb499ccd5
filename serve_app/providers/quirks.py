"""How one model on one server differs from the plain API. The data is in profiles.yaml."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import yaml
from pydantic import BaseModel, ConfigDict, PositiveInt

Server = Literal[
    "openai", "azure", "anthropic", "groq", "openrouter", "gemini", "ollama", "vllm", "llama.cpp", "embedded"
]  # fmt: skip

_SERVER_AT: dict[str, Server] = {
    r"(^|\.)api\.openai\.com$": "openai",
    r"\.azure\.com$": "azure",
    r"^api\.groq\.com$": "groq",
    r"^openrouter\.ai$": "openrouter",
    r"^generativelanguage\.googleapis\.com$": "gemini",
    r":11434$": "ollama",
}


class Quirks(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    thinks: bool = False
    """Whether it thinks when the request does not say."""
    thinking_off: dict[str, Any] | None = {}
    """The parameters that turn thinking off; None if nothing does."""
    thinking_budget: bool = False
    """Whether thinking is set by a token budget rather than an effort (Anthropic)."""
    efforts: dict[str, str] = {}
    """Reasoning efforts that it refuses, each with the nearest that it takes."""
    refused: tuple[str, ...] = ()
    """Parameters that are never sent."""
    refused_while_thinking: tuple[str, ...] = ()
    context_tokens: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    vision: bool = True
    tools: Literal["supported", "unsupported", "without_thinking", "responses_only"] = "supported"
    forced_tool_choice: bool = True
    many_choices: bool = True
    """Whether it takes `n`. If not, each choice is a call of its own."""
    prefill: bool = False
    """Whether it continues a last assistant turn."""
    prefill_params: dict[str, Any] = {}
    cache_control: bool = True
    """Whether Anthropic's `cache_control` marks may be left in a chat request."""
    stream_usage: bool = True
    """Whether it takes `stream_options.include_usage`."""
    key_header: str = "authorization"

    def will_think(self, body: dict[str, Any]) -> bool:
        if self.thinks and self.thinking_off is None:
            return True
        effort = body.get("reasoning_effort")
        return self.thinks if effort is None else bool(effort != "none")


def server_of(api: str, base_url: str | None) -> Server | None:
    if api == "anthropic":
        return "anthropic"
    if api == "embedded":
        return "embedded"
    if base_url is None:
        return None if api == "recorded" else "openai"
    address = urlsplit(base_url).netloc.lower()
    return next((server for host, server in _SERVER_AT.items() if re.search(host, address)), None)


@cache
def _profiles() -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = yaml.safe_load(Path(__file__).with_name("profiles.yaml").read_bytes())
    return rows


def quirks_of(server: Server | None, model: str, overrides: Quirks) -> Quirks:
    found: dict[str, Any] = {}
    for row in _profiles():
        if server in row.get("server", [server]) and re.search(row.get("model", ""), model.lower()):
            found |= {name: value for name, value in row.items() if name not in ("server", "model")}
    return Quirks.model_validate(found | overrides.model_dump(exclude_unset=True))
