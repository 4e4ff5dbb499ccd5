"""What is wrong now, by the last quarter of an hour and by each kind's standing."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import sqlalchemy as sql

from serve_app.core.intervals import wilson
from serve_app.ledger.totals import HOUR_S, MINUTE_S
from serve_app.reports import wording
from serve_app.reports.calls import calls_by_place
from serve_app.reports.figures import Figures, cascade_of
from serve_app.reports.periods import Period
from serve_app.reports.sums import Sums, added_up, sums_by_kind
from serve_app.reports.verdicts import disagrees_too_often, serves_cheap_answers, step_back, verdict_on

RECENT_MINUTES = 15
_LATEST_MINUTES = 3
"""A fault that has just begun would drown in a quarter of an hour of good requests."""
_MEASURES = ("outcome", "cascade", "calls", "outages", "switched_off")
_FEWEST_FAULTS, _NOTABLE_SHARE, _GRAVE_SHARE = 3, 0.02, 0.2
_FEWEST_TRIALS, _JUMP, _HIGH_RATE = 10, 0.1, 0.5
_MISSES = {
    "failed": ("Requests are failing", "got an error"),
    "degraded": ("Answers are degraded", "got a cheap answer that the gates had not accepted"),
}

Level = Literal["bad", "warn"]


class Problem(NamedTuple):
    level: Level
    title: str
    detail: str
    kinds: tuple[str, ...] = ()
    """Those that it concerns."""
    page: str = "kinds"
    """Where to learn more, with `query`."""
    query: dict[str, str] = {}


class Window(NamedTuple):
    minutes: int
    by_kind: dict[str, Sums]
    whole: Sums

    def share(self, part: float, of: float, things: str) -> str:
        return f"In the last {self.minutes} minutes, {part:,.0f} of {of:,.0f} {things} ({part / of:.0%})"

    def ending_as(self, outcome: str, *kinds: str) -> "Tally":
        counts = [self.by_kind[kind]["outcome"] for kind in kinds if kind in self.by_kind]
        return Tally(sum(c.get(outcome, 0) for c in counts), sum(sum(c.values()) for c in counts))


class Tally(NamedTuple):
    faults: float = 0
    of: float = 0


def _level(recent: Tally, latest: Tally) -> Level | None:
    """A few faults among many are no news. They are grave while they go on."""
    if not recent.faults or recent.faults < min(_FEWEST_FAULTS, recent.of):
        return None
    if recent.faults >= _FEWEST_FAULTS and latest.faults and latest.faults >= _GRAVE_SHARE * latest.of:
        return "bad"
    return "warn" if any(t.faults and t.faults >= _NOTABLE_SHARE * t.of for t in (recent, latest)) else None


def _if_over(latest: Tally) -> str:
    return f" None did in the last {_LATEST_MINUTES}." if latest.of and not latest.faults else ""


class Health:
    def __init__(self, connection: sql.Connection, now: float) -> None:
        def window(minutes: int) -> Window:
            by_kind = sums_by_kind(connection, Period(MINUTE_S, minutes, now), _MEASURES)
            return Window(minutes, by_kind, added_up(by_kind.values()))

        self._now = now
        self._latest, self.recent = window(_LATEST_MINUTES), window(RECENT_MINUTES)
        self._day = sums_by_kind(connection, Period(HOUR_S, 24, now), ["cascade"])

    def problems(self, kinds: dict[str, Figures]) -> list[Problem]:
        """The gravest first."""
        of_kinds = (
            problem
            for name, kind in kinds.items()
            for problem in (
                self._quality(name, kind),
                self._escalations(name, self.recent) or self._escalations(name, self._latest),
            )
            if problem
        )
        return sorted([*self._outages(), *self._misses(), *of_kinds], key=lambda problem: problem.level)

    def _outages(self) -> Iterator[Problem]:
        lately = {place: Tally(c.failed, c.total) for place, c in calls_by_place(self._latest.whole).items()}
        for place, calls in calls_by_place(self.recent.whole).items():
            if level := _level(Tally(calls.failed, calls.total), latest := lately.get(place, Tally())):
                share = self.recent.share(calls.failed, calls.total, "calls")
                detail = f"{share} got no answer: {wording.some(list(calls.errors))}.{_if_over(latest)}"
                kinds = tuple(
                    kind
                    for kind, sums in self.recent.by_kind.items()
                    if any(label.startswith(f"{place}: ") for label in sums["outages"])
                )
                yield Problem(level, f"Calls to {place} are failing", detail, kinds, "models")

    def _misses(self) -> Iterator[Problem]:
        windows = self.recent, self._latest
        for outcome, (title, what) in _MISSES.items():
            levels = {
                kind: level
                for kind in sorted(self.recent.by_kind)
                if (level := _level(*(window.ending_as(outcome, kind) for window in windows)))
            }
            if levels:
                recent, latest = (window.ending_as(outcome, *levels) for window in windows)
                detail = f"{self.recent.share(*recent, 'requests')} {what}.{_if_over(latest)}"
                where = f"{title} in {wording.some(list(levels))}"
                yield Problem(
                    min(levels.values()), where, detail, tuple(levels), "requests", {"outcome": outcome}
                )

    def _escalations(self, kind: str, window: Window) -> Problem | None:
        if kind not in window.by_kind:
            return None
        figures, counts = cascade_of(window.by_kind[kind]), window.by_kind[kind]["cascade"]
        if not (rate := figures["escalation"]) or rate["of"] < _FEWEST_TRIALS:
            return None
        escalated, tried = (
            self._day[kind]["cascade"].get(name, 0) - counts.get(name, 0)
            for name in ("escalated", "cheap_first")
        )
        least, break_even = rate["interval"][0], figures["break_even_escalation_rate"]
        if tried >= _FEWEST_TRIALS and least > wilson(escalated, tried)[1] + _JUMP:
            title, against = "have jumped", f", against {escalated / tried:.0%} in the day before"
        elif break_even is not None and least > max(break_even, 0):
            title, against = "cost more than is saved", f"; it pays only below {max(break_even, 0):.0%}"
        elif tried < _FEWEST_TRIALS and least > _HIGH_RATE:
            title, against = "are high", ""
        else:
            return None
        detail = f"{window.share(counts['escalated'], rate['of'], 'cheap tries')} needed the strong model{against}."
        return Problem("warn", f"Escalations in {kind} {title}", detail, (kind,))

    def _quality(self, name: str, kind: Figures) -> Problem | None:
        verdict = verdict_on(kind)
        if verdict == "unmeasurable":
            detail = "Its judge fails its controls or gives no verdicts, so its loss is unknown."
            return Problem("warn", f"{name} cannot be measured", detail, (name,))
        if serves_cheap_answers(kind):
            if disagrees_too_often(kind):
                detail = (
                    f"Accepted answers differ from the strong model's in {wording.rate(kind['disagreement'])}; "
                    f"the limit is {wording.percent(kind['max_disagreement'])}."
                )
                return Problem("bad", f"{name} is over its limit of disagreement", detail, (name,))
            if verdict == "over":
                limit = wording.percent(kind["max_loss"])
                detail = f"Its loss is {wording.loss(kind['loss'])}; the limit is {limit}."
                return Problem("bad", f"{name} is over its quality limit", detail, (name,))
        elif change := step_back(kind, self._now):
            detail = (
                f"It has been on the strong model since {wording.moment(change['at'])}: {change['reason']}."
            )
            if verdict == "over":
                return Problem("bad", f"{name} went over its quality limit", detail, (name,))
            return Problem("warn", f"{name} has stepped back", detail, (name,))
        return None
