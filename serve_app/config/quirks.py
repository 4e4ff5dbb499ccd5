"""The ways in which a model on a server can differ from the plain API."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

Server = Literal[
    "openai", "azure", "anthropic", "groq", "openrouter", "gemini", "ollama", "vllm", "llama.cpp", "embedded"
]  # fmt: skip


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

    def will_think(self, effort: str | None) -> bool:
        if self.thinks and self.thinking_off is None:
            return True
        return self.thinks if effort is None else effort != "none"
