"""A number with its sign, scale and unit: `-$1.2 million`, `5 kg`, `12 apples`."""

import re
from decimal import Decimal
from typing import NamedTuple

from gates.comparing.maths import rounds_to
from gates.reading import numerals

_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_SPELLINGS = (
    "$ dollar usd, € euro eur, £ gbp, ¥ yen jpy, ₹ rupee inr, ¢ cent, % percent, ° degree, °C, °F, "
    "mg milligram, g gram, kg kilogram, lb lbs pound, oz ounce, ton, "
    "mm millimeter millimetre, cm centimeter centimetre, m meter metre, km kilometer kilometre, "
    "inch inches, ft foot feet, yd yard, mi mile, ml mL milliliter millilitre, L l liter litre, gal gallon, "
    "ms millisecond, s sec second, min minute, h hr hour, day, week, month, year, mph, km/h, m/s, "
    "kB KB, MB, GB, TB, kb, Mb, Gb"
)
_UNITS = {spelling: unit.split()[0] for unit in _SPELLINGS.split(",") for spelling in unit.split()}
_KNOWN = frozenset(_UNITS.values())

QUALIFIERS = re.compile(
    r"\b(?:not|or|below|plus|minus|negative|squared|cubed|factorial|pi|sqrt|root|remainder|bce?|[ap]m|"
    r"half|halves|(?:third|quarter|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)th)s?|"
    r"(?:dozen|hundred|thousand|lakh|crore)s?|\w+(?:illion|illiard)\w*|millones|mio|mrd|mil|grand|mn|bn|k)\b",
    re.IGNORECASE,
)
"""Words after which a number does not mean itself."""
AMOUNT = (
    r"(?P<sign>[-+]?)(?P<currency>[$€£¥₹]?)(?P<inner_sign>-?)"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3})++|[1-9]\d*+|0)(?:\.\d++)?+|\.\d++)(?P<power>[eE][-+]?\d{1,2})?"
    rf"(?: (?P<scale>(?i:{'|'.join(_SCALES)}))\b)?"
)
_QUANTITY = re.compile(rf"{AMOUNT}(?P<gap> ?)(?P<unit>[%°$€£¢]|°?[A-Za-z/]+(?: [a-z]+){{0,2}})?", re.ASCII)
# A comma is a decimal mark only beside a unit or points, since `2,5` may be two numbers.
_DECIMAL_COMMA = re.compile(r"\d{1,3}(?:\.\d{3})+,\d+|\d+,\d\d?(?= ?[^\d\s,.])|(?<=€)\d+,\d\d?\b")
_MAX_CHARS = 200


class Quantity(NamedTuple):
    value: Decimal
    unit: str = ""


def known_unit(word: str) -> str | None:
    """The unit's usual sign. Short ones keep their case, since Mb is not MB."""
    return _UNITS.get(word) or (_UNITS.get(word.lower().removesuffix("s")) if len(word) > 2 else None)


def value_of(amount: re.Match[str]) -> Decimal:
    """The value of a match of `AMOUNT`."""
    sign = "-" if "-" in (amount["sign"], amount["inner_sign"]) else ""
    value = Decimal(sign + amount["digits"].replace(",", "") + (amount["power"] or ""))
    return value * _SCALES[amount["scale"].lower()] if amount["scale"] else value


def _with_point(digits: re.Match[str]) -> str:
    return str(next(iter(numerals.readings(digits[0])), digits[0]))


def quantity(text: str) -> Quantity | None:
    """The quantity that the whole text is, if it is one."""
    if len(text) > _MAX_CHARS or not (found := _QUANTITY.fullmatch(_DECIMAL_COMMA.sub(_with_point, text))):
        return None
    words = found["unit"] or ""
    unit = known_unit(words)
    # In `2x` and `5m` the letter may be a variable, and `3rd` or `12ab` is no amount of anything.
    is_attached = words.isalpha() and not found["gap"] and (len(words) == 1 or not unit)
    if is_attached or (words and not unit and (len(words) < 3 or QUALIFIERS.search(words))):
        return None
    if found["currency"] and words and not unit and not words.startswith(("per ", "a ", "each", "/")):
        return None  # Money has its unit, so the words say something else: "$5 loss".
    units = dict.fromkeys(filter(None, (found["currency"], unit or words)))
    return Quantity(value_of(found), " ".join(units))


def same_quantities(one: Quantity, other: Quantity) -> bool | None:
    """A unit that only one names is taken as understood. Units are never converted."""
    units = {one.unit, other.unit} - {""}
    if one.value == other.value:
        return True if len(units) < 2 else False if units <= _KNOWN else None
    low, high = sorted((one.value, other.value), key=abs)
    may_be_converted = len(units) == 2 or (
        one.unit != other.unit and units <= {"%", "¢"} and low * 100 == high
    )
    return None if may_be_converted or rounds_to(low, high) or rounds_to(high, low) else False
