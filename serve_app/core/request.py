"""A caller's request: its own body, and the facts about it that hold in any dialect."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from gates import base

Json = dict[str, Any]
DialectName = Literal["chat", "responses", "messages"]


class Options(Struct, forbid_unknown_fields=True):
    """The request's `hintgate` object."""

    force_strong: bool = False
    escalate_budget_s: Annotated[float, Meta(ge=0)] | None = None
    tests: str | tuple[str, ...] | base.CodeTests | None = None


class Request(Struct, frozen=True, kw_only=True):
    dialect: DialectName
    body: Json
    """As the caller sent it, less `hintgate`. Only dialects and providers look inside."""
    size: int
    """The bytes that it took to send."""
    model: str
    options: Options
    view: base.Request
    """What gates read."""
    stream: bool
    choices: int
    output_cap: int | None
    effort: str | None
    """How hard the caller asked the model to think, in OpenAI's words."""
    input_tokens: int
    """An estimate."""
    has_attachments: bool
    offers_tools: bool
    tool_rounds: int
    """Rounds of tool calls since the user last spoke."""
    begins_answer: bool
    """Whether the last turn is the assistant's own."""
    schemas: dict[str, bytes]
    """Every schema in the request, by where it stands."""
