"""Made-up ledger records with the variety of real traffic, for timing reports and for pictures.

The answers and verdicts are drawn by chance, and the real loop of `mode: auto` decides on them.
"""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from random import Random

import msgspec
from msgspec.structs import replace

from bench.company import JOBS, PRICES, Job
from serve_app.cascade.policy import Policy, policy_of
from serve_app.config.settings import Settings
from serve_app.core.call import Stage
from serve_app.core.origin import Origin
from serve_app.core.receipt import SWITCHED_OFF, Attempt, Outcome, Receipt
from serve_app.core.rule import Opinion
from serve_app.core.standing import Example, Fit
from serve_app.core.usage import Usage
from serve_app.learning.loop import Loop, first_standing
from serve_app.ledger import tables
from serve_app.ledger.records import Record, RequestRecord, SideRun
from serve_app.ledger.standings import Place, StandingRow
from serve_app.ledger.store import Store
from serve_app.ledger.totals import DAY_S
from serve_app.providers.pairs import Pair, Recorded

Callers = Callable[[Job], tuple[str, Origin]]
"""Gives a request its key and its origin."""

_QUESTION = (
    "I was charged twice for order 88213. Can I get the second charge back, and how long will it take?"
)
_WORSE = (
    "Sorry about that! Refunds are possible in some cases. Please see our help centre for more information."
)
_BETTER = (
    "Yes. The second charge on order 88213 is a duplicate, and I have asked for it to be refunded.\n\n"
    "It goes back to the same card, and most banks show it within 5 to 10 working days. You need do nothing."
)


def callers(random: Random, users: int, keys: int | None = None) -> Callers:
    """With a number of `keys`, requests are spread evenly over them, which is the worst case for sums by the day.

    A hundred sessions are under way at a time, each with one user and about ten requests.
    """

    def new_session() -> Origin:
        return Origin(f"user-{random.randrange(users)}@example.com", f"{random.getrandbits(128):032x}")

    sessions = [new_session() for _ in range(100)]

    def caller(job: Job) -> tuple[str, Origin]:
        place = random.randrange(len(sessions))
        if random.random() < 0.1:
            sessions[place] = new_session()
        tags = {"team": job.key, "feature": f"feature-{int(200 * random.random() ** 3)}"}
        return f"key-{random.randrange(keys)}" if keys else job.key, replace(sessions[place], tags=tags)

    return caller


def _price_usd(model: str, usage: Usage) -> float:
    read, written = PRICES[model]
    return (read * usage.input_tokens + written * usage.output_tokens) / 1e6


