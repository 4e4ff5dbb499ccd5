"""From the name in a request's `model` to a kind, or to one model."""

from typing import NamedTuple

from serve_app.api.keys import Key, matches
from serve_app.cascade.policy import Policy, models_of
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError
from serve_app.providers.model import Model


class Route(NamedTuple):
    policy: Policy
    pinned: Model | None = None

    def allows(self, key: Key) -> bool:
        return key.may_use_model(self.pinned.name) if self.pinned else key.may_use_kind(self.policy.kind)


class Routes:
    def __init__(self, settings: Settings) -> None:
        self.models = models = models_of(settings)
        self.policies = {kind: Policy(kind, own, models) for kind, own in settings.kinds.items()}
        self.switched_off: frozenset[str] = frozenset()
        """Kinds that the kill switch sends to the strong model."""
        default = self.policies["default"]
        self._routes = {
            "auto": Route(default),
            **{f"auto/{kind}": Route(policy) for kind, policy in self.policies.items()},
            **{name: Route(default, model) for name, model in models.items()},
            **{
                alias: Route(self.policies[kind])
                for alias, kind in settings.aliases.items()
                if "*" not in alias
            },
        }
        self._patterns = {
            alias: Route(self.policies[settings.aliases[alias]])
            for alias in sorted(settings.aliases, key=len, reverse=True)
            if "*" in alias
        }

    def names(self, key: Key) -> list[str]:
        return [name for name, route in self._routes.items() if route.allows(key)]

    def _matching(self, name: str) -> Route | None:
        # A misspelt kind is an error, even under `*`.
        patterns = () if name.startswith("auto/") else self._patterns.items()
        return next((route for pattern, route in patterns if matches(name, pattern)), None)

    def find(self, name: str, key: Key) -> Route:
        if (route := self._routes.get(name) or self._matching(name)) is None:
            message = f"The model `{name[:100]}` does not exist. Use `auto`, or see GET /v1/models."
            raise ApiError(404, "model_not_found", message, param="model")
        if not route.allows(key):
            raise ApiError(403, "model_not_allowed", f"This key may not use `{name[:100]}`.", param="model")
        return route
