"""What a kind's past requests have shown, as running means that forget."""

from typing import NamedTuple

from msgspec import Struct

from serve_app.core.call import HintChoice
from serve_app.core.receipt import Attempt, Receipt, Turn
from serve_app.core.usage import CacheShare

_HALF_LIFE_S = 3 * 86400
# Rates of plans that are rarely tried fade as the requests that could have tried them go by.
_HALF_LIFE_CHANCES = 250
_WINDOW = 100
_AUDIT_WINDOW = 200
_TURNS_WINDOW = 1000
_KIND_WEIGHT = 20
_ODDS_OF_A_CHANGE = 0.0001
_KEPT_AFTER_A_CHANGE = 0.1
_ANSWERED = ("small", "shepherded", "large", "degraded")


class Tally(Struct, array_like=True):
    total: float = 0
    count: float = 0
    chances: int = 0
    at: float = 0
    streak: int = 0
    """For a rate: how many successes in a row, or minus how many failures."""
    step_odds: float = 1
    """How likely each of them was, by the rate before the streak."""


class Rate(NamedTuple):
    mean: float
    trials: float
    just_worked: bool = False


def rescue_name(hint: HintChoice) -> str:
    return f"rescue {hint.form} {hint.share:g}"


def hint_first_name(hint: HintChoice) -> str:
    return f"hint_first {hint.form} {hint.share:g}"


