"""Made-up ledger records with the variety of real traffic, for timing reports and for pictures."""

import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from random import Random

from msgspec.structs import replace

from serve_app.core.call import Stage
from serve_app.core.origin import Origin
from serve_app.core.receipt import Attempt, Outcome, Receipt
from serve_app.core.usage import Usage
from serve_app.ledger.records import Record, RequestRecord, SideRun

# Each kind's key, the gate that refuses, how often it does, and whether hints are bought.
KINDS = {
    "extraction": ("backend", "schema", "breaks `required`", 0.12, False),
    "proofs": ("research", "arithmetic", "an equation does not hold", 0.35, True),
    "summary": ("backend", "truncated", "cut off by a token limit", 0.08, False),
    "title": ("support", "empty_or_hedged", "opens with a hedge", 0.04, False),
}
SHADOWED = "summary"


def _attempt(stage: Stage, usage: Usage, random: Random) -> Attempt:
    model, times = ("terra", 10) if stage in ("hint", "strong") else ("luna", 1)
    cost_usd = times * (0.2 * usage.input_tokens + 1.2 * usage.output_tokens) / 1e6
    return Attempt(
        stage, model, cost_usd, usage, random.lognormvariate(0, 0.4) * usage.output_tokens * times**0.4 / 400
    )


def made_up_records(count: int, days: float, random: Random) -> Iterator[Record]:
    start = time.time() - days * 86400
    for number in range(count):
        kind = random.choice(list(KINDS))
        key, gate, reason, refusal_rate, hinted = KINDS[kind]
        usage = Usage(random.randint(200, 3000), random.randint(100, 2500 if hinted else 700))
        cheap, strong = _attempt("cheap", usage, random), _attempt("strong", usage, random)
        outcome: Outcome = "small"
        attempts = [cheap]
        if random.random() < refusal_rate:
            attempts = [replace(cheap, gate=gate, reason=reason)]
            if hinted:
                attempts += [
                    _attempt("hint", Usage(usage.input_tokens, usage.output_tokens // 5), random),
                    _attempt("retry", usage, random),
                ]
            outcome = "shepherded" if hinted and random.random() < 0.7 else "large"
            attempts += [strong] * (outcome == "large")
        at, cost_usd = (start + days * 86400 * (number / count) ** 0.8, sum(a.cost_usd for a in attempts))
        ids = (f"req_{int(at * 1000):012x}{random.getrandbits(80):020x}", f"{random.getrandbits(128):032x}")
        receipt = Receipt(
            *ids,
            kind,
            "medium",
            outcome,
            tuple(attempts),
            cost_usd,
            strong.cost_usd,
            False,
            attempts[-1].model,
            "cheap first costs least",
        )
        if kind == SHADOWED:
            yield SideRun(at, key, "", receipt, "shadow", cheap.cost_usd, random.random() < 0.97)
            receipt = replace(
                receipt, outcome="large", attempts=(strong,), cost_usd=strong.cost_usd, served_by="terra"
            )
        yield RequestRecord(
            at, key, "", receipt, 200, sum(attempt.duration_s for attempt in receipt.attempts)
        )


def with_callers(records: Iterable[Record], keys: int, users: int, random: Random) -> Iterator[Record]:
    """Spread evenly over keys and users, which is the worst case for sums by the day.

    A hundred sessions are under way at a time, each with one user and about ten requests.
    """

    def new_session() -> Origin:
        return Origin(f"user-{random.randrange(users)}@example.com", f"{random.getrandbits(128):032x}")

    sessions = [new_session() for _ in range(100)]
    for _, of_request in groupby(records, lambda record: record.receipt.request_id):
        place = random.randrange(len(sessions))
        if random.random() < 0.1:
            sessions[place] = new_session()
        tags = {"team": f"team-{random.randrange(20)}", "feature": f"feature-{random.randrange(200)}"}
        key_name, origin = f"key-{random.randrange(keys)}", replace(sessions[place], tags=tags)
        yield from (replace(record, key_name=key_name, origin=origin) for record in of_request)
