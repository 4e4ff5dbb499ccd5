"""What is known of a kind's quality, and what follows from it. Stored: add fields only with defaults."""

from operator import add
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from serve_app.core.call import HintChoice
from serve_app.core.catching_up import CatchingUp, TurnCosts
from serve_app.core.loss import Loss
from serve_app.core.rule import Opinion, Rule

State = Literal["proving", "live", "resting"]
STATES: tuple[State, ...] = ("proving", "live", "resting")


class Example(Struct, omit_defaults=True, kw_only=True):
    """One request's cheap answers set against the strong model's. It holds no content."""

    terms: str
    """Names the standing that it counts towards."""
    lineage: tuple[int, ...]
    """Digests of the conversation at its earlier turns and, last, at this one."""
    session: int | None = None
    """A digest of the caller's name for the conversation."""
    opinions: dict[str, Opinion] = {}
    """By seat, of the whole pool and of any hint that was tried."""
    could_take_a_hint: bool = False
    is_partial: bool = False
    """Whether only the answers that its kind's rules would serve were graded. It can test a rule, but not fit one."""
    as_of: int = 0
    """How many examples its standing had counted when it was begun, and so which trials it knew of."""
    cheap_usd: float
    strong_usd: float
    """Both at the prices that a caller's own call would get, and the strong one with its cache warm."""
    turn: TurnCosts | None = None
    judge_usd: float = 0
    loss: int | None = 0
    """Of the cheap answer that the cascade came to. None if that is unknown."""
    was_served: bool = False
    """Whether the caller got that answer or, in a shadow, would have."""
    is_shadow: bool = False
    was_judged: bool = False
    was_cut_short: bool = False
    """Whether a cheap answer was refused as truncated, which a live stream would have served."""
    control: bool | None = None
    """Whether the judge passed a control, if it was given one."""
    is_repeat: bool = False

    @property
    def lacks_a_verdict(self) -> bool:
        return self.loss is None or any(opinion.loss is None for opinion in self.opinions.values())

    def forget_verdicts(self) -> None:
        self.loss = None
        for opinion in self.opinions.values():
            opinion.loss = None

    def loss_under(self, rule: Rule) -> int | None:
        served = rule.follow(self.opinions).served
        return self.opinions[served].loss if served else 0

    def showing(self, rule: Rule) -> "Showing":
        """How the rule would have fared on this request."""
        served, asked, _ = rule.follow(self.opinions)
        loss = Loss().plus(self.opinions[served].loss if served else 0, is_repeat=self.is_repeat)
        asking_usd = sum(self.opinions[seat].cost_usd for seat in asked if seat in self.opinions)
        cost_usd = asking_usd + (0 if served else self.strong_usd)
        return Showing(loss, cost_usd, self.strong_usd, self.catching_up(is_served=bool(served)))

    def catching_up(self, *, is_served: bool) -> CatchingUp:
        return self.turn.catching_up(is_served=is_served) if self.turn else CatchingUp()

    def note_if_repeat(self, seen: set[int]) -> None:
        """`seen` holds the digests of earlier prompts and sessions, and gains this one's."""
        self.is_repeat = self.session in seen or not seen.isdisjoint(self.lineage)
        seen.update(self.digests)

    @property
    def digests(self) -> list[int]:
        """Of its prompt and its session."""
        return [digest for digest in (self.lineage[-1], self.session) if digest is not None]


class Showing(Struct, frozen=True, omit_defaults=True):
    """How a rule fared on some examples."""

    loss: Loss = Loss()
    cost_usd: float = 0
    strong_usd: float = 0
    catching_up: CatchingUp = CatchingUp()

    def __add__(self, other: "Showing") -> "Showing":
        return Showing(*map(add, astuple(self), astuple(other)))

    @property
    def share_saved(self) -> float:
        return 1 - (self.cost_usd + self.catching_up.usd) / self.strong_usd if self.strong_usd else 0


