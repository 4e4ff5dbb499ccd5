"""Which requests are followed by a shadow or an audit."""

from hashlib import blake2b

from serve_app.cascade.planner.situation import Situation
from serve_app.core.receipt import CHEAP_OUTCOMES, Outcome

# A conversation with no end is drawn again after this many turns or seconds.
_STRETCH_TURNS, _STRETCH_S = 50, 1800


def _fraction(text: str) -> float:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest()) / 2**48


def _draw(situation: Situation) -> float:
    """One for all the turns of a conversation, on every Router, so that the second model's cache is warm."""
    if (conversation := situation.conversation) is None:
        return situation.random.random()
    name = situation.policy.terms + conversation.name
    period = int(situation.at / _STRETCH_S + _fraction(name))
    return _fraction(f"{conversation.turn // _STRETCH_TURNS} {period} {name}")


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
    return _draw(situation) < standing.share
