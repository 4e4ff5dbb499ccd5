"""A caller's request: its own body, and the facts about it that hold in any dialect."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from gates import base

Json = dict[str, Any]
DialectName = Literal["chat", "responses", "messages"]
Author = Literal["cheap", "strong"]


class Options(Struct, forbid_unknown_fields=True):
    """The request's `hintgate` object."""

    force_strong: bool = False
    escalate_budget_s: Annotated[float, Meta(ge=0)] | None = None
    tests: str | tuple[str, ...] | base.CodeTests | None = None
    session: str | None = None
    tags: dict[str, str] | None = None


class Need(Struct, frozen=True):
    """Something in a request that no translation can carry, such as a hosted tool or a stored file."""

    name: str
    """Safe to record."""
    dialects: tuple[DialectName, ...]
    """A model must speak one of these."""
    server: str | None = None
    """The only server that honours it."""
    places: frozenset[str] | None = None
    """For something stored, the places (see `place_of`) whose account with their provider holds it."""

    @property
    def has_effects(self) -> bool:
        """Whether a call changes something that outlasts it, so that an answer cannot be thrown away."""
        return self.name in ("conversation", "container", "container_id", "mcp", "mcp_servers")


class PastTurn(Struct):
    """An earlier answer in a request's history."""

    tokens_since: int
    """An estimate, of the answer and all that follows it."""
    call_id: str | None = None
    author: Author | None = None
    """Known from the id of its first tool call, if it has one."""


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
    needs: tuple[Need, ...] = ()
    history: tuple[PastTurn, ...] = ()
    cache_life: str | None = None
    """How long the caller asks for its latest turns to be cached, if it marks them."""
    headers: dict[str, str] = {}
    """Those that a provider of the same dialect is to get. Never a credential."""
    query: str = ""
    """Likewise."""
    session: str | None = None
    """The conversation, if the caller names it: up to 128 printable characters. Two keys may use one name."""
    embeds: bool = False
    """Whether it asks for embeddings, and not for an answer."""
    reply_size: int = 0
    """For embeddings, an estimate of the reply's bytes."""
