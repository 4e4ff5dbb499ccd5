"""One request: its path through the cascade, and what was made of its answer afterwards."""

import msgspec

from serve_app.core.receipt import Attempt, Receipt
from serve_app.dashboard.conversation import compared
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.reports.queries import find_request
from serve_app.reports.search import stored_pair


def _others_like(receipt: Receipt) -> dict[str, str | None]:
    """A search for the same outcome in the same kind, by the same first mishap."""
    mishap = next((attempt for attempt in receipt.attempts if attempt.gate or attempt.error), None)
    cause = {} if mishap is None else {"gate": mishap.gate} if mishap.gate else {"error": mishap.error}
    return {"kind": receipt.kind, "outcome": receipt.outcome, **cause}


def page(visit: Visit, request_id: str) -> Page:
    store = visit.site.store
    if (row := find_request(store, request_id)) is None:
        return Page("no_request", "No such request", {"request_id": request_id}, 404)
    receipt, side_run, afterwards, pair = msgspec.convert(row["receipt"], Receipt), row["side_run"], [], None
    if side_run:
        calls = msgspec.convert([*side_run["receipt"]["attempts"], *side_run["verdicts"]], list[Attempt])
        # What the request itself has paid for is shown once.
        afterwards = [call for call in calls if side_run["purpose"] == "audit" or call.stage != "strong"]
        with store.reading() as connection:
            pair = stored_pair(connection, request_id)
    values = {
        "row": row,
        "receipt": receipt,
        "side_run": side_run,
        "afterwards": afterwards,
        "has_content": pair is not None,
        "content": compared(pair, side_run["outcome"]) if pair and visit.viewer.key_name else None,
        "others": _others_like(receipt),
    }
    return Page("request", request_id, values)
