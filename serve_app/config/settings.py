"""The gateway's settings: the `args` of its Serve application."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gates.agreement import Sampling
from gates.running.chain import Chain, make_gate
from serve_app.config.quirks import Quirks, Server
from serve_app.config.weights import BucketerWeights, RuleWeights
from serve_app.core.rule import Rule, model_in, seats_of

DEFAULT_GATES = ("schema", "tool_args", "truncated", "empty_or_hedged")
MOST_RETRIES = 5
CLOUDS = ("bedrock", "vertex")
_IMPLIED_GATES = DEFAULT_GATES[:2]
# A bare `/models` is where Azure AI's routes start.
_ROUTE = re.compile(
    r"(?i)(/(?:chat|(?:chat/)?completions?|responses|messages(?:/count_tokens)?|embeddings)"
    r"|(?<=/v1)/models|(?<=/api)/generate|/models/[^/]+:\w*generateContent)/*$"
)
_AUTO_AUDIT_SHARE = 0.02
_OF_THE_WHOLE_MODEL = ("endpoints", "fallback", "retries")
MOST_CHEAP_ANSWERS = 17


def _like(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {wanted}")
        return text

    return AfterValidator(check)


def _without_a_route(url: str) -> str:
    parts = urlsplit(url)
    if route := _ROUTE.search(parts.path):
        raise ValueError(f"must end before `{route[1]}`: the gateway adds the route itself")
    if parts.fragment or parts.port == 0:  # Reading the port also checks it.
        raise ValueError("must have neither a `#` nor the port 0")
    return url


Name = Annotated[str, _like(r"[A-Za-z0-9][\w.:/@-]{0,99}", "up to 100 letters, digits and any of _.:/@-")]
Variable = Annotated[
    str, _like(r"[A-Za-z_][A-Za-z0-9_]*", "the name of an environment variable, not its value")
]
Url = Annotated[str, _like(r"https?://[^/@\s]+(/\S*)?", "an http:// or https:// address, with no password")]
Digest = Annotated[str, _like(r"[0-9a-fA-F]{64}", "64 hexadecimal digits")]
Region = Annotated[str, _like(r"[a-z][a-z0-9-]{1,39}", "a region's name, such as us-east-1 or europe-west4")]
Project = Annotated[
    str,
    Field(coerce_numbers_to_str=True),
    _like(r"[a-z0-9][a-z0-9.:-]{0,99}", "a Google Cloud project's id or number"),
]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]


class Section(BaseModel):
    # A key pasted where its variable's name belongs must not be echoed in the error.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


class Price(Section):
    """USD per million tokens. Cache prices that are left out equal `input`."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None
    cache_write_1h: Amount | None = None


def merged(base: Any, override: Any) -> Any:
    """Maps merge; everything else replaces."""
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {name: merged(base.get(name), value) for name, value in override.items()}
    return override


