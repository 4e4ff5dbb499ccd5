"""Where a request goes first. Each rule returns a plan, or None to leave it to the next."""

from serve_app.cascade.planner.alternatives import Alternatives
from serve_app.cascade.planner.situation import Plan, Situation
from serve_app.core.receipt import SWITCHED_OFF


def _forced(situation: Situation, reason: str) -> Plan:
    strong = situation.policy.strong
    return Plan("strong", reason, strong, strong.settings.retries, is_forced=True)


def _named_by_the_caller(situation: Situation) -> Plan | None:
    model = situation.named_model
    return Plan("pinned", "pinned to one model", model, model.settings.retries) if model else None


def _forced_by_a_person(situation: Situation) -> Plan | None:
    mode = situation.policy.settings.mode
    if situation.is_switched_off:
        return _forced(situation, SWITCHED_OFF)
    if situation.request.options.force_strong:
        return _forced(situation, "forced by the request")
    return _forced(situation, "forced by mode: strong") if mode == "strong" else None


def _in_shadow(situation: Situation) -> Plan | None:
    if situation.policy.settings.mode == "shadow" and not situation.is_rehearsal:
        return _forced(situation, "forced by mode: shadow")._replace(wants_shadow=True)
    return None


def _not_proven(situation: Situation) -> Plan | None:
    if (standing := situation.standing) is None or situation.policy.settings.mode == "shadow":
        return None
    if situation.is_rehearsal:
        return Plan("cheap", "to be measured") if situation.is_auto or standing.state != "live" else None
    if standing.state != "live":
        return _forced(situation, f"{standing.state}: {standing.reason}")._replace(wants_shadow=True)
    return None


def _stream_is_pinned(situation: Situation) -> Plan | None:
    cheap, request = situation.policy.cheap, situation.request
    is_unproven = situation.is_auto or (situation.standing and situation.standing.state != "live")
    is_pinned = request.stream and situation.policy.settings.stream == "pin"
    if is_pinned and not is_unproven and not cheap.cannot_honour(request):
        return Plan("pinned", "pinned to one model", cheap, cheap.settings.retries)
    return None


def _only_the_cheap_model_can(situation: Situation) -> Plan | None:
    """With nothing to escalate to, there is nothing for gates, samples or audits to decide."""
    if name := situation.policy.strong.cannot_honour(situation.request):
        for cheap in situation.policy.pool.values():
            if not cheap.cannot_honour(situation.request):
                return Plan(
                    "pinned", f"the strong model cannot honour `{name}`", cheap, cheap.settings.retries
                )
    return None


def _beyond_the_cheap_model(situation: Situation) -> Plan | None:
    policy, request = situation.policy, situation.request
    if all(lacks := [policy.pool[seat].lacks(request) for seat in situation.rule.order(policy.pool)]):
        return _forced(situation, f"the cheap model {lacks[0]}")
    if need := next((need for need in request.needs if need.has_effects), None):
        return _forced(situation, f"a second attempt would repeat the effects of `{need.name}`")
    for sampler in policy.samplers:
        if lack := sampler.lacks(request):
            return _forced(situation, f"a sampling model {lack}")
    if (most := policy.settings.max_tool_rounds) is not None and request.tool_rounds > most:
        return _forced(situation, f"past {most} tool rounds")
    return None


def _no_gates_to_check_it(situation: Situation) -> Plan | None:
    return None if situation.gates_are_up else _forced(situation, "the gates cannot be reached")


def _prompt_is_too_hard(situation: Situation) -> Plan | None:
    if (highest := situation.policy.settings.bucketer.strong_above) is None:
        return None
    if situation.difficulty is None:
        return Plan("bucket")
    # The threshold is this kind's only check on quality, so a prompt with no score is taken to be hard.
    if situation.score is None:
        return _forced(situation, "the prompt could not be scored")
    return _forced(situation, "the prompt scores as too hard") if situation.score > highest else None


_RULES = (
    _named_by_the_caller,
    _forced_by_a_person,
    _in_shadow,
    _stream_is_pinned,
    _only_the_cheap_model_can,
    _beyond_the_cheap_model,
    _no_gates_to_check_it,
    _prompt_is_too_hard,
    _not_proven,
)


def opening(situation: Situation) -> Plan:
    """The first rule that applies, or else the opening of least expected cost."""
    for rule in _RULES:
        if plan := rule(situation):
            return plan
    plan = Alternatives(situation).opening()
    if situation.is_auto and situation.standing and plan.step == "cheap":
        return plan._replace(reason=f"live: {situation.standing.reason}")
    return plan


def is_kept_from_cheap_answers(situation: Situation) -> bool:
    """By a person's word or the kind's standing, whatever the request holds."""
    return any(rule(situation) for rule in (_forced_by_a_person, _in_shadow, _not_proven))


def streams_cheap_live(situation: Situation) -> bool:
    """Whether the cheap answer may start reaching the caller before the gates have seen all of it."""
    settings, chain, request = situation.policy.settings, situation.policy.chain, situation.request
    if settings.stream == "buffer" or settings.degrade == "never" or situation.rule.steps:
        return False
    if situation.is_auto and situation.standing and situation.standing.is_often_cut_short:
        return False  # Its proof took those answers to be escalated.
    if settings.stream == "auto":
        return not request.offers_tools and not chain.needs_whole_answer(request.view)
    return settings.degrade == "always" or not (request.offers_tools or chain.must_hold_back(request.view))
