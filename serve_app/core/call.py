"""One call to a model, and what became of it."""

from typing import Literal

from msgspec import Struct

from serve_app.core.answer import Completion
from serve_app.core.request import DialectName, Json, Need
from serve_app.core.usage import Usage

Stage = Literal["cheap", "sample", "hint", "retry", "strong", "pinned", "judge"]
Form = Literal["text", "prefill", "plan"]
PLAN_REQUEST = (
    "\n\nDo not answer this yet. In at most {words} words of plain text, write a plan from which someone "
    "less able could write the answer: the approach, the key steps and facts, and what is easy to get wrong."
)


def place_of(model: str, endpoint: str | None) -> str:
    """One name for a model at one of its endpoints."""
    return f"{model} at {endpoint}" if endpoint else model


class HintChoice(Struct, frozen=True):
    form: Form
    share: float


class Call(Struct, frozen=True, kw_only=True):
    """A caller's body for one model, with the changes that the provider's side is to make to it."""

    stage: Stage
    model: str
    """Its name in the config."""
    endpoint: str | None = None
    """If the model lists endpoints, the name of the one to ask."""
    settings: str
    """Its settings as JSON, so that old and new replicas agree on them during a rollout."""
    dialect: DialectName
    body: Json
    size: int
    input_tokens: int
    """An estimate."""
    headers: dict[str, str] = {}
    query: str = ""
    needs: tuple[Need, ...] = ()
    choices: int = 1
    output_cap: int | None = None
    effort: str | None = None
    temperature: float | None = None
    """In place of the caller's."""
    stream: bool = False
    live: bool = False
    """Whether progress is wanted as it comes."""
    can_wait: bool = False
    """Whether a slower, cheaper tier will do."""
    hint: HintChoice | None = None
    """The hint that this call buys or uses."""
    hint_tokens: int = 0
    """How long that hint is to be, without any thinking."""
    opening: str | None = None
    """That hint's text, once bought."""
    cached_turns_ago: int | None = None
    """How many answers back this model's last one is. Its cache ends just before that."""
    counts_only: bool = False
    """Whether the provider is only to count the prompt's tokens, which is free."""
    embeds: bool = False
    reply_size: int = 0

    @property
    def prefilled(self) -> bool:
        """Whether the model is to continue `opening` as its own turn."""
        return self.opening is not None and self.hint is not None and self.hint.form == "prefill"

    @property
    def is_about_a_plan(self) -> bool:
        return self.hint is not None and self.hint.form == "plan"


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

    @property
    def is_outage(self) -> bool:
        return self.fault == "unavailable" and self.code != "cancelled"


class Reply(Struct, frozen=True):
    completion: Completion | None
    failure: Failure | None
    usage: Usage
    cost_usd: float
    estimated: bool = False
    changes: tuple[str, ...] = ()
    """The names of what the request lost, or had changed, to suit the model."""


class ProviderError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.code)
        self.failure = failure