class ModelSettings(Section):
    api: Literal["openai", "openai_responses", "anthropic", "bedrock", "vertex", "embedded", "recorded"]
    model: str = Field(min_length=1)
    base_url: Annotated[Url, AfterValidator(_without_a_route)] | None = None
    api_key_env: Variable | None = None
    sign_in: Literal["azure"] | None = None
    region: Region | None = None
    project: Project | None = None
    server: Server | None = None
    base_model: str | None = None
    price: Price | None = None
    timeout_s: PositiveFloat = 300
    retries: int = Field(default=2, ge=0, le=MOST_RETRIES)
    params: dict[str, Any] = {}
    quirks: Quirks = Field(default_factory=Quirks)
    quantization: str = "Q8_0"
    pairs: str | None = None
    side: Literal["cheap", "strong", "sample"] = "strong"
    endpoints: tuple["EndpointSettings", ...] = ()
    fallback: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _hand_down(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(entries := given.get("endpoints"), list)):
            return given
        shared = {name: value for name, value in given.items() if name not in _OF_THE_WHOLE_MODEL}
        return given | {"endpoints": [merged(shared, entry) for entry in entries]}

    @field_validator("endpoints")
    @classmethod
    def _distinct(cls, endpoints: tuple["EndpointSettings", ...]) -> tuple["EndpointSettings", ...]:
        names = [endpoint.name for endpoint in endpoints if endpoint.name]
        if not endpoints:
            raise ValueError("must list at least one")
        if len(set(names)) < len(names):
            raise ValueError("two have the same `name`")
        return endpoints

    @property
    def key_variable(self) -> str | None:
        if self.api_key_env or self.base_url or self.api in (*CLOUDS, "embedded", "recorded"):
            return self.api_key_env
        return "ANTHROPIC_API_KEY" if self.api == "anthropic" else "OPENAI_API_KEY"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if "endpoints" in self.model_fields_set:  # Each of them has to be complete.
            return self
        if (self.api == "recorded") != (self.pairs is not None):
            raise ValueError("`pairs` goes with `api: recorded`, and only with it")
        if self.server not in (None, "openai", "anthropic", "embedded", *CLOUDS) and not self.base_url:
            raise ValueError(f"`server: {self.server}` needs a `base_url`")
        for mistake in self._mistakes_of_cloud():
            raise ValueError(mistake)
        return self

    def _mistakes_of_cloud(self) -> Iterator[str]:
        for name, apis in (("region", CLOUDS), ("project", ("vertex",))):
            if self.api in apis and not getattr(self, name):
                yield f"`api: {self.api}` needs a `{name}`"
            if self.api not in apis and getattr(self, name):
                yield f"`{name}` goes only with `api: {'` or `api: '.join(apis)}`"
        if self.api == "vertex" and self.api_key_env:
            yield "`api: vertex` takes Google's default credentials, and no `api_key_env`"
        if self.sign_in and self.api not in ("openai", "openai_responses", "anthropic"):
            yield f"`sign_in: azure` does not go with `api: {self.api}`"
        if self.sign_in and (self.api_key_env or not self.base_url):
            yield "`sign_in: azure` needs a `base_url`, and takes the place of `api_key_env`"


class EndpointSettings(ModelSettings):
    """One place where a model lives: the model's settings, with the entry's own over them."""

    name: Name | None = None
    weight: PositiveFloat = 1

    @model_validator(mode="before")
    @classmethod
    def _hand_down(cls, given: Any) -> Any:
        for name in _OF_THE_WHOLE_MODEL:
            if isinstance(given, dict) and name in given:
                raise ValueError(f"`{name}` belongs to the model, not to one endpoint")
        return given


class HintSettings(Section):
    enabled: bool = True
    share: float = Field(default=0.2, gt=0, lt=1)
    rescue_prior: Share = 0.5
    expected_output_tokens: PositiveInt | None = None
    min_answer_tokens: NonNegativeInt = 50
    form: Literal["auto", "text", "prefill"] = "auto"
    when: Literal["auto", "reactive", "proactive"] = "auto"


class AuditSettings(Section):
    share: Share = 0
    max_disagreement: Share | None = None
    field: str | None = None


class BucketerSettings(Section):
    weights: BucketerWeights | None = None
    strong_above: Share | None = None


class CacheSettings(Section):
    ttl_s: PositiveFloat


class RiskSettings(Section):
    weights: RuleWeights
    field: str | None = None


def _named_options(entry: Any) -> tuple[str, dict[str, Any] | None]:
    """One entry of a `gates` list. Its options are None if it turns the gate off."""
    if isinstance(entry, str):
        return entry, {}
    if isinstance(entry, dict) and len(entry) == 1:
        [(name, options)] = entry.items()
        if options is False or options == {"enabled": False}:
            return name, None
        if options is None or options is True or isinstance(options, dict):
            return name, options if isinstance(options, dict) else {}
    raise ValueError("write each gate as `name`, `{name: {option: value}}` or `{name: false}`")


def _one_or_several(names: Any) -> Any:
    listed = names if isinstance(names, list | tuple) else [names]
    if not 1 <= len(listed) <= MOST_CHEAP_ANSWERS or not all(isinstance(name, str) for name in listed):
        raise ValueError(f"must be a model's name, or a list of 1 to {MOST_CHEAP_ANSWERS} names")
    return names


def _with_a_lifetime(cache: Any) -> Any:
    if not isinstance(cache, dict | CacheSettings | None):
        raise ValueError("must be `{ttl_s: SECONDS}`, or `null` for no cache")
    return cache


