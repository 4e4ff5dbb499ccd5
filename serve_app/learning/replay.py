"""What a policy would have done with recorded traffic."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from serve_app.cascade.policy import Policy
from serve_app.core.loss import Loss
from serve_app.core.receipt import usd
from serve_app.core.request import Request
from serve_app.learning import curves
from serve_app.learning.grading import compare, grade, loss_of
from serve_app.learning.lineage import Prompts
from serve_app.learning.playback import Playback, Played, recorded_hint, reply_of, request_of
from serve_app.providers.pairs import Pair, Recorded

_CURVE_POINTS = 50


def _served(pair: Pair, policy: Policy, played: Played) -> Recorded:
    if played.receipt.attempt("strong"):
        return pair.strong
    hint_attempt = played.receipt.attempt("hint")
    hint = recorded_hint(pair, policy, hint_attempt.hint) if hint_attempt else None
    return hint.answer() if hint else played.favoured


@dataclass
class _Losses:
    """The one measure, for the policy and for the cheap model alone."""

    served: Loss = field(default_factory=Loss)
    cheap: Loss = field(default_factory=Loss)
    ungraded: int = 0
    _prompts: Prompts = field(default_factory=Prompts)

    def add(self, request: Request, served: int | None, cheap: int | None) -> None:
        is_repeat = self._prompts.has_seen(request)
        self.served = self.served.plus(served, is_repeat=is_repeat)
        self.cheap = self.cheap.plus(cheap, is_repeat=is_repeat)
        self.ungraded += served is None or cheap is None

    def summary(self, max_loss: float) -> dict[str, Any]:
        loss = self.served
        limit = (
            "within"
            if loss.is_surely_within(max_loss)
            else "over"
            if loss.is_surely_over(max_loss)
            else "unknown"
        )
        needed = loss.more_needed(max_loss, loss)
        return {
            "loss": loss.summary(),
            "max_loss": max_loss,
            "limit": limit,
            "rows_needed": max(math.ceil(needed), 1) if limit == "unknown" and needed < math.inf else None,
            "ungraded": self.ungraded,
        }


@dataclass
class _Tally:
    losses: _Losses = field(default_factory=_Losses)
    rows: int = 0
    labelled: int = 0
    judged: int = 0
    without_text: int = 0
    without_strong_text: int = 0
    hints_not_recorded: int = 0
    wrong_passed: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    cost_usd: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    right: Counter[str] = field(default_factory=Counter)
    gates: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    escalations: list[curves.Escalation] = field(default_factory=list)
    unescalated_usd: float = 0

    def add(self, playback: Playback, pair: Pair, played: Played, request: Request) -> None:
        policy, receipt, input_tokens = playback.policy, played.receipt, request.input_tokens
        first = next((a for a in receipt.attempts if a.stage == "cheap"), None)
        strong = receipt.attempt("strong")
        cheap_usd = reply_of(policy.cheap, played.first, input_tokens).cost_usd
        strong_usd = (strong or reply_of(policy.strong, pair.strong, input_tokens)).cost_usd
        served, compared_on = _served(pair, policy, played), policy.settings.audit.field
        grades, cheap = grade(pair, compared_on, played.first), compare(pair, compared_on, played.first)
        served_loss: int | None
        if served is pair.strong:
            served_loss, served_right = 0, grades and grades.strong
        elif served is played.first:
            served_loss, served_right = cheap.loss, grades and grades.cheap
        else:
            own = grade(pair, compared_on, served)
            served_loss, served_right = loss_of(pair, compared_on, served), own and own.cheap
        self.losses.add(request, served_loss, cheap.loss)
        needs_strong = grades is not None and grades.strong and not grades.cheap
        self.rows += 1
        self.without_text += not pair.cheap.has_answer
        self.without_strong_text += not pair.strong.has_answer
        self.hints_not_recorded += any(a.stage == "hint" and a.error for a in receipt.attempts)
        self.outcomes[receipt.outcome] += 1
        costs = (receipt.cost_usd, cheap_usd, strong_usd, strong_usd if needs_strong else cheap_usd)
        for name, amount in zip(("policy", "cheap", "strong", "oracle"), costs, strict=True):
            self.cost_usd[name] += amount
        if first and first.gate:
            self.gates[first.gate]["refused"] += 1
        if grades is None or served_right is None:
            return

        self.labelled += grades.labelled
        self.judged += cheap.basis == "verdict"
        self.right["policy"] += bool(served_right)
        self.right["cheap"] += grades.cheap
        self.right["strong"] += grades.strong
        self.right["oracle"] += grades.cheap or grades.strong
        if first and first.gate:
            self.gates[first.gate]["false_alarms" if grades.cheap else "caught"] += 1
        self.wrong_passed += receipt.outcome == "small" and not served_right
        # A policy that routes on the prompt pays for one answer; a cascade pays for all it asks for.
        routes = policy.settings.bucketer.strong_above is not None or not pair.cheap.has_answer
        self.unescalated_usd += played.asking_usd
        extra_usd = strong_usd - cheap_usd if routes else strong_usd
        favoured = grades if played.favoured is played.first else grade(pair, compared_on, played.favoured)
        is_right = bool(favoured and favoured.cheap)
        self.right["unescalated"] += is_right
        self.escalations.append(curves.Escalation(played.risk, grades.strong - is_right, extra_usd))

    def summary(self, max_loss: float) -> dict[str, Any]:
        graded = len(self.escalations)
        compared: dict[str, dict[str, Any]] = {
            name: {"accuracy": self.right[name] / graded if graded else None, "cost_usd": usd(amount)}
            for name, amount in self.cost_usd.items()
        }
        compared["cheap"]["loss"] = self.losses.cheap.summary()
        unlabelled = "verdicts" if self.judged else "agreement"
        basis = "labels" if self.labelled == graded else "mixed" if self.labelled else unlabelled
        summary = {
            "requests": self.rows,
            "graded": graded,
            "graded_by": basis if graded else None,
            **compared.pop("policy"),
            **self.losses.summary(max_loss),
            "strong_share": self.outcomes["large"] / self.rows,
            "outcomes": dict(self.outcomes),
            **compared,
            "gates": {
                name: {what: counts[what] for what in ("refused", "caught", "false_alarms")}
                for name, counts in self.gates.items()
            },
            "wrong_passed": self.wrong_passed,
            "hints_not_recorded": self.hints_not_recorded,
            "without_text": self.without_text,
            "without_strong_text": self.without_strong_text,
        }
        return summary | self._curve(graded)

    def _curve(self, graded: int) -> dict[str, Any]:
        points = curves.curve(self.escalations)

        def shown(point: curves.Point) -> dict[str, float]:
            return {
                "strong_share": point.share,
                "accuracy": self.right["unescalated"] / graded + point.gain,
                "cost_usd": usd((self.unescalated_usd / graded + point.extra_usd) * self.rows),
            }

        thinned = [*points[: -1 : max(1, len(points) // _CURVE_POINTS)], points[-1]]
        found: dict[str, Any] = dict.fromkeys(curves.Measures._fields)
        if measures := curves.measures(points):
            found = measures._asdict()
            found |= {
                f"cpt{p}_cost_usd": shown(curves.reaching(points, p / 100))["cost_usd"] for p in (50, 80)
            }
        return found | {"curve": list(map(shown, thinned)) if graded else []}


async def replay(
    playback: Playback,
    path: Path,
    pairs: Iterable[tuple[int, Pair]],
    on_row: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    await playback.gates.start()
    tally = _Tally()
    for line, pair in pairs:
        request = await request_of(pair, path, line)
        played = await playback.play(pair, request)
        tally.add(playback, pair, played, request)
        if on_row:
            decided = {name: getattr(played.receipt, name) for name in ("outcome", "served_by", "cost_usd")}
            on_row({"id": pair.id, **decided, "risk": played.risk})
    return tally.summary(playback.policy.settings.max_loss)
