"""The settings of a kind of request."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gates.reading.paths import JsonPath
from gates.running.chain import Chain, make_gate
from serve_app.config.fields import Amount, Section, Share, describe
from serve_app.config.weights import BucketerWeights, RuleWeights
from serve_app.core.rule import Rule, model_in, seats_of

DEFAULT_GATES = ("schema", "tool_args", "truncated", "empty_or_hedged")
_IMPLIED_GATES = DEFAULT_GATES[:2]
_AUTO_AUDIT_SHARE = 0.02
USUAL_MAX_LOSS = 0.02
MOST_CHEAP_ANSWERS = 17


class HintSettings(Section):
    enabled: bool = True
    share: float = Field(default=0.2, gt=0, lt=1)
    rescue_prior: Share = 0.5
    expected_output_tokens: PositiveInt | None = None
    min_answer_tokens: NonNegativeInt = 50
    form: Literal["auto", "text", "prefill", "plan"] = "auto"
    when: Literal["auto", "reactive", "proactive"] = "auto"


class AuditSettings(Section):
    share: Share = 0
    max_disagreement: Share | None = None
    field: JsonPath | None = None


class BucketerSettings(Section):
    weights: BucketerWeights | None = None
    strong_above: Share | None = None


class CacheSettings(Section):
    ttl_s: PositiveFloat


class RiskSettings(Section):
    weights: RuleWeights
    field: JsonPath | None = None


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
    max_loss: float = Field(default=USUAL_MAX_LOSS, gt=0, lt=1)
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
