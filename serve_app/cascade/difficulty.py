"""Guessing from the prompt alone how much a request needs the strong model. The guess is weak."""

import math
import string
from functools import cache
from pathlib import Path
from typing import Literal
from zlib import crc32

from msgspec import Struct

from serve_app.config.weights import SLOTS, BucketerWeights

Bucket = Literal["simple", "medium", "complex"]
BUCKETS: tuple[Bucket, ...] = ("simple", "medium", "complex")

SHIPPED_WEIGHTS = Path(__file__).with_name("bucketer.json")
_EXCERPT_CHARS = 1200
_PLAIN = bytes.maketrans(
    (string.digits + string.punctuation).encode(), b"0" * len(string.digits) + b" " * len(string.punctuation)
)
_SYMBOLS = tuple(symbol.encode() for symbol in "$%=^*/+({\\?")


class Difficulty(Struct, frozen=True):
    bucket: Bucket = "medium"
    score: float | None = None
    """None if the Bucketer could not be asked."""


def excerpt(question: str) -> str:
    """The two ends of a long question, which is all that is scored."""
    half = _EXCERPT_CHARS // 2
    return question if len(question) <= _EXCERPT_CHARS else f"{question[:half]} {question[-half:]}"


def slots_of(text: str) -> set[int]:
    """Words, symbols and sizes, hashed so that weights hold none of the prompts they came from."""
    raw = text.lower().encode(errors="replace")
    words = raw.translate(_PLAIN).split()
    words += [symbol for symbol in _SYMBOLS if symbol in raw]
    numbers = words.count(b"0") + words.count(b"00") + words.count(b"000")
    for name, size in ((b"#words", len(words)), (b"#numbers", numbers)):
        words += [b"%b>%d" % (name, step) for step in range(int(2 * math.log2(size + 1)))]
    return {hashed % SLOTS for hashed in map(crc32, words)}


def score(weights: BucketerWeights, text: str) -> Difficulty:
    slots = slots_of(text)
    total = sum(map(weights.thousandths.__getitem__, slots)) / 1000
    found = 0.5 + math.tanh((weights.bias + total / math.sqrt(len(slots) or 1)) / 2) / 2
    return Difficulty(BUCKETS[(found >= weights.cuts[0]) + (found >= weights.cuts[1])], found)


@cache
def shipped_weights() -> BucketerWeights:
    return BucketerWeights.model_validate_json(SHIPPED_WEIGHTS.read_bytes())
