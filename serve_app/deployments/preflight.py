"""Checking valid settings against this machine: secrets, prices, packages and the sandbox."""

import asyncio
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from serve_app.cascade.stages import start_gates
from serve_app.config.settings import Settings
from serve_app.core.errors import UserError, needs_extra
from serve_app.ledger.location import locate
from serve_app.providers.model import Model

# The extra that a setting's value needs, and a module of it.
_EXTRAS = {
    "embedded": ("local", "mistralrs"),
    "bedrock": ("bedrock", "botocore"),
    "vertex": ("vertex", "google.auth"),
    "azure": ("azure", "azure.identity"),
}


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent is missing too.
        return False


def _secret_problems(settings: Settings) -> Iterator[str]:
    needed = {f"{path}.api_key_env": model.key_variable for path, model in settings.places()}
    needed |= {f"keys.{n}.key_env": k.key_env for n, k in settings.keys.items() if not k.optional}
    for place, variable in needed.items():
        if variable is None:
            continue
        # What is not in capitals may be the key itself, pasted where its variable's name belongs.
        named = f"the variable {variable}" if variable.isupper() else "the variable it names"
        value = os.environ.get(variable, "").strip()
        if not value.strip(", "):
            yield f"{place}: {named} is not set"
        elif not (value.isascii() and value.isprintable()):
            yield f"{place}: {named} holds characters that no HTTP header can carry"


def _model_problems(settings: Settings) -> Iterator[str]:
    for path, model in settings.places():
        try:
            Model(path, model, path=path)
        except UserError as error:
            yield str(error)
        for setting, value in (("api", model.api), ("sign_in", model.sign_in)):
            if value in _EXTRAS and not _is_installed(_EXTRAS[value][1]):
                yield f"{path}.{setting}: `{value}` {needs_extra(_EXTRAS[value][0])}"
        if model.pairs and not Path(model.pairs).is_file():
            yield f"{path}.pairs: no such file: {model.pairs}"


def _gate_problems(settings: Settings) -> Iterator[str]:
    for kind_name, kind in settings.kinds.items():
        for name, gate in kind.chain().gates.items():
            try:
                asyncio.run(start_gates(kind_name, {name: gate}))
            except UserError as error:
                yield str(error)


def preflight(settings: Settings) -> None:
    """Raise UserError with every reason why these settings cannot be served here."""
    problems = [*_secret_problems(settings), *_model_problems(settings), *_gate_problems(settings)]
    try:
        locate(settings.ledger)
    except UserError as error:
        problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))


def preflight_models(settings: Settings, names: set[str]) -> None:
    """Likewise, for a command that calls these models and serves nothing."""
    used = settings.model_copy(update={"models": {name: settings.models[name] for name in names}, "keys": {}})
    if problems := [*_secret_problems(used), *_model_problems(used)]:
        raise UserError("\n".join(problems))


def guessed_prices(settings: Settings) -> Iterator[str]:
    for path, model in settings.places():
        if Model(path, model, path=path).prices.are_guessed:
            yield (
                f"{path}.price: hosts differ in what they charge for `{model.model}`. "
                "Give this one's price; until then its costs are flagged `estimated`."
            )


def download_models(settings: Settings) -> None:
    for _, model in settings.places():
        if model.api == "embedded":
            from serve_app.providers.embedded import download

            download(model.model)
