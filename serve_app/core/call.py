"""One call to a model, and what became of it."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from serve_app.core.usage import Usage
from serve_app.dialects.base import Json

Stage = Literal["cheap", "sample", "hint", "retry", "strong", "pinned"]
Form = Literal["text", "prefill"]


class HintChoice(Struct, frozen=True):
    form: Form
    share: float


class Call(Struct, frozen=True):
    stage: Stage
    model: str
    """Its name in the config."""
    settings: str
    """Its settings as JSON, so that old and new replicas agree on them during a rollout."""
    body: Json
    input_tokens: int
    """An estimate."""
    live: bool = False
    """Whether chunks are wanted as they come."""
    hint: HintChoice | None = None
    """The hint that this call buys or uses."""

    @property
    def prefilled(self) -> bool:
        """Whether the last turn is an opening to continue."""
        return self.stage != "hint" and self.hint is not None and self.hint.form == "prefill"


class Failure(Struct, frozen=True):
    fault: Literal["caller", "generation", "unavailable"]
    status: int
    """For the caller, if nothing else can answer."""
    code: str
    """Safe to record."""
    message: str
    """For the caller alone, since a provider may quote the prompt."""
    param: str | None = None
    billed: bool = False
    """Whether the provider probably charges for the call."""
    temporary: bool = False
    retry_after_s: float | None = None


class Reply(Struct, frozen=True):
    completion: Json | None
    failure: Failure | None
    usage: Usage
    cost_usd: float
    estimated: bool = False


class Progress(Struct, frozen=True):
    chunks: list[Json]
    usage: Json | None
    """What the provider has reported so far."""


OnProgress = Callable[[Progress], Awaitable[None]]


class ProviderError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.code)
        self.failure = failure
