"""Which requests are followed by a shadow or an audit."""

from serve_app.cascade.planner.situation import Situation
from serve_app.core.receipt import CHEAP_OUTCOMES, Outcome


def is_to_be_compared(situation: Situation, outcome: Outcome) -> bool:
    """A random share, whatever the gates thought. A request that may not go to the cheap model never is."""
    opening, standing = situation.plans[0], situation.standing
    if (
        standing is None
        or outcome not in (*CHEAP_OUTCOMES, "large")
        or any(draft.fallback_for for draft in situation.drafts)
        or (opening.is_forced and not opening.wants_shadow)
    ):
        return False
    return situation.random.random() < standing.share
