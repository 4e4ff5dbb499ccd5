"""Ledger records made to order."""

from serve_app.core.receipt import Attempt, Receipt
from serve_app.core.standing import Example
from serve_app.core.usage import Usage
from serve_app.ledger.records import RequestRecord, SideRun
from serve_app.ledger.totals import DAY_S
from serve_app.reports.periods import Period
from serve_app.reports.sums import measures_by_kind, sums_by_kind

CHEAP = Attempt("cheap", "cheap", 0.001, Usage(100, 20), 0.1)
REFUSED = Attempt("cheap", "cheap", 0.001, Usage(100, 20), 0.1, gate="schema", reason="breaks `type`: at #/a")
STRONG = Attempt("strong", "strong", 0.01, Usage(100, 20), 0.5)


def receipt(number, attempts, kind):
    outcome, cost = (
        "large" if STRONG in attempts else "small",
        sum(attempt.cost_usd for attempt in attempts),
    )
    return Receipt(f"req_{number}", "t", kind, "simple", outcome, attempts, cost, 0.01, False, "cheap", "")


def served(number, *attempts, kind="default", at=1e9, duration_s=0.1, fingerprint="f"):
    return RequestRecord(
        at, "backend", fingerprint, receipt(number, attempts or (CHEAP,), kind), 200, duration_s
    )


def shadowed(number, *attempts, kind, under=("f", "t"), loss=0):
    fingerprint, terms = under
    example = Example(
        terms=terms, lineage=(number,), cheap_usd=0.001, strong_usd=0.01, loss=loss, was_served=True
    )
    of = receipt(f"{kind}{number}", attempts, kind)
    return SideRun(1e9, "backend", fingerprint, of, "shadow", 0.001, not loss, example=example)


def sums_of(store, kind="default"):
    with store.reading() as connection:
        return sums_by_kind(connection, Period(DAY_S, None), measures_by_kind(connection))[kind]
