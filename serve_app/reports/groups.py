"""Spend by key, user, session or tag."""

import csv
import re
from collections.abc import Mapping
from typing import Any, TextIO

import sqlalchemy as sql

from serve_app.core.receipt import usd
from serve_app.ledger import tables

NO_VALUE = ""
"""The group of requests that have none. No request's own value is empty."""
Groups = dict[str, dict[str, Any]]

_FLOAT_NOISE = 1e-9
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|t?ember|ober|ust|[ety])?+"
_FORMULA = r"\W"  # Also after a space, and in other scripts' signs.
_NUMBER_OR_DATE = rf"(?=.*\d)([\W\d]|{_MONTH}|[et]|[ap]m)++$"
_NOT_TEXT_IN_A_SPREADSHEET = re.compile(f"{_FORMULA}|{_NUMBER_OR_DATE}|(true|false)$", re.IGNORECASE)


def _group(requests: int, cost_usd: float, baseline_usd: float) -> dict[str, Any]:
    return {"requests": requests, "cost_usd": usd(cost_usd), "baseline_usd": usd(baseline_usd)}


def groups_by(connection: sql.Connection, dimension: str, since: float, whole: Mapping[str, Any]) -> Groups:
    """The dearest first. `whole` has the same figures for all requests, read in the same transaction."""
    c = tables.group_totals.c
    cost = sql.func.sum(c.cost_usd)
    query = sql.select(
        c.value, sql.cast(sql.func.sum(c.requests), sql.BigInteger), cost, sql.func.sum(c.baseline_usd)
    )
    query = query.where(c.dimension == dimension, c.start >= since).group_by(c.value)
    rows = connection.execute(query.order_by(cost.desc())).all()
    groups = {value: _group(*sums) for value, *sums in rows}
    # What is left over, so that it also takes in whatever a release without groups has recorded.
    requests, cost_usd, baseline_usd = (
        whole[name] - sum(group[name] for group in groups.values())
        for name in ("requests", "cost_usd", "baseline_usd")
    )
    if requests or cost_usd > _FLOAT_NOISE * max(whole["cost_usd"], 1):
        groups[NO_VALUE] = _group(requests, max(cost_usd, 0.0), max(baseline_usd, 0.0))
    return groups


def write_csv(groups: Groups, dimension: str, file: TextIO) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow([dimension, "requests", "cost_usd", "baseline_usd"])
    for value, group in groups.items():
        text = f"'{value}" if _NOT_TEXT_IN_A_SPREADSHEET.match(value) else value
        writer.writerow([text, group["requests"], f"{group['cost_usd']:.9f}", f"{group['baseline_usd']:.9f}"])
