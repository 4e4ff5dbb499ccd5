"""A key's settings as the fields of a form, and back."""

from datetime import UTC, datetime
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from serve_app.core.request import Json
from serve_app.ledger.keys.reading import refusal

Fields = ImmutableMultiDict[str, str]


def fields_of(key: Json) -> Fields:
    expires_at = key["expires_at"] and datetime.fromisoformat(key["expires_at"]).astimezone(UTC)
    budget = key["budget"] or {"usd": "", "per": "month"}
    single = {
        "admin": "on" * key["admin"],
        "access": "all" if key["kinds"] is None and key["models"] is None else "some",
        "requests_per_minute": str(key["requests_per_minute"] or ""),
        "budget_usd": str(budget["usd"]).removesuffix(".0"),
        "budget_per": budget["per"],
        "expires_at": f"{expires_at:%Y-%m-%dT%H:%M:%S}" if expires_at else "",
        "aliases": "\n".join(f"{alias} = {kind}" for alias, kind in key["aliases"].items()),
        "provider_ids": "\n".join(key["provider_ids"]),
    }
    return Fields(
        [*single.items(), *((name, each) for name in ("kinds", "models") for each in key[name] or ())]
    )


def _lines(fields: Fields, name: str) -> list[str]:
    return list(filter(None, map(str.strip, fields.get(name, "").splitlines())))


def _aliases(fields: Fields) -> dict[str, str]:
    pairs = [line.rpartition("=") for line in _lines(fields, "aliases")]
    if not all(alias for alias, _, _ in pairs):
        raise refusal("aliases: write each line as `NAME = KIND`")
    return {alias.strip(): kind.strip() for alias, _, kind in pairs}


def settings_in(fields: Fields) -> dict[str, Any]:
    """All of them, with None for those left empty. The key's manager checks the values."""
    given = {name: value.strip() or None for name, value in fields.items()}
    is_limited = given.get("access") == "some"
    if not is_limited and ("kinds" in fields or "models" in fields):
        raise refusal("access: some kinds or models are ticked; untick them, or choose “Only those ticked”")
    return {
        "admin": bool(given.get("admin")),
        **{name: fields.getlist(name) if is_limited else None for name in ("kinds", "models")},
        **{name: given.get(name) for name in ("requests_per_minute", "expires_at")},
        "budget": given.get("budget_usd") and {"usd": given["budget_usd"], "per": given.get("budget_per")},
        "aliases": _aliases(fields),
        "provider_ids": _lines(fields, "provider_ids"),
    }
