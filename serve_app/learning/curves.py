"""Quality against the share of requests escalated, and RouteLLM's measures of it."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import NamedTuple


class Escalation(NamedTuple):
    """What escalating one request would do."""

    risk: float
    gain: float
    extra_usd: float = 0


class Point(NamedTuple):
    share: float
    gain: float
    extra_usd: float
    """Like `gain`, a mean over all requests."""


class Measures(NamedTuple):
    cpt50: float
    """The percentage of requests escalated to recover half of the accuracy gap."""
    cpt80: float
    apgr: float
    """The mean share of the gap recovered, over all shares escalated."""


def curve(escalations: Iterable[Escalation]) -> list[Point]:
    """Riskiest first. Equal risks go together, so that the order of the file cannot help."""
    ordered = sorted(escalations, reverse=True)
    count, gain, extra_usd = 0, 0.0, 0.0
    points = [Point(0, 0, 0)]
    for _, tied in groupby(ordered, key=lambda escalation: escalation.risk):
        for escalation in tied:
            count, gain, extra_usd = (count + 1, gain + escalation.gain, extra_usd + escalation.extra_usd)
        points.append(Point(count / len(ordered), gain / len(ordered), extra_usd / len(ordered)))
    return points


def reaching(points: list[Point], share_of_gap: float) -> Point:
    """Where the curve first recovers this share of the gap."""
    wanted = share_of_gap * points[-1].gain
    before, after = next((a, b) for a, b in pairwise(points) if b.gain >= wanted)
    along = (wanted - before.gain) / (after.gain - before.gain)
    return Point(*(start + along * (end - start) for start, end in zip(before, after, strict=True)))


def mean_gain(points: list[Point]) -> float:
    return sum((b.share - a.share) * (a.gain + b.gain) / 2 for a, b in pairwise(points))


def measures(points: list[Point]) -> Measures | None:
    """None if the strong model is no better, so that there is no gap."""
    if (gap := points[-1].gain) <= 0:
        return None
    return Measures(
        100 * reaching(points, 0.5).share, 100 * reaching(points, 0.8).share, mean_gain(points) / gap
    )
