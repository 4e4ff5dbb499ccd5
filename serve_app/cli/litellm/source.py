"""Reading a LiteLLM config, and keeping track of what was not used. No value in it is ever quoted."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from serve_app.core.errors import UserError

_FROM_ENVIRONMENT = re.compile(r"os\.environ/([A-Za-z_]\w*)", re.ASCII)
# A slip of punctuation can make a key part of a setting's name.
_SETTING_NAME = re.compile(r"[a-z][a-z0-9]{0,15}(_[a-z0-9]{1,15})*")


class UnusableError(Exception):
    """A part of the config that cannot be converted. The message says why."""


def _load(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UserError(f"{path}{f', line {mark.line + 1}' if mark else ''}: is not valid YAML") from None
    if not isinstance(config, dict):
        raise UserError(f"{path}: is not a LiteLLM config, which is a map with a `model_list`")
    return config


def read(path: Path) -> dict[str, Any]:
    """With its `include`s merged as LiteLLM does: lists are extended, and all else is replaced."""
    config: dict[str, Any] = {}
    paths = [path]
    for each in paths:  # It grows as it is read.
        own = _load(each)
        if not isinstance(included := own.pop("include", []), list):
            raise UserError(f"{each}: `include` must be a list of files")
        for name in included:
            if (found := (each.parent / str(name)).resolve()) not in map(Path.resolve, paths):
                paths.append(found)
        for name, value in own.items():
            is_list = isinstance(value, list) and isinstance(config.get(name), list)
            config[name] = config[name] + value if is_list else value
    return config


def variable_in(value: Any) -> str | None:
    found = _FROM_ENVIRONMENT.fullmatch(value) if isinstance(value, str) else None
    return found[1] if found else None


class Section:
    """A map in the config. Each setting that is taken counts as converted."""

    def __init__(self, settings: Any, place: str, environment: dict[str, Any]) -> None:
        if not isinstance(settings, dict | None):
            raise UserError(f"{place}: must be a map")
        self._left: dict[Any, Any] = dict(settings or {})
        self.place = place
        self._environment = environment

    def take(self, name: str) -> Any:
        return self._left.pop(name, None)

    def section(self, name: str) -> "Section":
        return Section(self.take(name), f"{self.place}.{name}".lstrip("."), self._environment)

    def add(self, defaults: dict[str, Any]) -> None:
        self._left = defaults | self._left

    def variable(self, name: str) -> Any:
        return self._environment.get(name) or os.environ.get(name)

    def text(self, name: str, default_variable: str | None = None) -> str | None:
        """For what is no secret. A variable is read now, since only keys can come from the environment later."""
        value = self.take(name)
        if variable := variable_in(value) or (default_variable if value is None else None):
            found = self.variable(variable)
            if value and not found:
                raise UnusableError(f"`{name}` is in {variable}, which is not set; set it and convert again")
            value = found
        if isinstance(value, dict | list):
            raise UnusableError(f"`{name}` must be a single value")
        return None if value is None else str(value).strip()

    def number(self, name: str) -> float | None:
        """YAML reads `1e-6` as text."""
        try:
            return None if (text := self.text(name)) is None else float(text)
        except ValueError:
            raise UnusableError(f"`{name}` is not a number") from None

    def unused(self) -> Iterator[str]:
        for name in self._left:
            shown = name if _SETTING_NAME.fullmatch(str(name)) else "(a setting with an odd name)"
            yield f"{self.place}.{shown}".lstrip(".")


class Notes:
    """What the user has to know of a conversion."""

    def __init__(self) -> None:
        self.left_out: list[str] = []
        self.to_check: list[str] = []
        self._variables: dict[str, str] = {}

    def key_variable(self, key: Any, place: str, suggestion: str) -> str:
        """The variable that holds a key or, for one that is written out, a variable that is to hold it."""
        if variable := variable_in(key):
            return variable
        if str(key) not in self._variables:
            # Never a provider's usual variable, which may already hold another key.
            variable = self._variables[str(key)] = f"{suggestion}_{len(self._variables) + 1}"
            self.to_check.append(f"{place}: a key that is written out is not copied. Put it in {variable}")
        return self._variables[str(key)]