class KindSettings(Section):
    cheap: Annotated[str | tuple[str, ...], BeforeValidator(_one_or_several)]
    strong: str
    mode: Literal["auto", "cascade", "shadow", "strong"] = "auto"
    max_loss: float = Field(default=0.02, gt=0, lt=1)
    judge: str | None = None
    answer_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    gates: dict[str, dict[str, Any]] = Field(default=list(DEFAULT_GATES), validate_default=True)
    degrade: Literal["auto", "always", "never"] = "auto"
    escalate_budget_s: Amount | None = None
    stream: Literal["auto", "buffer", "head", "pin"] = "auto"
    head_chars: PositiveInt = 48
    max_tool_rounds: NonNegativeInt | None = None
    hint: HintSettings = Field(default_factory=HintSettings)
    learn: bool = True
    bucketer: BucketerSettings = Field(default_factory=BucketerSettings)
    risk: RiskSettings | None = None
    audit: AuditSettings = Field(default_factory=AuditSettings)
    store_content: bool = False
    cache: Annotated[CacheSettings | None, BeforeValidator(_with_a_lifetime)] = None

    @field_validator("gates", mode="before")
    @classmethod
    def _by_name(cls, entries: Any, info: ValidationInfo) -> dict[str, dict[str, Any]]:
        if not isinstance(entries, list):
            raise ValueError("must be a list")
        listed = dict(map(_named_options, entries))
        if len(listed) < len(entries):
            raise ValueError("names a gate twice")
        implied: dict[str, Any] = {name: {} for name in _IMPLIED_GATES if name not in listed}
        gates = {name: options for name, options in (implied | listed).items() if options is not None}
        if "schema" in gates and info.data.get("answer_schema") is not None:
            gates["schema"] = {"document": info.data["answer_schema"], **gates["schema"]}
        for name, options in gates.items():
            try:
                make_gate(str(name), options)
            except ValueError as error:
                raise ValueError("; ".join(describe(error, name))) from None
        return gates

    @model_validator(mode="after")
    def _has_the_models_it_was_tuned_for(self) -> Self:
        if (tuned_for := self.rule.order(())) and tuned_for != self.seats:
            raise ValueError(
                f"`risk` was tuned for `cheap: [{', '.join(map(model_in, tuned_for))}]`; "
                "tune again, or set `risk: null`"
            )
        return self

    @property
    def pool(self) -> tuple[str, ...]:
        return (self.cheap,) if isinstance(self.cheap, str) else self.cheap

    @property
    def seats(self) -> list[str]:
        return seats_of(self.pool)

    @property
    def rule(self) -> Rule:
        return Rule(self.risk.weights.steps) if self.risk else Rule()

    @property
    def risk_field(self) -> str | None:
        return (self.risk and self.risk.field) or self.audit.field

    @property
    def audit_share(self) -> float:
        """`mode: auto` never goes without audits."""
        return self.audit.share or (_AUTO_AUDIT_SHARE if self.mode == "auto" else 0)

    def chain(self) -> Chain:
        return Chain({name: make_gate(name, options) for name, options in self.gates.items()})


class Budget(Section):
    usd: Amount
    per: Literal["day", "month"]


class KeyRights(Section):
    """What a key may do, whether it is in the config or was made while the gateway ran."""

    admin: bool = False
    kinds: tuple[str, ...] | None = None
    models: tuple[str, ...] | None = None
    provider_ids: tuple[str, ...] = ()
    requests_per_minute: Annotated[int, Field(gt=0, lt=2**63)] | None = None
    budget: Budget | None = None
    expires_at: datetime | None = None
    aliases: dict[str, str] = {}

    @field_validator("expires_at")
    @classmethod
    def _in_utc_unless_it_says(cls, moment: datetime | None) -> datetime | None:
        return moment and moment.replace(tzinfo=moment.tzinfo or UTC)

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and now >= self.expires_at.timestamp()

    def may_use_kind(self, kind: str) -> bool:
        return self.models is None if self.kinds is None else kind in self.kinds

    def may_use_model(self, model: str) -> bool:
        """A key held to some kinds cannot get around them by naming a model, nor the reverse."""
        return self.kinds is None if self.models is None else model in self.models


class KeySettings(KeyRights):
    key_env: Variable | None = None
    sha256: tuple[Digest, ...] = ()
    optional: bool = False

    @model_validator(mode="after")
    def _has_a_secret(self) -> Self:
        if not self.key_env and not self.sha256:
            raise ValueError("needs `key_env` or `sha256`")
        return self


class LedgerSettings(Section):
    url: str = "sqlite:///hintgate.db"
    url_env: Variable | None = None
    spool_dir: str | None = None
    retention_days: PositiveFloat | None = None


