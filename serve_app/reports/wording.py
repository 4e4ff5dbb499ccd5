"""How figures are written, on the page and in the terminal alike."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

NONE = "-"


def dollars(amount: float) -> str:
    """Cents for large amounts, and three figures for small ones."""
    size = abs(amount)
    decimals = 2 if size >= 1 or size < 1e-12 else 2 - math.floor(math.log10(size))
    return f"{'-' if amount < 0 else ''}${size:,.{decimals}f}"


def percent(share: float | None) -> str:
    return NONE if share is None else f"{share:.1%}"


def rate(measured: dict[str, Any] | None) -> str:
    if not measured:
        return NONE
    low, high = measured["interval"]
    return f"{measured['rate']:.1%} ({low:.1%} to {high:.1%}, of {measured['of']:,})"


def seconds(duration_s: float) -> str:
    return f"{duration_s * 1000:.0f} ms" if duration_s < 1 else f"{duration_s:.1f} s"


def loss(measured: dict[str, Any] | None) -> str:
    if not measured:
        return "not measured"
    low, high = measured["interval"]
    mean = "unknown" if measured["mean"] is None else f"{measured['mean']:.1%}"
    ungraded = f", {measured['unknown']:,} ungraded" if measured["unknown"] else ""
    return f"{mean} ({low:.1%} to {high:.1%}, of {measured['of']:,}{ungraded})"


def against_limit(replayed: dict[str, Any]) -> str:
    limit = f"the limit of {percent(replayed['max_loss'])}"
    if replayed["limit"] != "unknown":
        return f"That is surely {replayed['limit']} {limit}."
    needed = replayed["rows_needed"]
    more = f"; about {needed:,} more rows like these would show it" if needed else ""
    return f"It cannot tell yet whether that is within {limit}{more}."


def proving(kind: dict[str, Any]) -> str:
    if (needed := kind["comparisons_needed"]) is None:
        return "no policy looks provable yet"
    price = "" if kind["comparisons_usd"] is None else f", for about {dollars(kind['comparisons_usd'])}"
    return f"it expects to need {needed:,} more comparisons{price}"


def tried_hint(hint: dict[str, Any]) -> str:
    name = f"{hint['share']:.0%} {hint['form']} hints{' (served)' * hint['is_served']}"
    return (
        f"{name}: {hint['rescue_rate']:.0%} of {hint['tried']:,} passed the gates; loss {loss(hint['loss'])}"
    )


def feedback(sides: dict[str, dict[str, int]]) -> str:
    return "; ".join(
        f"{side}: {f['good']:,} good and {f['bad']:,} bad, of {f['answers']:,}" for side, f in sides.items()
    )


def savings(figures: dict[str, Any]) -> str:
    cache = f"{dollars(figures['cache_saved_usd'])} by the cache (hits: {figures['cache_hits']:,})"
    return f"{dollars(figures['cascade_saved_usd'])} by the cascade, {cache}"


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few, and how many more."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def moment(at: float) -> str:
    time = datetime.fromtimestamp(at, UTC)
    return f"{time:%b} {time.day}, {time:%H:%M}"


def when(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S")
