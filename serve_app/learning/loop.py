"""The loop of `mode: auto`: examples and fits in, changes of state out. It does no I/O and reads no clock."""

import math
from typing import NamedTuple

from serve_app.config.kinds import KindSettings
from serve_app.core.loss import Loss
from serve_app.core.rule import is_hinted, seat_of
from serve_app.core.standing import Example, Fit, HintRecord, Showing, Spend, Standing, State, Trial
from serve_app.learning import controls, outlook
from serve_app.learning.outlook import FIRST_FIT, LEAST_TESTED, WORTH_SAVING

MOST_FITTED = 5000
_FITTED_AT_REST = 2 * FIRST_FIT
PASSED_LIMIT = "audits show that the loss has passed its limit"
_MOST_TRIALS = 8
_WORTH_SWITCHING = 0.02
_PLAINLY_PAYS = 0.5
_WASTE_BORNE = 1.5
"""About three standard errors, for one audit. A rule that saves little may seem to waste a little, by chance."""
# CUSUM detectors: one bold, for a sudden slip, and one patient, for a slight one.
_ALARM_STAKES = (0.8, 0.25)
_ALARM = 5
_MISSING_IN_AN_OUTAGE, _MOST_MISSING = 4, 6
"""So it takes three verdicts to end a long one."""


class Change(NamedTuple):
    state: State
    reason: str


def first_standing(kind: KindSettings, reason: str = "nothing has been measured yet") -> Standing:
    """Trusting the gates, or what `tune` wrote, needs no fit, so that rule is on trial from the first example."""
    is_trusted = kind.mode == "cascade"
    return Standing(
        max_loss=kind.max_loss,
        state="live" if is_trusted else "proving",
        reason="`mode: cascade` trusts the gates" if is_trusted else reason,
        trials=[Trial(kind.rule)] if kind.mode == "auto" else [],
        is_at_full_pace=not is_trusted,
        spend=Spend(),
        fit_after=FIRST_FIT,
        share=kind.audit_share if is_trusted else 1,
    )


def _is_proven(loss: Loss, max_loss: float) -> bool:
    return loss.count >= LEAST_TESTED and loss.is_surely_within(max_loss)


def _described(loss: Loss) -> str:
    return f"at most {loss.interval()[1]:.1%} over {loss.count:,.0f} requests"


