"""How figures are written, on the page and in the terminal alike."""

import math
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
