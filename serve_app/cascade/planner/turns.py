"""Where a turn of a conversation goes first, given the caches, and what that does to the turns after it.

A cheap answer spares the strong model's reading and answering. It only puts off the writing of the turn to
the strong model's cache, which the next escalation pays for. So the two ways are compared over many turns.
"""

from typing import NamedTuple

from serve_app.cascade.conversation import Conversation
from serve_app.cascade.planner.costs import Costs, asking
from serve_app.cascade.planner.situation import Plan, Situation
from serve_app.providers.model import Model

_PASS_PRIOR, _PRIOR_WEIGHT = 0.8, 4
_TYPICAL_GROWTH_TOKENS = 1000
_TYPICAL_TURNS, _MOST_TURNS_AHEAD = 20, 40
_TURNS_TO_TRUST = 100
_COLD_START_WEIGHT = 3
"""A conversation may end at any turn, so filling the cheap model's cache late must be repaid early."""


class _Tariff(NamedTuple):
    """What one model charges for a turn, in USD."""

    held_token: float
    new_token: float
    answer: float

    def usd(self, tokens: float, held_tokens: float) -> float:
        return held_tokens * self.held_token + (tokens - held_tokens) * self.new_token + self.answer


def _tariff(conversation: Conversation, model: Model, output_tokens: float) -> _Tariff:
    rates = model.prices.rates(conversation.request.input_tokens)
    held, new = (rates.per_input_token(conversation.cache(model, share)) for share in (1, 0))
    return _Tariff(held / 1e6, new / 1e6, output_tokens * rates.output / 1e6)


def _asking_tariff(situation: Situation, conversation: Conversation, costs: Costs) -> _Tariff:
    first, factor = asking(situation)
    return _Tariff(*(factor * usd for usd in _tariff(conversation, first, costs.cheap_output_tokens)))


def _turns_ahead(situation: Situation, conversation: Conversation) -> int:
    """This one included."""
    evidence, length = situation.learned, float(_TYPICAL_TURNS)
    if evidence.requests >= _TURNS_TO_TRUST:
        length = 2 * (evidence.mean("turn") or 0) + 1  # The average turn is in the middle.
    return round(min(max(length - conversation.turn, length / 3, 1), _MOST_TURNS_AHEAD))


def cost_of_cheap_first(situation: Situation, conversation: Conversation, costs: Costs) -> float:
    """Of this turn and those ahead, as a share of what they would cost on the strong model alone."""
    policy, evidence, tokens = situation.policy, situation.learned, costs.input_tokens
    strong = _tariff(conversation, policy.strong, costs.answer_tokens + costs.reasoning_tokens)
    cheap = _asking_tariff(situation, conversation, costs)
    escalates, kept = 1 - evidence.share("pass", _PASS_PRIOR, _PRIOR_WEIGHT), evidence.kept_share
    growth = conversation.growth_tokens or _TYPICAL_GROWTH_TOKENS
    in_cheap, in_strong = (conversation.held_share(side) * tokens for side in ("cheap", "strong"))
    before = conversation.repeated_share * tokens

    # The strong model's cache holds `in_strong` from the last turn, or else `waiting` from an earlier one.
    in_strong, waiting = (in_strong, 0.0) if in_strong == before else (0.0, in_strong)
    alone_usd = strong.usd(tokens, in_strong + kept * waiting)
    cheap_first_usd = (_COLD_START_WEIGHT - 1) * (cheap.usd(tokens, in_cheap) - cheap.usd(tokens, before))
    for ahead in range(_turns_ahead(situation, conversation)):
        alone_usd += strong.usd(tokens, in_cheap) if ahead else 0
        escalation_usd = strong.usd(tokens, in_strong + kept * waiting)
        cheap_first_usd += cheap.usd(tokens, in_cheap) + escalates * escalation_usd
        in_strong, waiting = escalates * tokens, (1 - escalates) * (in_strong + waiting)
        in_cheap, tokens = tokens, tokens + growth
    return cheap_first_usd / alone_usd if alone_usd else 1


def opening(situation: Situation, conversation: Conversation, costs: Costs) -> Plan:
    """Nothing is spent on exploring. The evidence fades, and then new conversations try the cheap model again."""
    share = cost_of_cheap_first(situation, conversation, costs)
    reason = f"with the caches as they are, cheap first would cost {share:.0%} of the strong model alone"
    return Plan("cheap", reason) if share < 1 else Plan("strong", reason, situation.policy.strong)
