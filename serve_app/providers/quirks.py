"""Finding a model's server and quirks. The data is in profiles.yaml."""

import re
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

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


def server_of(api: str, base_url: str | None) -> Server | None:
    if api == "anthropic":
        return "anthropic"
    if api == "embedded":
        return "embedded"
    if base_url is None:
        return None if api == "recorded" else "openai"
    address = urlsplit(base_url).netloc.lower()
    return next((server for host, server in _SERVER_AT.items() if re.search(host, address)), None)


@cache
def _profiles() -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = yaml.safe_load(Path(__file__).with_name("profiles.yaml").read_bytes())
    return rows


def quirks_of(server: Server | None, model: str, overrides: Quirks) -> Quirks:
    found: dict[str, Any] = {}
    for row in _profiles():
        if server in row.get("server", [server]) and re.search(row.get("model", ""), model.lower()):
            refused = [*found.get("refused", ()), *row.get("refused", ())]
            found |= {name: value for name, value in row.items() if name not in ("server", "model")}
            found["refused"] = refused
    return Quirks.model_validate(found | overrides.model_dump(exclude_unset=True))