class Evidence(Struct):
    requests: int = 0
    chances: int = 0
    """Requests that the cheap model did not settle alone."""
    at: float = 0
    rates: dict[str, Tally] = {}
    means: dict[str, Tally] = {}
    conversations: "Evidence | None" = None
    """Turns of conversations are counted apart: their lengths, caches and pass rates are their own."""

    def _faded(self, tally: Tally | None, *, by_chances: bool) -> tuple[float, float]:
        if tally is None:
            return 0, 0
        age = (self.at - tally.at) / _HALF_LIFE_S
        age += (self.chances - tally.chances) / _HALF_LIFE_CHANCES if by_chances else 0
        return tally.total * 0.5**age, tally.count * 0.5**age

    def share(self, name: str, prior: float, prior_weight: float) -> float:
        """The kind's rate, drawn towards the prior."""
        hits, trials = self._faded(self.rates.get(name), by_chances=True)
        return (hits + prior * prior_weight) / (trials + prior_weight)

    @property
    def kept_share(self) -> float:
        """How much of a conversation the strong model's cache still has after cheap turns, since caches expire."""
        return self.share("kept", 1, 1)

    def rate(self, name: str, bucket: str | None, prior: float, prior_weight: float) -> Rate:
        """A bucket's rate, drawn towards the kind's, which is drawn towards the prior."""
        _, trials = self._faded(self.rates.get(name), by_chances=True)
        of_kind = self.share(name, prior, prior_weight)
        own = self.rates.get(f"{bucket}: {name}")
        own_hits, own_trials = self._faded(own, by_chances=True)
        mean = (own_hits + of_kind * _KIND_WEIGHT) / (own_trials + _KIND_WEIGHT)
        return Rate(mean, trials, own is not None and own.streak > 0)

    def mean(self, name: str, bucket: str | None = None) -> float | None:
        tally = self.means.get(f"{bucket}: {name}") or self.means.get(name)
        return tally.total / tally.count if tally else None

    def cache(self, stage: str) -> CacheShare | None:
        read, write = self.mean(f"{stage} cache_read"), self.mean(f"{stage} cache_write")
        return None if read is None or write is None else CacheShare(read, write)

    def disagreement(self, outcome: str) -> tuple[float, float]:
        """How many audited answers of this outcome differed from the strong model's, of how many."""
        return self._faded(self.means.get(f"audit {outcome}"), by_chances=False)

    def _added(self, tally: Tally | None, value: float, window: int, *, by_chances: bool) -> Tally:
        total, count = self._faded(tally, by_chances=by_chances)
        keep = min(1, (window - 1) / count) if count else 1
        return Tally(total * keep + value, count * keep + 1, self.chances, self.at)

    def _add_mean(self, name: str, value: float, window: int = _WINDOW) -> None:
        self.means[name] = self._added(self.means.get(name), value, window, by_chances=False)

    def _add_trial(self, name: str, bucket: str | None, worked: bool) -> None:
        for key in (f"{bucket}: {name}", name):
            before = self.rates.get(key) or Tally()
            tally = self.rates[key] = self._added(before, worked, _WINDOW, by_chances=True)
            tally.streak = 1 if worked else -1
            if before.streak * tally.streak > 0:
                tally.streak, tally.step_odds = before.streak + tally.streak, before.step_odds
            elif before.count:
                alike = before.total if worked else before.count - before.total
                tally.step_odds = (alike + 1) / (before.count + 2)
        if tally.step_odds ** abs(tally.streak) < _ODDS_OF_A_CHANGE:
            self._start_over(tally)

    def _start_over(self, surprising: Tally) -> None:
        """A streak that the past rate cannot explain: every rate is then mostly out of date."""
        for tally in self.rates.values():
            tally.total *= _KEPT_AFTER_A_CHANGE
            tally.count *= _KEPT_AFTER_A_CHANGE
        surprising.total, surprising.count = max(surprising.streak, 0), abs(surprising.streak)
        surprising.step_odds = 1

    def _add_sizes(self, attempt: Attempt, bucket: str | None) -> None:
        usage, cache = attempt.usage, CacheShare.of(attempt.usage)
        self._add_mean(f"{attempt.stage} cache_read", cache.read)
        self._add_mean(f"{attempt.stage} cache_write", cache.write)
        lengths: dict[str, dict[str, float]] = {
            "cheap": {"cheap output": usage.output_tokens, "cheap seconds": attempt.duration_s},
            "strong": {"strong visible": usage.visible_tokens, "strong reasoning": usage.reasoning_tokens},
            "hint": {"hint reasoning": usage.reasoning_tokens},
        }
        for name, tokens in lengths.get(attempt.stage, {}).items():
            self._add_mean(name, tokens)
            self._add_mean(f"{bucket}: {name}", tokens)

    def _add_asking(self, receipt: Receipt, first: Attempt) -> None:
        """A shadow goes on to ask the rest of the pool, which its attempts show and its cost does not."""
        cheap_usd = sum(a.cost_usd for a in receipt.attempts if a.stage in ("cheap", "sample") and not a.hint)
        strong_usd = sum(a.cost_usd for a in receipt.attempts if a.stage == "strong")
        self._add_mean("first usd", first.cost_usd)
        self._add_mean("asking usd", min(cheap_usd, receipt.cost_usd - strong_usd))

    def _add_turn(self, receipt: Receipt, turn: Turn) -> None:
        self._add_mean("turn", turn.number, _TURNS_WINDOW)
        if turn.waiting_share and (strong := receipt.attempt("strong")):
            kept = min(CacheShare.of(strong.usage).read / turn.waiting_share, 1)
            self.rates["kept"] = self._added(self.rates.get("kept"), kept, _WINDOW, by_chances=True)

    def advance(self, at: float) -> None:
        self.at = max(self.at, at)
        if self.conversations:
            self.conversations.advance(at)

    def observe(self, receipt: Receipt, at: float) -> None:
        counted_in = self
        if receipt.turn:
            counted_in = self.conversations = self.conversations or Evidence()
        counted_in._observe(receipt, at)

    def _observe(self, receipt: Receipt, at: float) -> None:
        """Outages, cancellations and requests that the strong model failed too teach no rate."""
        attempts, bucket = receipt.attempts, receipt.bucket
        if receipt.outcome not in _ANSWERED or any(a.error and not a.gate for a in attempts):
            return
        self.at = max(self.at, at)
        cheap, hint, strong = (receipt.attempt("cheap"), receipt.attempt("hint"), receipt.attempt("strong"))
        for attempt in (cheap, hint, strong):
            if attempt and not attempt.error:
                self._add_sizes(attempt, bucket)
        if cheap:
            self._add_asking(receipt, next(a for a in attempts if a.stage == "cheap"))
        if receipt.turn:
            self._add_turn(receipt, receipt.turn)
        # The caller's cap would have cut the strong model short too, had it been asked.
        cut_short = receipt.outcome == "degraded" and cheap is not None and cheap.gate == "truncated"
        if cut_short or (strong and strong.gate):
            return
        self.requests += bool(cheap or hint)
        self.chances += receipt.outcome != "small"
        if cheap:
            self._add_trial(
                "pass", bucket, any(a.stage == "cheap" and not (a.gate or a.error) for a in attempts)
            )
        if hint and hint.hint:
            # Hint-first successes include easy requests, so they are no evidence of rescue.
            name = rescue_name(hint.hint) if cheap else hint_first_name(hint.hint)
            self._add_trial(name, bucket, receipt.was_rescued)

    def observe_audit(self, outcome: str, agreed: bool, at: float) -> None:
        self.at = max(self.at, at)
        self._add_mean(f"audit {outcome}", not agreed, _AUDIT_WINDOW)
