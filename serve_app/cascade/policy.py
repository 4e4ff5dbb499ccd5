"""A kind's settings, joined to its models and gates."""

import hashlib
from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any

import msgspec

from gates.agreement import Sampling
from gates.empty_or_hedged import EmptyOrHedged
from serve_app.config.kinds import KindSettings
from serve_app.config.settings import Settings
from serve_app.core.errors import UserError
from serve_app.core.rule import model_in
from serve_app.providers.model import Model

_LEAVE_ANSWERS_ALONE = {
    "api_key_env",
    "sign_in",
    "region",
    "project",
    "price",
    "timeout_s",
    "retries",
    "endpoints",
    "fallback",
    "name",
    "weight",
}


class Policy:
    def __init__(self, kind: str, settings: KindSettings, models: Mapping[str, Model]) -> None:
        self.kind = kind
        self.settings = settings
        self.pool = {seat: models[model_in(seat)] for seat in settings.seats}
        self.cheap, self.strong = models[settings.pool[0]], models[settings.strong]
        """`cheap` is the first of the pool. It takes the hints."""
        self.rule = settings.rule
        self.judge = models[settings.judge or settings.strong]
        self.chain = settings.chain()
        gates = self.chain.gates.values()

        # Gates that sample share one set of samples: the largest.
        sampling = [gate for gate in gates if isinstance(gate, Sampling)]
        self.sampling = max(sampling, key=lambda gate: gate.samples, default=None)
        self.samplers: list[Model] = []
        if self.sampling:
            names = islice(cycle(self.sampling.models or [self.cheap.name]), self.sampling.samples)
            self.samplers = [models[name] for name in names]

        shortest = [gate.min_chars for gate in gates if isinstance(gate, EmptyOrHedged)]
        self.head_chars = max([settings.head_chars, *shortest])

        models_used = list(map(_identity, (*self.pool.values(), self.strong, *self.samplers)))
        checks = [
            settings.gates,
            *filter(None, (settings.answer_schema, settings.audit.field, self.rule.steps)),
        ]
        self.fingerprint = _digest([models_used, *checks])
        """Evidence gathered under other models or gates does not count."""
        self.terms = _digest(
            [self.fingerprint, _identity(self.judge), settings.mode, settings.max_loss, settings.seats]
        )
        """Nor does a standing that was earned under another judge, mode or limit, or by other names."""

    @property
    def is_watched(self) -> bool:
        """Whether any of its answers are set against the strong model's."""
        mode = self.settings.mode
        return mode == "shadow" or (mode != "strong" and self.settings.audit_share > 0)


def _digest(settings: list[Any]) -> str:
    described = msgspec.json.encode(msgspec.to_builtins(settings, str_keys=True), order="sorted")
    return hashlib.sha256(described).hexdigest()[:16]


def _identity(model: Model) -> list[Any]:
    """The settings that can change a model's answers.

    Its endpoints are one model by the config's word, so one speaks for all: that which overrides
    none of these settings, or else the first.
    """
    shared, *endpoints = (
        each.settings.model_dump(exclude=_LEAVE_ANSWERS_ALONE, exclude_defaults=True)
        for each in (model, *model.endpoints)
    )
    own = shared if shared in endpoints else endpoints[0]
    return [own.pop("api"), own.pop("model"), *([own] if own else [])]


def models_of(settings: Settings) -> dict[str, Model]:
    strong = {kind.strong for kind in settings.kinds.values()}
    models = {name: Model(name, model, is_strong=name in strong) for name, model in settings.models.items()}
    for model in models.values():
        names = list(dict.fromkeys(model.settings.fallback))
        for name in names:  # It grows as it is read.
            names += [
                further for further in dict.fromkeys(models[name].settings.fallback) if further not in names
            ]
        model.fallbacks = tuple(models[name] for name in names)
    return models


def kind_in(settings: Settings, kind: str) -> KindSettings:
    if kind not in settings.kinds:
        raise UserError(f"`{kind}` is not a kind; the config has {', '.join(settings.kinds)}")
    return settings.kinds[kind]


def policies_of(settings: Settings, models: dict[str, Model] | None = None) -> dict[str, Policy]:
    """A Router passes its own `models`, since they carry its endpoints' health."""
    models = models or models_of(settings)
    return {kind: Policy(kind, own, models) for kind, own in settings.kinds.items()}


def policy_of(settings: Settings, kind: str) -> Policy:
    return Policy(kind, kind_in(settings, kind), models_of(settings))
