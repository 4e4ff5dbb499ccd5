"""Compares dates and times of day, however they are written."""

import re
from datetime import datetime, timedelta

_MAX_CHARS = 40
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LOOKS_LIKE_ONE = re.compile(
    rf"\d:\d\d|\d ?[ap]\.?m|\d([-/.])\d\d?\1\d{{4}}|\d{{4}}[-/]\d\d?[-/]\d|\b{_MONTH}", re.I
)
# The parser passes over weekdays and zones, which would hide a difference in them.
_HOLDS_NOTHING_ELSE = re.compile(
    rf"(?!.*:.*-)(?:[-\d ,./]|:(?=\d\d)|{_MONTH}+|[ap]\.?m|st|nd|rd|th|of|at|T(?=\d))++", re.I | re.ASCII
)
_HALF_OF_DAY = re.compile(r"[ap]\.?m|\d{4}-", re.I)
# A part that the text leaves out shows as a difference between these. Both are leap years.
_DEFAULTS = (datetime.fromisoformat("1904-01-01"), datetime.fromisoformat("1908-03-03T01:00"))

Reading = tuple[int | None, ...]


def _parts(early: datetime, late: datetime) -> Reading:
    pairs = zip(early.timetuple()[:6], late.timetuple()[:6], strict=True)
    return (*(part if part == again else None for part, again in pairs), early.microsecond)


def _readings(text: str) -> set[Reading]:
    """Every moment that the text may mean: 3/4/2025 is two days, and 3:30 two times."""
    from dateutil.parser import parse

    readings = set()
    for day_first in (False,) if text[:4].isdigit() else (False, True):
        try:
            early, late = (parse(text, default=d, dayfirst=day_first, ignoretz=True) for d in _DEFAULTS)
        except (ValueError, ArithmeticError):
            return set()
        readings.add(_parts(early, late))
        if early.hour == late.hour < 12 and not _HALF_OF_DAY.search(text):
            readings.add(_parts(early + timedelta(hours=12), late + timedelta(hours=12)))
    return readings


def is_moment(text: str) -> bool:
    return len(text) <= _MAX_CHARS and bool(
        _LOOKS_LIKE_ONE.search(text) and _HOLDS_NOTHING_ELSE.fullmatch(text)
    )


def _conflict(one: Reading, other: Reading) -> bool:
    return any(None not in parts and parts[0] != parts[1] for parts in zip(one, other, strict=True))


def same_moments(one: str, other: str) -> bool | None:
    first, second = _readings(one), _readings(other)
    if not first or not second:
        return None
    if first == second and len(first) == 1:
        return True
    return False if all(_conflict(mine, theirs) for mine in first for theirs in second) else None
