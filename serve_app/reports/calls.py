"""How each model, at each of its endpoints, has been answering."""

from collections import defaultdict
from typing import NamedTuple

from serve_app.reports.sums import Sums

MEASURES = ("calls", "call_usd", "outages")


class Calls(NamedTuple):
    total: int
    cost_usd: float
    errors: dict[str, int]
    """By code, the commonest first. A request that the model refused is not among them."""

    @property
    def failed(self) -> int:
        return sum(self.errors.values())


def calls_by_place(sums: Sums) -> dict[str, Calls]:
    errors: dict[str, dict[str, int]] = defaultdict(dict)
    for label, count in sorted(sums["outages"].items(), key=lambda item: -item[1]):
        place, _, code = label.rpartition(": ")
        errors[place][code] = int(count)
    return {
        place: Calls(int(count), sums["call_usd"].get(place, 0), errors[place])
        for place, count in sorted(sums["calls"].items())
    }
