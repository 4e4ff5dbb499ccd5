"""Prometheus metrics. Every label has a bounded set of values."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from serve_app.core.standing import STATES, Standing
from serve_app.ledger.records import Record, RequestRecord

_COUNTERS = {
    "requests": ("Requests that reached a model or the cache.", ("kind", "outcome")),
    "rejections": ("Requests refused before any model call.", ("code",)),
    "attempts": ("Model calls.", ("model", "stage", "result")),
    # Not `endpoint`, which the Prometheus operator sets on every series.
    "endpoint_attempts": ("Calls to models that list endpoints.", ("model", "model_endpoint", "result")),
    "fallbacks": ("Calls to one model in place of another.", ("model", "fallback")),
    "gate_refusals": ("Answers that a gate refused.", ("kind", "gate")),
    "tokens": ("Tokens of served requests.", ("model", "direction")),
    "cost_usd": ("Spend.", ("kind", "key", "purpose")),
    "baseline_usd": ("What the strong model alone would have cost.", ("kind",)),
    "cache_saved_usd": ("The part of the baseline that the response cache answered.", ("kind",)),
    "side_runs_skipped": ("Shadows and audits dropped at their limit.", ("kind",)),
    "stage_losses": ("Calls that found no replica, or lost theirs.", ("stage",)),
}
_QUALITY = {
    "kind_unmeasured": "1 while the judge fails its controls.",
    "loss_lower_bound": "The least that the mean loss may be.",
    "loss_upper_bound": "The most that it may be.",
    "max_loss": "Its limit.",
}
_MOST_VALUES = {"code": 50, "key": 1000}
"""For labels whose values no config or fixed list bounds. Later values are counted as `other`."""
_DURATION_BOUNDS_S = [0.01 * 2**step for step in range(16)]

Instrument = Callable[..., Any]


class Metrics:
    """Counts are gathered here and handed to Ray's instruments on `flush`, off the request path."""

    def __init__(self, counter: Instrument, gauge: Instrument, histogram: Instrument) -> None:
        self._counters = {
            name: counter(f"hintgate_{name}", description, labels)
            for name, (description, labels) in _COUNTERS.items()
        }
        self._duration = histogram(
            "hintgate_request_duration_seconds", "Time to answer.", _DURATION_BOUNDS_S, ("kind", "outcome")
        )
        self._ledger_lag = gauge("hintgate_ledger_lag_seconds", "Time since the spool was last shipped.")
        self._state = gauge("hintgate_kind_state", "1 for the state that a kind is in.", ("kind", "state"))
        self._switch = gauge("hintgate_kill_switch", "1 while it is on for a kind.", ("kind",))
        self._quality = {
            name: gauge(f"hintgate_{name}", words, ("kind",)) for name, words in _QUALITY.items()
        }
        self._pending: dict[tuple[str, ...], float] = defaultdict(float)
        self._values: dict[str, set[str]] = {label: set() for label in _MOST_VALUES}

    def count(self, name: str, *labels: str, amount: float = 1) -> None:
        self._pending[name, *labels] += amount

    def observe(self, record: Record) -> None:
        receipt, kind = record.receipt, record.receipt.kind
        if not isinstance(record, RequestRecord):
            self.count(
                "cost_usd", kind, record.key_name, record.purpose, amount=record.spent_usd - record.judge_usd
            )
            self.count("cost_usd", kind, record.key_name, "judge", amount=record.judge_usd)
            return
        self._duration.observe(record.duration_s, {"kind": kind, "outcome": receipt.outcome})
        self.count("requests", kind, receipt.outcome)
        self.count("cost_usd", kind, record.key_name, "served", amount=receipt.cost_usd)
        self.count("baseline_usd", kind, amount=receipt.baseline_usd)
        if receipt.outcome == "cached":
            self.count("cache_saved_usd", kind, amount=receipt.baseline_usd)
        for attempt in receipt.attempts:
            result = "refused" if attempt.gate else "error" if attempt.error else "ok"
            self.count("attempts", attempt.model, attempt.stage, result)
            self.count("tokens", attempt.model, "input", amount=attempt.usage.input_tokens)
            self.count("tokens", attempt.model, "output", amount=attempt.usage.output_tokens)
            if attempt.endpoint:
                self.count("endpoint_attempts", attempt.model, attempt.endpoint, result)
            if attempt.fallback_for:
                self.count("fallbacks", attempt.fallback_for, attempt.model)
            if attempt.gate:
                self.count("gate_refusals", kind, attempt.gate)

    def show_standing(self, kind: str, standing: Standing) -> None:
        for state in STATES:
            self._state.set(int(state == standing.state), {"kind": kind, "state": state})
        values = (int(standing.is_unmeasured), *standing.loss.interval(), standing.max_loss)
        for instrument, value in zip(self._quality.values(), values, strict=True):
            instrument.set(value, {"kind": kind})

    def show_switch(self, kinds: Iterable[str], switched_off: frozenset[str]) -> None:
        for kind in kinds:
            self._switch.set(int(kind in switched_off), {"kind": kind})

    def flush(self, ledger_lag_s: float) -> None:
        self._ledger_lag.set(ledger_lag_s)
        pending, self._pending = self._pending, defaultdict(float)
        for (name, *labels), amount in pending.items():
            if amount > 0:
                named = zip(_COUNTERS[name][1], labels, strict=True)
                self._counters[name].inc(amount, {label: self._bounded(label, v) for label, v in named})

    def _bounded(self, label: str, value: str) -> str:
        if (values := self._values.get(label)) is None:
            return value
        if len(values) < _MOST_VALUES[label]:
            values.add(value)
        return value if value in values else "other"
