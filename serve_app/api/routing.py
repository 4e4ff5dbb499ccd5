"""From the name in a request's `model` to a kind, or to one model."""

from typing import NamedTuple

from serve_app.api.keys import Key, matches
from serve_app.cascade.policy import Policy, models_of, policies_of
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError
from serve_app.providers.model import Model


class Route(NamedTuple):
    policy: Policy
    pinned: Model | None = None

    def allows(self, key: Key) -> bool:
        rights = key.settings
        return (
            rights.may_use_model(self.pinned.name) if self.pinned else rights.may_use_kind(self.policy.kind)
        )


class Routes:
    def __init__(self, settings: Settings) -> None:
        self.models = models = models_of(settings)
        self.policies = policies_of(settings, models)
        self.switched_off: frozenset[str] = frozenset()
        """Kinds that the kill switch sends to the strong model."""
        default = self.policies["default"]
        self._routes = {
            "auto": Route(default),
            **{f"auto/{kind}": Route(policy) for kind, policy in self.policies.items()},
            **{name: Route(default, model) for name, model in models.items()},
        }
        self._aliases = settings.aliases

    def _aliases_of(self, key: Key) -> dict[str, str]:
        return self._aliases | key.settings.aliases if key.settings.aliases else self._aliases

    def names(self, key: Key) -> list[str]:
        aliased = {
            alias: Route(self.policies[kind])
            for alias, kind in self._aliases_of(key).items()
            if "*" not in alias and kind in self.policies and alias not in self._routes
        }
        return [name for name, route in (self._routes | aliased).items() if route.allows(key)]

    def _aliased(self, name: str, key: Key) -> Route:
        aliases = self._aliases_of(key)
        # A misspelt kind is an error, even under `*`.
        patterns = () if name.startswith("auto/") else (alias for alias in aliases if "*" in alias)
        matching = (pattern for pattern in patterns if matches(name, pattern))
        alias = name if name in aliases else max(matching, key=len, default=None)
        if alias is None:
            message = f"The model `{name[:100]}` does not exist. Use `auto`, or see GET /v1/models."
        elif policy := self.policies.get(aliases[alias]):
            return Route(policy)
        else:
            message = (
                f"This key's alias `{alias}` is for the kind `{aliases[alias]}`, which no longer exists."
            )
        raise ApiError(404, "model_not_found", message, param="model")

    def find_model(self, name: str, key: Key) -> Route:
        """No kind or alias: vectors are of use only if the caller knows whose they are."""
        if name not in self.models:
            message = f"`{name[:100]}` is not a name under `models`, which embeddings need."
            raise ApiError(404, "model_not_found", message, param="model")
        return self.find(name, key)

    def find(self, name: str, key: Key) -> Route:
        route = self._routes.get(name) or self._aliased(name, key)
        if not route.allows(key):
            raise ApiError(403, "model_not_allowed", f"This key may not use `{name[:100]}`.", param="model")
        return route
