"""What `tune` promises: a limit on the loss, or a share of the strong model's accuracy."""

import math
from typing import NamedTuple, Self

from serve_app.config.kinds import KindSettings
from serve_app.core.loss import Loss

_USUAL_QUALITY = 0.98
# A one-sided 99% bound, since picking the cheapest of the policies that meet it uses up some of that.
_Z = 2.326
_UNSEEN_ERRORS = 2


class Promise(NamedTuple):
    max_loss: float
    quality: float | None = None
    """The share of the strong model's accuracy to keep, if the limit was worked out from one."""

    @classmethod
    def of(
        cls, kind: KindSettings, quality: float | None, strong_accuracy: float, *, has_labels: bool
    ) -> Self:
        if quality is None and has_labels and "max_loss" not in kind.model_fields_set:
            quality = _USUAL_QUALITY
        return cls(kind.max_loss) if quality is None else cls((1 - quality) * strong_accuracy, quality)

    def is_kept(self, loss: Loss) -> bool:
        """Served answers that could not be graded count as worse."""
        if self.quality is None:
            return loss.is_surely_within(self.max_loss)
        worse = loss.worse + loss.unknown
        mean = (worse - loss.better) / loss.count
        evidence = loss.count - loss.repeats
        variance = (worse + loss.better) / loss.count + _UNSEEN_ERRORS / evidence - mean**2
        return mean + _Z * math.sqrt(variance / evidence) <= self.max_loss
