"""Tuned weights, as they are stored."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from serve_app.core.rule import Rule, Step

SLOTS = 2**15


class BucketerWeights(BaseModel):
    """A linear model, over hashed words, of what the strong model adds. New features need a new `format`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    format: Literal[1]
    bias: float
    thousandths: list[int] = Field(min_length=SLOTS, max_length=SLOTS, repr=False)
    cuts: tuple[float, float]
    """The scores at which `medium` and `complex` begin."""


def _read_steps(written: object) -> tuple[Step, ...]:
    try:
        steps = msgspec.convert(written, tuple[Step, ...])
        if (hint := Rule(steps).hint) and not 0 < hint.share < 1:
            raise ValueError("a hint's share must be between 0 and 1")
        return steps
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


class RuleWeights(BaseModel):
    """The steps of a `Rule`. Weights of `format: 1` belong to the `risk` gate."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    format: Literal[2]
    steps: Annotated[Any, PlainValidator(_read_steps), PlainSerializer(lambda s: msgspec.to_builtins(s))]
