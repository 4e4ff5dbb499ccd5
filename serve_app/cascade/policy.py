"""A kind's settings, joined to its models and gates."""

import hashlib
from collections.abc import Mapping
from itertools import cycle, islice

import msgspec

from gates.agreement import Sampling
from gates.empty_or_hedged import EmptyOrHedged
from serve_app.config.settings import KindSettings, Settings
from serve_app.core.errors import UserError
from serve_app.dialects.chat.request import ChatRequest
from serve_app.providers.model import Model


class Policy:
    def __init__(self, kind: str, settings: KindSettings, models: Mapping[str, Model]) -> None:
        self.kind = kind
        self.settings = settings
        self.cheap, self.strong = models[settings.cheap], models[settings.strong]
        self.chain = settings.chain()
        gates = self.chain.gates.values()

        # Gates that sample share one set of samples: the largest.
        sampling = [gate for gate in gates if isinstance(gate, Sampling)]
        self.sampling = max(sampling, key=lambda gate: gate.samples, default=None)
        self.samplers: list[Model] = []
        if self.sampling:
            names = islice(cycle(self.sampling.models or [settings.cheap]), self.sampling.samples)
            self.samplers = [models[name] for name in names]

        shortest = [gate.min_chars for gate in gates if isinstance(gate, EmptyOrHedged)]
        self.head_chars = max([settings.head_chars, *shortest])

        models_used = [(m.settings.api, m.settings.model) for m in (self.cheap, self.strong, *self.samplers)]
        described = msgspec.json.encode(
            msgspec.to_builtins([models_used, settings.gates], str_keys=True), order="sorted"
        )
        self.fingerprint = hashlib.sha256(described).hexdigest()[:16]
        """Evidence gathered under other models or gates does not count."""

    def streams_cheap_live(self, request: ChatRequest) -> bool:
        settings = self.settings
        if settings.stream == "auto":
            return settings.degrade != "never" and not self.chain.needs_whole_answer(request.for_gates)
        if settings.stream != "head" or settings.degrade == "never":
            return False
        return settings.degrade == "always" or not self.chain.must_hold_back(request.for_gates)


def models_of(settings: Settings) -> dict[str, Model]:
    strong = {kind.strong for kind in settings.kinds.values()}
    return {name: Model(name, model, is_strong=name in strong) for name, model in settings.models.items()}


def kind_in(settings: Settings, kind: str) -> KindSettings:
    if kind not in settings.kinds:
        raise UserError(f"`{kind}` is not a kind; the config has {', '.join(settings.kinds)}")
    return settings.kinds[kind]


def policy_of(settings: Settings, kind: str) -> Policy:
    return Policy(kind, kind_in(settings, kind), models_of(settings))
