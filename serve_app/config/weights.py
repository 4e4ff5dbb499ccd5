"""The Bucketer's weights, as they are stored."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

SLOTS = 2**15


class BucketerWeights(BaseModel):
    """A linear model, over hashed words, of what the strong model adds. New features need a new `format`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    format: Literal[1]
    bias: float
    thousandths: list[int] = Field(min_length=SLOTS, max_length=SLOTS, repr=False)
    cuts: tuple[float, float]
    """The scores at which `medium` and `complex` begin."""
