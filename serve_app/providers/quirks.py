"""Finding a model's server and quirks. The data is in profiles.yaml."""

import re
from functools import cache
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import yaml

from serve_app.config.models import CLOUDS
from serve_app.config.quirks import Quirks, Server

_SERVER_AT: dict[str, Server] = {
    r"(^|\.)api\.openai\.com$": "openai",
    r"\.azure\.com$": "azure",
    r"^api\.groq\.com$": "groq",
    r"^openrouter\.ai$": "openrouter",
    r"^generativelanguage\.googleapis\.com$": "gemini",
    r"^api\.deepseek\.com$": "deepseek",
    r":11434$": "ollama",
}
# An ARN or a publisher, Bedrock's `us.anthropic.`, and its `-v1:0`.
_CLOUD_AFFIXES = re.compile(r"^(.*/)?([a-z-]+\.)?(anthropic|openai)\.|^.*/|-v\d+(:\w+)*$|@default$")


def server_of(api: str, base_url: str | None) -> Server | None:
    if api in ("anthropic", "bedrock", "vertex", "embedded"):
        return cast(Server, api)
    if base_url is None:
        return None if api == "recorded" else "openai"
    address = urlsplit(base_url).netloc.lower()
    return next((server for host, server in _SERVER_AT.items() if re.search(host, address)), None)


@cache
def _profiles() -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = yaml.safe_load(Path(__file__).with_name("profiles.yaml").read_bytes())
    return rows


def _as_its_maker_has_it(server: Server | None, model: str) -> tuple[Server | None, str]:
    """A cloud's model keeps the quirks of its maker's own server, under its maker's name for it."""
    if server not in CLOUDS:
        return server, model
    name = _CLOUD_AFFIXES.sub("", model).replace("@", "-")
    return "anthropic" if "claude" in name else "gemini" if "gemini" in name else server, name


def quirks_of(server: Server | None, model: str, overrides: Quirks) -> Quirks:
    found: dict[str, Any] = {}
    maker, name = _as_its_maker_has_it(server, model.lower())
    for row in _profiles():
        if {server, maker} & {*row.get("server", [server])} and re.search(row.get("model", ""), name):
            refused = [*found.get("refused", ()), *row.get("refused", ())]
            found |= {quirk: value for quirk, value in row.items() if quirk not in ("server", "model")}
            found["refused"] = refused
    return Quirks.model_validate(found | overrides.model_dump(exclude_unset=True))
