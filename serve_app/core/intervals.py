"""Confidence intervals for a share."""

import math


def wilson(hits: float, trials: float, z: float = 1.96) -> tuple[float, float]:
    """Wilson's score interval, 95% by default. It takes the fractional counts of faded evidence."""
    if trials <= 0:
        return 0.0, 1.0
    spread = z * math.sqrt(max(hits * (trials - hits), 0) / trials + z * z / 4)
    centre, whole = hits + z * z / 2, trials + z * z
    return max(0.0, (centre - spread) / whole), min(1.0, (centre + spread) / whole)