class Loop:
    """Changes a standing in place. Only `auto` fits rules; `cascade` can step back, and `shadow` is just measured."""

    def __init__(self, standing: Standing, kind: KindSettings) -> None:
        self.standing = standing
        self.changes: list[Change] = []
        self._kind = kind
        self._is_auto = kind.mode == "auto"

    def examples_to_fit(self) -> int:
        """How many of the latest examples a fit is due on; 0 if none is."""
        standing = self.standing
        if not self._is_auto or standing.examples < standing.fit_after or standing.is_unmeasured:
            return 0
        return min(standing.spend.examples, _FITTED_AT_REST if standing.state == "resting" else MOST_FITTED)

    def seats_to_fit(self) -> list[str]:
        """The pool, and the hint that its rules already buy or else the most gainful, if any gains."""
        hints = self.standing.hints
        gainful = sorted((s for s in hints if hints[s].gain_usd > 0), key=lambda seat: -hints[seat].gain_usd)
        return self._kind.seats + ([seat_of(hint)] if (hint := self.standing.hint) else gainful[:1])

    def hear_complaints(self, single_out_cheap_answers: bool) -> None:
        self.standing.has_complaints = single_out_cheap_answers
        self._set_pace()

    def observe(self, example: Example) -> bool:
        """Takes in an example, less any verdict that cannot be trusted. Returns whether it was counted."""
        standing = self.standing
        if example.was_judged:
            self._weigh_the_judge(example)
        if standing.is_unmeasured and self._is_auto:
            self._set_pace()
            return False  # Keeping only the answers that need no judge would flatter.
        standing.examples += 1
        standing.hurried = outlook.hurried_after_an_example(standing)
        spend = standing.spend
        spend.examples += 1
        spend.judged += example.was_judged
        spend.cut_short += example.was_cut_short
        spend.cheap_usd += example.cheap_usd
        spend.strong_usd += example.strong_usd
        spend.judge_usd += example.judge_usd
        for seat in filter(is_hinted, example.opinions):
            standing.hints.setdefault(seat, HintRecord()).add(example.opinions[seat], example.strong_usd)
        loss = self._served_loss(example)
        standing.measured = standing.measured.plus(loss, is_repeat=example.is_repeat)
        if self._is_auto:
            self._watch_auto(example, loss)
        elif self._kind.mode == "cascade":
            self._watch_cascade(loss)
        self._set_pace()
        return True

    def adopt(self, fit: Fit) -> None:
        standing = self.standing
        if standing.is_unmeasured:  # The judge failed while the fit ran.
            return
        standing.hope = outlook.saving(standing, fit.hope, self._kind.audit_share)
        step = FIRST_FIT if standing.state == "resting" else min(standing.spend.examples, MOST_FITTED // 4)
        standing.fitted_at, standing.fit_after = standing.examples, standing.examples + max(step, FIRST_FIT)
        worthwhile = [trial for trial in fit.trials if self._saving(trial) >= self._saving_to_beat()]
        if worthwhile and standing.state == "resting":
            saving = max(map(self._saving, worthwhile))
            self._start_afresh(f"a policy looks as if it could save {saving:.0%}")
            # The prompts that it was fitted to, and any that came while the fit ran, are no test of it.
            standing.counted_after = max(standing.examples - 2 * _FITTED_AT_REST, 0)
            standing.is_at_full_pace = saving >= _PLAINLY_PAYS
        for trial in worthwhile:
            if trial.rule not in standing.rules:
                trial.since = standing.examples
                standing.trials.append(trial)
        # Trusting the gates is never crowded out, since its trial is the oldest.
        standing.trials.sort(key=lambda trial: (bool(trial.rule.steps), -self._promise(trial)))
        del standing.trials[_MOST_TRIALS:]
        if standing.state == "proving" and not standing.trials and standing.hope < WORTH_SAVING:
            self._move(
                "resting",
                f"no policy would save a tenth of the bill within a loss of {standing.max_loss:.1%}",
            )
            standing.fit_after = standing.examples + FIRST_FIT
        self._set_pace()

    def _served_loss(self, example: Example) -> int | None:
        if not example.was_served:
            return 0
        if (live := self.standing.live) and example.is_shadow:
            # It began before this rule went live, so it trusted the gates alone.
            return example.loss_under(live.rule)
        return example.loss

    def _set_pace(self) -> None:
        standing, audit_share = self.standing, self._kind.audit_share
        if self._is_auto:
            if standing.is_at_full_pace and not outlook.is_worth_full_pace(standing, audit_share):
                if outlook.has_a_stale_fit(standing):  # A fit is free, so it comes before giving up.
                    standing.fit_after = min(standing.fit_after, standing.examples)
                else:
                    standing.is_at_full_pace = False
            standing.share = outlook.share_to_compare(standing, audit_share)
        elif self._kind.mode == "cascade":
            standing.share = max(audit_share, outlook.share_for_complaints(standing))

    def _saving(self, trial: Trial) -> float:
        return outlook.saving_of(self.standing, trial, self._kind.audit_share)

    def _promise(self, trial: Trial) -> float:
        return outlook.expected_gain(self.standing, trial, self._kind.audit_share)

    def _saving_to_beat(self) -> float:
        return self._saving(self.standing.live) + _WORTH_SWITCHING if self.standing.live else WORTH_SAVING

    def _weigh_the_judge(self, example: Example) -> None:
        standing = self.standing
        if example.control is not None:
            standing.controls = [*standing.controls, example.control][-controls.CONTROLS_KEPT :]
        missing = standing.missing_verdicts + (1 if example.lacks_a_verdict else -1)
        standing.missing_verdicts = min(max(missing, 0), _MOST_MISSING)
        is_failing = controls.is_failing(standing.controls) or missing >= _MISSING_IN_AN_OUTAGE
        if is_failing or True not in standing.controls:
            example.forget_verdicts()
        # Where the judge is hardly ever needed, counting its cases as losses is enough.
        is_needed = standing.spend.judged >= standing.spend.examples * standing.max_loss / 2
        was_unmeasured, standing.is_unmeasured = (
            standing.is_unmeasured,
            is_failing and (is_needed or standing.is_unmeasured),
        )
        if self._is_auto and standing.is_unmeasured:
            self._wait_for_the_judge(has_just_failed=not was_unmeasured)
        elif self._is_auto and was_unmeasured:
            self._go_on_with_the_judge()

    def _wait_for_the_judge(self, *, has_just_failed: bool) -> None:
        """An outage casts no doubt on earlier verdicts, but a failed control does."""
        standing = self.standing
        if has_just_failed:
            standing.paused = standing.live
            self._enter(
                "resting", "it cannot be measured: the judge fails its controls, or gives no verdicts"
            )
        if False in standing.controls:
            standing.paused = None

    def _go_on_with_the_judge(self) -> None:
        standing = self.standing
        if standing.paused:
            self._enter("live", "the judge gives verdicts again")
            standing.live, standing.paused = standing.paused, None
        else:
            self._start_afresh("the judge passes its controls again")

    def _watch_auto(self, example: Example, loss: int | None) -> None:
        standing = self.standing
        if standing.live:
            standing.lately += example.showing(standing.live.rule)
            if self._rings_the_alarm(1 if loss is None else loss):
                return self._start_afresh(self._why_stepping_back())
            if (audits := standing.lately.loss.count) >= FIRST_FIT:
                if (saving := self._saving(Trial(tested=standing.lately))) >= 0:
                    standing.lately = Showing()
                elif saving < -_WASTE_BORNE / math.sqrt(audits):
                    return self._start_afresh("the policy has stopped saving")
        return self._test_the_trials(example)

    def _watch_cascade(self, loss: int | None) -> None:
        """The gates are trusted, so only losses that were seen count against them."""
        standing = self.standing
        if standing.state == "live" and self._rings_the_alarm(loss or 0):
            self._move("resting", self._why_stepping_back())
            standing.measured = Loss()
        elif standing.state == "resting" and _is_proven(standing.measured, standing.max_loss):
            self._move("live", f"shadows show a loss of {_described(standing.measured)}")

    def _rings_the_alarm(self, loss: int) -> bool:
        standing = self.standing
        excess = (loss - standing.max_loss) / (1 + standing.max_loss)
        standing.alarms = [
            max(alarm + math.log1p(stake * excess), 0)
            for alarm, stake in zip(standing.alarms or [0.0, 0.0], _ALARM_STAKES, strict=True)
        ]
        return max(standing.alarms) >= _ALARM

    def _why_stepping_back(self) -> str:
        return f"{PASSED_LIMIT} of {self.standing.max_loss:.1%}"

    def _test_the_trials(self, example: Example) -> None:
        standing = self.standing
        for trial in standing.trials:
            # An example that was begun before a rule's trial may lack its hint, or the verdict on its answer.
            if example.as_of > trial.since or not (trial.rule.hint or example.is_partial):
                trial.tested += example.showing(trial.rule)
        standing.trials = [trial for trial in standing.trials if self._could_pass(trial)]
        proven = (trial for trial in standing.trials if _is_proven(trial.tested.loss, standing.max_loss))
        if (best := max(proven, key=self._saving, default=None)) and self._saving(
            best
        ) >= self._saving_to_beat():
            others = [trial for trial in standing.trials if trial is not best]
            self._move(
                "live",
                f"a policy saves {self._saving(best):.0%}, with a loss of {_described(best.tested.loss)}",
            )
            standing.live, standing.trials = best, others

    def _could_pass(self, trial: Trial) -> bool:
        loss = trial.tested.loss
        if loss.is_surely_over(self.standing.max_loss):
            return False
        if loss.count < FIRST_FIT:
            return True
        is_hopeless = loss.excess - self.standing.max_loss * loss.count > 2.5 * math.sqrt(loss.untied)
        return not is_hopeless and self._saving(trial) >= self._saving_to_beat()

    def _start_afresh(self, reason: str) -> None:
        self._move("proving", reason)
        standing = self.standing
        standing.trials = [Trial(self._kind.rule, since=standing.examples)]
        standing.spend, standing.hope, standing.counted_after = Spend(), 1, standing.examples
        standing.is_at_full_pace, standing.hints = True, {}
        standing.fit_after = standing.examples + FIRST_FIT

    def _move(self, state: State, reason: str) -> None:
        """Enters a state, and drops what the audits of the last one showed."""
        standing = self.standing
        self._enter(state, reason)
        standing.alarms, standing.lately = [], Showing()
        if state != "resting":
            standing.measured = Loss()

    def _enter(self, state: State, reason: str) -> None:
        standing = self.standing
        standing.state, standing.reason, standing.live, standing.trials = state, reason, None, []
        standing.is_at_full_pace = standing.is_at_full_pace and state != "resting"
        self.changes.append(Change(state, reason))
