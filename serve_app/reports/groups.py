"""Spend by key, user, session or tag."""

import csv
import re
from collections.abc import Mapping
from operator import itemgetter
from typing import Any, TextIO

import sqlalchemy as sql

from serve_app.core.receipt import usd
from serve_app.ledger import tables

NO_VALUE = ""
"""The group of requests that have none. No request's own value is empty."""
Groups = dict[str, dict[str, Any]]

_FIGURES = ("requests", "cost_usd", "baseline_usd")
_FLOAT_NOISE = 1e-9
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|t?ember|ober|ust|[ety])?+"
_FORMULA = r"\W"  # Also after a space, and in other scripts' signs.
_NUMBER_OR_DATE = rf"(?=.*\d)([\W\d]|{_MONTH}|[et]|[ap]m)++$"
_NOT_TEXT_IN_A_SPREADSHEET = re.compile(f"{_FORMULA}|{_NUMBER_OR_DATE}|(true|false)$", re.IGNORECASE)


def _sum_usd(column: sql.Column[float]) -> sql.ColumnElement[float]:
    """Rounded as `usd` does it, but several times faster over many groups."""
    return sql.func.round(sql.func.sum(column) * 1e12, type_=sql.Double) / 1e12


def groups_by(connection: sql.Connection, dimension: str, since: float, whole: Mapping[str, Any]) -> Groups:
    """The dearest first. `whole` has the same figures for all requests, read in the same transaction."""
    c = tables.group_totals.c
    count, cost = sql.cast(sql.func.sum(c.requests), sql.BigInteger), _sum_usd(c.cost_usd).label("cost")
    query = sql.select(c.value, count, cost, _sum_usd(c.baseline_usd)).group_by(c.value).order_by(cost.desc())
    groups = {
        value: {"requests": requests, "cost_usd": cost_usd, "baseline_usd": baseline_usd}
        for value, requests, cost_usd, baseline_usd in connection.execute(
            query.where(c.dimension == dimension, c.start >= since)
        ).all()
    }
    # What is left over, so that it also takes in whatever a release without groups has recorded.
    rest = {name: usd(max(whole[name] - sum(map(itemgetter(name), groups.values())), 0)) for name in _FIGURES}
    if rest["requests"] or rest["cost_usd"] > _FLOAT_NOISE * max(whole["cost_usd"], 1):
        groups[NO_VALUE] = rest
    return groups


def write_csv(groups: Groups, dimension: str, file: TextIO) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow([dimension, *_FIGURES])
    for value, group in groups.items():
        text = f"'{value}" if _NOT_TEXT_IN_A_SPREADSHEET.match(value) else value
        writer.writerow([text, group["requests"], f"{group['cost_usd']:.9f}", f"{group['baseline_usd']:.9f}"])