class Limits(Section):
    body_mb: float = Field(default=32, gt=0, le=64)
    requests_in_flight: PositiveInt = 2500
    body_mb_in_flight: PositiveFloat = 256
    side_runs: NonNegativeInt = 256
    stalled_reader_s: PositiveFloat = 60
    cache_mb: PositiveFloat = 64


class Settings(Section):
    models: dict[Name, ModelSettings]
    kinds: dict[Name, KindSettings]
    aliases: dict[str, str] = {}
    keys: dict[Name, KeySettings] = {}
    allow_anonymous: bool = False
    ledger: LedgerSettings = Field(default_factory=LedgerSettings)
    limits: Limits = Field(default_factory=Limits)
    jaeger_url: Url = "http://localhost:16686"
    policy_dir: str | None = None

    @field_validator("kinds", mode="before")
    @classmethod
    def _inherit(cls, kinds: Any) -> Any:
        if not isinstance(kinds, dict) or "default" not in kinds:
            raise ValueError("needs a kind named `default`")
        return {name: merged(kinds["default"], {} if own is None else own) for name, own in kinds.items()}

    def places(self) -> Iterator[tuple[str, ModelSettings]]:
        """Each endpoint, and each model that lists none, with the path to its settings."""
        for name, model in self.models.items():
            if not model.endpoints:
                yield f"models.{name}", model
            for position, endpoint in enumerate(model.endpoints):
                yield f"models.{name}.endpoints.{position}", endpoint

    def _references(self) -> Iterator[tuple[str, str, str]]:
        """Each setting that names something: its place, the name, and the section that must have it."""
        for name, own in self.models.items():
            yield from ((f"models.{name}.fallback", other, "models") for other in own.fallback)
        for name, kind in self.kinds.items():
            yield from ((f"kinds.{name}.cheap", model, "models") for model in kind.pool)
            yield f"kinds.{name}.strong", kind.strong, "models"
            yield f"kinds.{name}.judge", kind.judge or kind.strong, "models"
            for gate_name, gate in kind.chain().gates.items():
                for model in gate.models if isinstance(gate, Sampling) else ():
                    yield f"kinds.{name}.gates.{gate_name}.model", model, "models"

    def _unknown(self, place: str, name: str, section: str) -> Iterator[str]:
        if name not in (known := getattr(self, section)):
            yield f"{place}: `{name}` is not under `{section}` ({', '.join(known)})"

    def _mistakes_of_aliases(self, aliases: dict[str, str]) -> Iterator[str]:
        for alias, kind in aliases.items():
            yield from self._unknown(f"aliases.{alias}", kind, "kinds")
            if alias.partition("/")[0] == "auto":
                yield f"aliases.{alias}: `auto` is kept for kinds"
            if alias in self.models:
                yield f"aliases.{alias}: a model has the same name; rename the model"

    def mistakes_of_key(self, key: KeyRights) -> Iterator[str]:
        for section, names in (("kinds", key.kinds), ("models", key.models)):
            for name in names or ():
                yield from self._unknown(section, name, section)
        yield from self._mistakes_of_aliases(key.aliases)
        for alias, kind in key.aliases.items():
            if not key.may_use_kind(kind):
                yield f"aliases.{alias}: `{kind}` is not among the key's `kinds`"

    def _mistakes(self) -> Iterator[str]:
        for reference in self._references():
            yield from self._unknown(*reference)
        for name in self.models:
            if name.partition("/")[0] == "auto":
                yield f"models.{name}: `auto` is kept for kinds"
        yield from self._mistakes_of_aliases(self.aliases)
        for name, key in self.keys.items():
            yield from (f"keys.{name}.{mistake}" for mistake in self.mistakes_of_key(key))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for mistake in self._mistakes():
            raise ValueError(mistake)
        try:
            TopologicalSorter({name: model.fallback for name, model in self.models.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise ValueError(f"models.{cycle[0]}.fallback: is a cycle: {' -> '.join(cycle)}") from None
        if not self.keys and not self.allow_anonymous:
            raise ValueError("keys: add a caller's key, or set `allow_anonymous: true`")
        return self


def describe(error: ValueError, *within: str) -> list[str]:
    """One line for each mistake, starting with the setting's name."""
    if not isinstance(error, ValidationError):
        return [f"{'.'.join(within)}: {error}"]
    lines = []
    for problem in error.errors():
        place = ".".join(map(str, (*within, *problem["loc"])))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "no such setting"
        lines.append(f"{place}: {message}" if place else message)
    return lines