class Traffic:
    """For settings that have `company_args`. Change `jobs`, `down` or `switched_off` to make trouble."""

    def __init__(self, settings: Settings, random: Random, caller: Callers) -> None:
        self.jobs = dict(JOBS)
        self.down: set[str] = set()
        self.switched_off: set[str] = set()
        self._random = random
        self._caller = caller
        self._policies = {kind: policy_of(settings, kind) for kind in JOBS}
        self._loops = {
            kind: Loop(first_standing(policy.settings), policy.settings)
            for kind, policy in self._policies.items()
            if policy.is_watched
        }

    def records(self, count: int, start: float, end: float) -> Iterator[Record]:
        """Traffic swells and ebbs daily. Its peak is at `end`, so that the hour of a run changes no draw."""
        random, kinds = self._random, list(self.jobs)
        moments: list[float] = []
        while len(moments) < count:
            at = random.uniform(start, end)
            if random.random() < 0.65 + 0.35 * math.cos(2 * math.pi * (end - at) / DAY_S):
                moments.append(at)
        weights = list(accumulate(job.weight for job in self.jobs.values()))
        for at in sorted(moments):
            yield from self._request(random.choices(kinds, cum_weights=weights)[0], at)

    def fill(self, store: Store, count: int, start: float, end: float) -> None:
        records = self.records(count, start, end)
        while batch := list(islice(records, max(count // 200, 100))):
            store.add(batch)
            with store.writing() as connection:
                connection.execute(tables.examples.delete())  # The loops here have counted them.
                for kind, loop in self._loops.items():
                    policy = self._policies[kind]
                    row = StandingRow(connection, Place(kind, policy.terms), batch[-1].at)
                    row.create(first_standing(policy.settings))
                    row.write(loop.standing)
                    while loop.changes:
                        row.record_change(*loop.changes.pop(0))

    def _attempt(self, stage: Stage, model: str, usage: Usage) -> Attempt:
        if model in self.down:
            return Attempt(stage, model, 0, Usage(), 0.03, error="http_503", unavailable=True)
        token_s = PRICES[model][1] ** 0.4 / 400
        duration_s = self._random.lognormvariate(0, 0.4) * (80 + usage.output_tokens) * token_s
        return Attempt(stage, model, _price_usd(model, usage), usage, duration_s)

    def _cascade(self, job: Job, cheap: Attempt, strong: Attempt) -> tuple[Outcome, tuple[Attempt, ...]]:
        if not cheap.error and self._random.random() >= job.refused:
            return "small", (cheap,)
        tried = [cheap if cheap.error else replace(cheap, gate=job.refusal[0], reason=job.refusal[1])]
        if job.output_tokens >= 2000 and not (cheap.error or strong.error):
            opening = replace(cheap.usage, output_tokens=cheap.usage.output_tokens // 5)
            tried += [self._attempt("hint", strong.model, opening), replace(cheap, stage="retry")]
            if self._random.random() < 0.7:
                return "shepherded", tuple(tried)
        return "large" if not strong.error else "failed" if cheap.error else "degraded", (*tried, strong)

    def _request(self, kind: str, at: float) -> Iterator[Record]:
        random, job, policy, loop = self._random, self.jobs[kind], self._policies[kind], self._loops.get(kind)
        usage = Usage(random.randint(200, 3000), int(job.output_tokens * random.uniform(0.3, 1.7)))
        cheap, strong = (
            self._attempt("cheap", policy.cheap.name, usage),
            self._attempt("strong", policy.strong.name, usage),
        )
        ids = (f"req_{int(at * 1000):012x}{random.getrandbits(80):020x}", f"{random.getrandbits(128):032x}")

        def receipt(outcome: Outcome, attempts: tuple[Attempt, ...], plan: str) -> Receipt:
            served_by = {"large": strong.model, "failed": None}.get(outcome, cheap.model)
            cost_usd = sum(attempt.cost_usd for attempt in attempts)
            baseline_usd = _price_usd(strong.model, usage) if served_by else 0
            return Receipt(
                *ids, kind, "medium", outcome, attempts, cost_usd, baseline_usd, False, served_by, plan
            )

        served = tried = receipt(*self._cascade(job, cheap, strong), "cheap first costs least")
        is_live = loop.standing.state == "live" if loop else policy.settings.mode == "cascade"
        if kind in self.switched_off or not is_live:
            why = f"{loop.standing.state}: {loop.standing.reason}" if loop else "forced by mode: strong"
            served = receipt(
                "failed" if strong.error else "large",
                (strong,),
                SWITCHED_OFF if kind in self.switched_off else why,
            )
        elif policy.settings.cache and random.random() < 0.25:
            served = receipt("cached", (), "from the response cache")
        key, origin = self._caller(job)
        duration_s, status = (
            sum(a.duration_s for a in served.attempts),
            503 if served.outcome == "failed" else 200,
        )
        record = RequestRecord(at, key, policy.fingerprint, served, status, duration_s, origin=origin)
        yield record
        is_comparable = not (self.down or kind in self.switched_off or served.outcome == "cached")
        if loop and is_comparable and random.random() < loop.standing.share:
            yield self._side_run(policy, record, tried, strong)

    def _side_run(self, policy: Policy, of: RequestRecord, tried: Receipt, strong: Attempt) -> SideRun:
        random, loop, is_shadow = self._random, self._loops[policy.kind], of.receipt is not tried
        is_cheap, cheap_usd = (
            tried.outcome != "large",
            sum(a.cost_usd for a in tried.attempts if a is not strong),
        )
        loss = int(is_cheap and random.random() < self.jobs[policy.kind].worse)
        reading = Usage(strong.usage.input_tokens + 2 * strong.usage.output_tokens, 8)
        verdicts = (self._attempt("judge", strong.model, reading),) * (
            2 if loss else is_cheap and random.random() < 0.2
        )
        example = Example(
            terms=policy.terms,
            lineage=(random.getrandbits(56),),
            opinions={policy.cheap.name: Opinion({} if is_cheap else None, cost_usd=cheap_usd, loss=loss)},
            cheap_usd=cheap_usd,
            strong_usd=strong.cost_usd,
            judge_usd=sum(verdict.cost_usd for verdict in verdicts),
            loss=loss,
            was_served=is_cheap,
            is_shadow=is_shadow,
        )
        loop.observe(example)
        if loop.examples_to_fit():
            loop.adopt(Fit([], 0))
        found = tried if is_shadow else replace(tried, attempts=(strong,) * is_cheap)
        spent_usd = example.judge_usd + (cheap_usd if is_shadow else strong.cost_usd * is_cheap)
        pair = Pair(
            id=tried.request_id,
            messages=[{"role": "user", "content": _QUESTION}],
            cheap=Recorded(policy.cheap.settings.model, _WORSE if loss else _BETTER, loss=loss),
            strong=Recorded(policy.strong.settings.model, _BETTER),
        )
        return SideRun(
            of.at,
            of.key_name,
            of.fingerprint,
            found,
            "shadow" if is_shadow else "audit",
            spent_usd,
            agreed=not verdicts if is_cheap else None,
            pair=msgspec.json.encode(pair).decode() if policy.settings.store_content else None,
            verdicts=verdicts,
            example=example,
            origin=of.origin,
        )