class Trial(Struct, omit_defaults=True):
    rule: Rule = Rule()
    fitted: Showing = Showing()
    """On the examples that it was fitted to, held out. A forecast, and no part of the proof."""
    tested: Showing = Showing()
    """On later ones."""
    since: int = 0
    """How many examples had been counted when it was put on trial."""


class Fit(Struct):
    trials: list[Trial]
    hope: float
    """The share of the bill that a rule might save, with luck."""


class Spend(Struct, omit_defaults=True):
    """Sums over examples."""

    examples: int = 0
    judged: int = 0
    cut_short: int = 0
    cheap_usd: float = 0
    strong_usd: float = 0
    judge_usd: float = 0


class HintRecord(Struct, omit_defaults=True):
    """How one form and size of hint has fared on refused answers."""

    tried: int = 0
    rescued: Loss = Loss()
    """Of the hinted answers that passed the gates."""
    cost_usd: float = 0
    spared_usd: float = 0
    """What the strong model's answers cost, where the hinted one was no worse."""
    harmed_usd: float = 0
    """Likewise, where it passed the gates and was worse."""

    def add(self, hinted: Opinion, strong_usd: float) -> None:
        self.tried += 1
        self.cost_usd += hinted.cost_usd
        if hinted.features is None:
            return
        self.rescued = self.rescued.plus(hinted.loss)
        if hinted.loss in (0, -1):
            self.spared_usd += strong_usd
        else:
            self.harmed_usd += strong_usd

    @property
    def gain_usd(self) -> float:
        """A try's, if a rule could tell the worse answers from the rest."""
        return (self.spared_usd - self.cost_usd) / (self.tried or 1)


class Standing(Struct, kw_only=True):
    max_loss: float
    state: State
    reason: str
    live: Trial | None = None
    """The rule being served, with the test that it passed."""
    trials: list[Trial] = []
    measured: Loss = Loss()
    """Of the answers served since the state last changed or, in shadow, that the gates would serve."""
    lately: Showing = Showing()
    """The live rule on its latest audits."""
    alarms: list[float] = []
    controls: list[bool] = []
    """The judge's latest."""
    missing_verdicts: int = 0
    """How many more it has lately failed to give than it gave."""
    paused: Trial | None = None
    """The rule that was live when the judge stopped giving verdicts. It returns with them."""
    is_at_full_pace: bool = True
    """Whether every request is compared. Once that ends, it stays so until the evidence starts afresh."""
    hurried: float = 0
    """How many were compared at full pace, less those that later traffic has made up for."""
    is_unmeasured: bool = False
    spend: Spend
    """Since the evidence was last started afresh."""
    examples: int = 0
    """How many there have ever been, and so the latest one's number."""
    counted_after: int = 0
    """The number of the last example that no rule or proof rests on. Its prompt may count again."""
    fit_after: int
    """The number of the example after which a fit is due."""
    fitted_at: int = 0
    """How many examples there were at the latest fit."""
    share: float
    """Of requests to shadow or audit."""
    has_complaints: bool = False
    """Whether callers' feedback singles out the cheap answers."""
    hope: float = 1
    """The most that a rule might save, by the latest fit."""
    hints: dict[str, HintRecord] = {}
    """By seat, since the evidence was last started afresh."""

    @property
    def rules(self) -> list[Rule]:
        """The live one, and those on trial."""
        return [trial.rule for trial in (self.live, *self.trials) if trial]

    @property
    def is_often_cut_short(self) -> bool:
        """Whether serving the truncated answers would use up much of the limit."""
        return self.spend.cut_short > self.spend.examples * self.max_loss / 4

    @property
    def hint(self) -> HintChoice | None:
        """The one that its rules buy. They share it, since a request can try only one."""
        return next((rule.hint for rule in self.rules if rule.hint), None)

    @property
    def loss(self) -> Loss:
        """A live rule's, over its proof and its audits together. Without one, that of the gates alone."""
        if self.is_unmeasured:
            return Loss()
        return self.measured + self.live.tested.loss if self.live else self.measured
