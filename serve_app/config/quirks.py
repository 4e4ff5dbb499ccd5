"""The ways in which a model on a server can differ from the plain API."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt

Server = Literal[
    "openai", "azure", "anthropic", "groq", "openrouter", "gemini", "deepseek",
    "bedrock", "vertex", "ollama", "vllm", "llama.cpp", "embedded",
]  # fmt: skip

# What is assumed of a server when a request is translated for it, unless a quirk says otherwise.
_SAFE_ANYWHERE = {
    "cache_control": False,
    "custom_tools": False,
    "developer_role": False,
    "encrypted_reasoning": False,
    "phases": False,
    "system_turns": "first",
    "tool_result_images": False,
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
    chat_efforts: dict[str, str] = {}
    """Those that it refuses only through Chat Completions."""
    service_tiers: dict[str, str] = {}
    """Tiers that it knows by another name."""
    refused: tuple[str, ...] = ()
    """Fields that are never sent. An inner one is named by its path, such as `messages.reasoning`."""
    refused_betas: tuple[str, ...] = ()
    """How the names begin of the `anthropic-beta` values that are never sent."""
    known_betas: tuple[str, ...] = ("",)
    """How the names begin of the only ones that are sent."""
    renamed_betas: dict[str, str] = {}
    refused_while_thinking: tuple[str, ...] = ()
    context_tokens: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    vision: bool = True
    tools: Literal["supported", "unsupported", "without_thinking", "responses_only"] = "supported"
    forced_tool_choice: bool | Literal["without_thinking"] = True
    custom_tools: bool = True
    """Whether it takes tools whose input is free text, `allowed_tools`, and through Responses, namespaces."""
    tool_result_images: bool = True
    """Whether a chat tool message may hold more than text."""
    call_state: Literal["reasoning_content", "thought_signature"] | None = None
    """What each past turn with tool calls must carry."""
    max_call_id_chars: PositiveInt | None = None
    python_patterns: bool = False
    """Whether each `pattern` in a schema must compile in Python."""
    json_schema: bool = True
    """Whether it takes a schema for its answer. If not, it is asked in words, in JSON mode."""
    system_turns: Literal["anywhere", "first"] = "anywhere"
    """Where it reads instructions. With `first`, later ones become user text."""
    developer_role: bool = True
    encrypted_reasoning: bool = True
    """Whether it reads and writes the reasoning items of OpenAI's Responses API."""
    phases: bool = True
    """Whether it takes `phase` on a Responses message."""
    blank_stops: bool = True
    """Whether a stop sequence may be all white space. The gateway cuts at any that is not sent."""
    max_stops: PositiveInt | None = None
    max_user_chars: PositiveInt | None = None
    """A longer end-user id is hashed."""
    many_choices: bool = True
    """Whether it takes `n`. If not, each choice is a call of its own."""
    prefill: bool = False
    """Whether it continues a last assistant turn."""
    prefill_params: dict[str, Any] = {}
    cache_control: bool = True
    """Whether Anthropic's `cache_control` marks may be left in a chat request."""
    stream_usage: bool = True
    """Whether it takes `stream_options.include_usage`."""
    streams_tools: bool = True
    """Whether Bedrock streams its answer when tools are offered. If not, it is fetched whole."""
    key_header: str = "authorization"

    def for_translation(self) -> Self:
        """A caller's own request is sent unless it is known to fail. One of our making keeps to what is safe."""
        unknown = _SAFE_ANYWHERE.keys() - self.model_fields_set
        return self.model_copy(update={name: _SAFE_ANYWHERE[name] for name in unknown})

    def will_think(self, effort: str | None) -> bool:
        if self.thinks and self.thinking_off is None:
            return True
        return self.thinks if effort is None else effort != "none"
