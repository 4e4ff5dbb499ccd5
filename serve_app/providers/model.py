"""A configured model with its quirks and prices resolved."""

from collections.abc import Iterator, Sequence
from itertools import count
from urllib.parse import urlsplit

from msgspec.structs import replace

from serve_app.config.models import CLOUDS, EndpointSettings, ModelSettings
from serve_app.core.call import Call, Failure, Reply, place_of
from serve_app.core.errors import UserError
from serve_app.core.request import DialectName, Request
from serve_app.core.usage import TYPICAL_OUTPUT_TOKENS, Usage
from serve_app.providers.health import Health
from serve_app.providers.prices import Prices
from serve_app.providers.quirks import quirks_of, server_of

_TYPICAL_TOKENS_PER_S = 60
_DIALECTS: dict[str, DialectName] = {"anthropic": "messages", "openai_responses": "responses"}
_ONLY_FOR_THE_ROUTER = {"name", "weight", "endpoints", "fallback"}


def _if_all(objections: Iterator[str | None]) -> str | None:
    """The first, if every endpoint has one."""
    first = next(objections)
    return first if all(objections) else None


def _endpoint_names(endpoints: Sequence[EndpointSettings]) -> Iterator[str]:
    """Its own name, or else its host, which is the only part of an address that can hold no secret."""
    taken = {endpoint.name for endpoint in endpoints}
    for endpoint in endpoints:
        host = urlsplit(endpoint.base_url or "").netloc
        host = host or "-".join(filter(None, (endpoint.api, endpoint.region)))
        numbered = (f"{host}-{number}" if number > 1 else host for number in count(1))
        taken.add(name := endpoint.name or next(name for name in numbered if name not in taken))
        yield name


class Model:
    """A model, or one of its endpoints. A model that lists some has the quirks and prices of the first."""

    def __init__(
        self,
        name: str,
        settings: ModelSettings,
        *,
        is_strong: bool = False,
        endpoint: str | None = None,
        path: str | None = None,
    ) -> None:
        """`path` is where its settings stand in the config."""
        self.name = name
        self.endpoint = endpoint
        self.place = place_of(name, endpoint)
        self.path = path or f"models.{name}"
        self.is_strong = is_strong
        """Whether any kind escalates to it, which decides the stage that runs it when pinned."""
        self.settings = settings
        self.settings_json = settings.model_dump_json(exclude_unset=True, exclude=_ONLY_FOR_THE_ROUTER)
        self.weight = settings.weight if isinstance(settings, EndpointSettings) else 1
        self.endpoints: tuple[Model, ...] = tuple(
            Model(name, own, is_strong=is_strong, endpoint=called, path=f"{self.path}.endpoints.{position}")
            for position, (own, called) in enumerate(
                zip(settings.endpoints, _endpoint_names(settings.endpoints), strict=True)
            )
        ) or (self,)
        self.fallbacks: tuple[Model, ...] = ()
        """Those that it lists, and then theirs."""
        self.health = Health()
        """As this process has seen it."""

        first = self.endpoints[0].settings
        self.server = first.server or server_of(first.api, first.base_url)
        self.known_as = first.base_model or first.model
        is_clouds_claude = first.api in CLOUDS and "claude" in self.known_as.lower()
        self.dialect: DialectName = "messages" if is_clouds_claude else _DIALECTS.get(first.api, "chat")
        self.quirks = quirks_of(self.server, self.known_as, first.quirks)
        try:
            self.prices = Prices(self.known_as, self.server, first.price, first.base_url, first.region)
        except LookupError:
            raise UserError(
                f"{self.path}.price: no price is known for `{self.known_as}`; "
                "give `{input: ..., output: ...}` in USD per million tokens (zero is fine)"
            ) from None

    @property
    def slow_tier(self) -> str | None:
        """OpenAI's `flex`, for a model whose listed price is lower there."""
        is_cheaper = self.prices.rates(0, "flex").input < self.prices.rates(0).input
        return (
            "flex" if is_cheaper and self.server in (None, "openai") and self.dialect != "messages" else None
        )

    def speaks(self, dialect: DialectName) -> bool:
        """Whether a request in this dialect can reach the model untranslated."""
        if dialect == "responses" and self.settings.api == "openai" and self.server != "openrouter":
            return self.server == "openai" or self.quirks.tools in ("responses_only", "without_thinking")
        return dialect == self.dialect

    def cannot_honour(self, request: Request) -> str | None:
        """The name of something in the request that rules out even asking this model."""
        if self.settings.endpoints:
            return _if_all(endpoint.cannot_honour(request) for endpoint in self.endpoints)
        for need in request.needs:
            is_elsewhere = need.places is not None and self.place not in need.places
            if (
                is_elsewhere
                or need.server not in (None, self.server)
                or not any(map(self.speaks, need.dialects))
            ):
                return need.name
        return None

    def lacks(self, request: Request) -> str | None:
        """What the request needs that this model is known not to have."""
        if self.settings.endpoints:
            return _if_all(endpoint.lacks(request) for endpoint in self.endpoints)
        if name := self.cannot_honour(request):
            return f"cannot honour `{name}`"
        if request.has_attachments and not self.quirks.vision:
            return "takes only text"
        if request.offers_tools and self.quirks.tools == "unsupported":
            return "takes no tools"
        if request.input_tokens > (self.quirks.context_tokens or request.input_tokens):
            return "has too short a context"
        return None

    def will_think(self, effort: str | None) -> bool:
        return self.quirks.will_think(effort or self.settings.params.get("reasoning_effort"))

    def failed(
        self,
        failure: Failure,
        call: Call,
        duration_s: float = 0,
        reported: Usage | None = None,
        seen_tokens: int = 0,
    ) -> Reply:
        """A call that gave no answer. If it is probably billed, its cost is a flagged estimate."""
        if not (failure.billed or reported or seen_tokens):
            return Reply(None, failure, Usage(), 0.0)
        usage = reported or Usage(call.input_tokens)
        # Anthropic opens a stream by reporting one token, whatever it then goes on to think.
        written = usage.output_tokens if usage.output_tokens > 1 else 0
        if not (written or call.embeds) and (not seen_tokens or self.will_think(call.effort)):
            # What was written out of sight is judged by the time that it took.
            unseen = max(
                round(duration_s * _TYPICAL_TOKENS_PER_S), 0 if seen_tokens else TYPICAL_OUTPUT_TOKENS
            )
            written = min(unseen, call.output_cap or self.quirks.max_output_tokens or unseen) * call.choices
        usage = replace(usage, output_tokens=max(written, seen_tokens))
        return Reply(None, failure, usage, self.prices.cost_usd(usage), estimated=True)
