"""The gateway's settings: the `args` of its Serve application."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from gates.agreement import Sampling
from serve_app.config.fields import Name, Section, Url, Variable, merged
from serve_app.config.keys import KeyRights, KeySettings
from serve_app.config.kinds import KindSettings
from serve_app.config.models import ModelSettings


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
