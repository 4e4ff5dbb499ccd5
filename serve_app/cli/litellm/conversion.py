"""The whole conversion: models under the names that clients send, their fallbacks, aliases and the key."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from serve_app.cli.litellm.deployments import Deployment, deployment
from serve_app.cli.litellm.groups import model_of
from serve_app.cli.litellm.source import Notes, Section, UnusableError, read
from serve_app.config.fields import Name
from serve_app.config.models import MOST_RETRIES
from serve_app.core.errors import UserError
from serve_app.core.request import Json

_NAME = TypeAdapter(Name)


def _listed(value: Any, place: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise UserError(f"{place}: must be a list")
    return value or []


def _is_a_name(text: str) -> bool:
    try:
        _NAME.validate_python(text)
    except ValueError:
        return False
    return text.partition("/")[0] != "auto"


def _unused_name(wanted: str, taken: Any) -> str:
    name = re.sub(r"[^\w.:@-]+", "-", wanted, flags=re.ASCII).strip("_.:@-")[:80] or "model"
    while name in taken or not _is_a_name(name):
        name += "-2"
    return name


class Conversion:
    def __init__(self, path: Path) -> None:
        self.notes = Notes()
        config = read(path)
        variables = config.get("environment_variables")
        self._environment = variables if isinstance(variables, dict) else {}
        self._top = Section(config, "", self._environment)
        self._router, self._library, self._general = map(
            self._top.section, ("router_settings", "litellm_settings", "general_settings")
        )
        self._models: dict[str, Json] = {}
        self._model_for: dict[str, str] = {}
        """By each name that clients send."""
        self._embedders: set[str] = set()

    def _setting(self, *names: str) -> float | None:
        """The router's, or else the library's."""
        try:
            found = [section.number(name) for section in (self._router, self._library) for name in names]
        except UnusableError as error:
            raise UserError(str(error)) from None
        return next((value for value in found if value is not None), None)

    def _groups(self) -> dict[str, list[Deployment]]:
        credentials = {
            str(each.get("credential_name")): each["credential_values"]
            for each in _listed(self._top.take("credential_list"), "credential_list")
            if isinstance(each, dict) and isinstance(each.get("credential_values"), dict)
        }
        groups = defaultdict(list)
        for position, given in enumerate(_listed(self._top.take("model_list"), "model_list")):
            entry, name = Section(given, f"model_list.{position}", self._environment), None
            try:
                if not (name := entry.text("model_name")):
                    raise UnusableError("it has no `model_name`")
                found = deployment(entry, credentials, self.notes)
                groups[name].append(found)
            except UnusableError as why:
                self.notes.left_out.append(f"{entry.place}{f' ({name})' if name else ''}: {why}")
        return groups

    def _add_models(self) -> None:
        timeout_s, retries = self._setting("timeout", "request_timeout"), self._setting("num_retries")
        for name, group in (groups := self._groups()).items():
            ours = name if _is_a_name(name) else _unused_name(name, {*groups, *self._models})
            self._model_for[name] = ours
            model = self._models[ours] = model_of(name, group, self.notes)
            if timeout_s:
                model.setdefault("timeout_s", timeout_s)
            if (own := next((d.retries for d in group if d.retries is not None), retries)) is not None:
                model["retries"] = min(own, MOST_RETRIES)
            if group[0].embeds:
                self._embedders.add(ours)

    def _add_aliases(self) -> None:
        for section, setting in ((self._router, "model_group_alias"), (self._library, "model_alias_map")):
            place, aliases = f"{section.place}.{setting}", section.take(setting) or {}
            if not isinstance(aliases, dict):
                raise UserError(f"{place}: must be a map")
            for alias, target in aliases.items():
                model = self._model_for.get(str(target.get("model") if isinstance(target, dict) else target))
                if model is None or str(alias) in self._model_for:
                    why = "a model has that name" if model else "its model was not converted"
                    self.notes.left_out.append(f"{place} ({alias}): {why}")
                else:
                    self._model_for[str(alias)] = model

    def _fallback_lists(self) -> dict[str, list[Any]]:
        """By the name that they are for, or `*`. The first list for a name is the one that counts."""
        lists: dict[str, list[Any]] = {}
        for section in (self._router, self._library):
            entries = _listed(section.take("fallbacks"), place := f"{section.place}.fallbacks")
            for entry in (*entries, {"*": section.take("default_fallbacks")}):
                for name, others in entry.items() if isinstance(entry, dict) else [("*", [entry])]:
                    if _listed(others, place):
                        lists.setdefault(self._model_for.get(str(name), str(name)), others)
        return lists

    def _leads_to(self, start: str, goal: str) -> bool:
        reached, pending = set(), [start]
        while pending:
            if (name := pending.pop()) not in reached:
                reached.add(name)
                pending += self._models[name].get("fallback", ())
        return goal in reached

    def _copy_of(self, model: str, name: str) -> str:
        """The same model under another name, without its fallbacks."""
        copy = {key: value for key, value in self._models[model].items() if key != "fallback"}
        if self._models.get(name) != copy:
            name = _unused_name(name, {*self._models, *self._model_for})
        self._models[name] = copy
        return name

    def _add_fallbacks(self) -> None:
        lists = self._fallback_lists()
        for name in sorted(lists.keys() - self._models.keys() - {"*"}):
            self.notes.left_out.append(f"the fallbacks of `{name}`, which was not converted")
        for name, model in list(self._models.items()):
            if name in self._embedders:
                if name in lists:
                    self.notes.left_out.append(
                        f"the fallbacks of `{name}`: another model's vectors would not match"
                    )
                continue
            for given in lists.get(name, lists.get("*", [])):
                given_name = given.get("model") if isinstance(given, dict) else given
                if (other := self._model_for.get(str(given_name))) is None:
                    self.notes.left_out.append(f"a fallback of `{name}`, to a model that was not converted")
                elif other != name:
                    # LiteLLM lets two models fall back to each other. A copy does the same with no cycle.
                    is_a_cycle = self._leads_to(other, name)
                    other = self._copy_of(other, f"{other}-as-fallback") if is_a_cycle else other
                    model["fallback"] = list(dict.fromkeys([*model.get("fallback", ()), other]))

    def _kinds_and_aliases(self) -> Json:
        """An alias names a kind, so each model that has one gets a kind that asks only that model."""

        def only(model: str) -> Json:
            return {"cheap": model, "strong": model, "mode": "strong"}

        first = next((name for name in self._models if name not in self._embedders), next(iter(self._models)))
        kinds, aliases = {"default": only(first)}, {}
        for name, model in self._model_for.items():
            if name == model:
                continue
            if name.partition("/")[0] == "auto":
                self.notes.left_out.append(f"the name `{name}`, which is kept for kinds; it is now `{model}`")
            elif model in self._embedders and _is_a_name(name):  # Embeddings go to no kind.
                self._models[name] = self._models[model]
            elif model in self._embedders:
                self.notes.left_out.append(f"the name `{name}`, which no model may have; it is now `{model}`")
            else:
                kinds[kind := f"only-{model}"[:100]] = only(model)
                aliases[name] = kind
        return {"kinds": kinds, "aliases": aliases}

    def _keys(self) -> Json:
        if (key := self._general.take("master_key")) is None:
            self.notes.to_check.append("There was no `master_key`. Callers now need the key in HINTGATE_KEY")
            return {"backend": {"key_env": "HINTGATE_KEY"}}
        variable = self.notes.key_variable(key, "general_settings.master_key", "MASTER_KEY")
        return {"master": {"key_env": variable, "admin": True}}

    def args(self) -> Json:
        self._add_models()
        if not self._models:
            raise UserError(
                "\n".join(["model_list: has no model that can be converted", *self.notes.left_out])
            )
        self._add_aliases()
        self._add_fallbacks()
        args = {"models": self._models, **self._kinds_and_aliases(), "keys": self._keys()}
        if self._general.take("database_url"):
            self.notes.left_out.append(
                "the keys, teams and models in LiteLLM's database; see `hintgate keys`"
            )
        sections = (self._top, self._router, self._library, self._general)
        self.notes.left_out += [name for section in sections for name in section.unused()]
        return args
