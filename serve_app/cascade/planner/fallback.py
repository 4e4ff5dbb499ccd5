"""Which models may answer in place of one whose endpoints all fail."""

from collections.abc import Iterator

from serve_app.cascade.planner.situation import Situation
from serve_app.core.call import Stage
from serve_app.providers.model import Model


def _is_cheap(situation: Situation, model: Model) -> bool:
    """Under its own name, or another for the same model."""
    policy = situation.policy
    return any(
        model is cheap or model.known_as == cheap.known_as != policy.strong.known_as
        for cheap in (*policy.pool.values(), *policy.samplers)
        if cheap is not policy.strong
    )


def _suits(situation: Situation, stage: Stage, model: Model) -> bool:
    if stage == "cheap":  # Escalating reaches the strong model anyway.
        return model is not situation.policy.strong
    # A cheap answer is never passed off as a strong one. `after_outage` may still ask for it, with its gates.
    must_be_strong = stage == "strong" or situation.request.options.force_strong
    return not (must_be_strong and _is_cheap(situation, model))


def fallbacks(situation: Situation, stage: Stage, model: Model) -> Iterator[Model]:
    """Only for an answer that a caller waits for. What is measured must come from the model that is named."""
    if situation.request.embeds:  # Another model's vectors lie in another space.
        return
    is_proven_alone = stage == "cheap" and (situation.is_auto or situation.rule.steps)
    if situation.is_rehearsal or is_proven_alone or stage not in ("cheap", "strong", "pinned"):
        return
    allowed = situation.allowed_models
    for other in model.fallbacks:
        is_allowed = allowed is None or other.name in allowed
        if is_allowed and _suits(situation, stage, other) and not other.lacks(situation.request):
            yield other
