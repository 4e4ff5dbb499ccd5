"""The pairs that `replay` and `tune` read, with the verdicts bought for them now or earlier."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from typer import secho

from serve_app.cli.options import USUAL_CONCURRENCY
from serve_app.cli.spending import INTERRUPTED, agreed, direct_calls, progress_bar, spend
from serve_app.cli.terminal import Result, with_progress
from serve_app.core.errors import UserError
from serve_app.reports.wording import dollars

if TYPE_CHECKING:
    from serve_app.providers.pairs import Pair, Recorded


class JudgedPairs:
    def __init__(
        self, path: Path, config: Path, kind: str, *, judge: bool, yes: bool, any_model: bool = False
    ) -> None:
        """Reads the file through once, which finds a bad line before any work or money is spent.

        With `any_model`, every sample needs a verdict, and not only those of the kind's own cheap models.
        """
        from serve_app.cascade.policy import policy_of
        from serve_app.config.serve_file import load
        from serve_app.learning.buying.purchases import Purchases
        from serve_app.learning.buying.verdicts import Case, Verdicts
        from serve_app.learning.seating import Seating

        self._path, self._settings = path, load(config)
        self._policy, self._purchases = policy_of(self._settings, kind), Purchases(path)
        seating, seats = Seating(self._settings), list(self._policy.pool)

        def servable(pair: "Pair") -> Iterable["Recorded"]:
            return [pair.cheap, *pair.cheap.samples] if any_model else seating.seated(pair, seats).values()

        self._verdicts = Verdicts(self._policy, self._purchases, servable)
        self._rows = 0
        self._missing: list[Case] = []
        self.figures: Result = {"lacking_verdicts": 0, "judge_usd": 0.0, "judge_problem": None}
        self._survey(keep_cases=judge)
        if self._missing:
            self._buy(yes)

    def _survey(self, *, keep_cases: bool) -> None:
        from serve_app.providers.pairs import blaming_the_line, numbered_pairs

        self._rows = self.figures["lacking_verdicts"] = 0
        for line, pair in numbered_pairs(self._path):
            missing = self._verdicts.missing(pair)
            self._rows += 1
            self.figures["lacking_verdicts"] += bool(missing)
            if missing and keep_cases:
                with blaming_the_line(self._path, line):
                    missing[0].request()
                self._missing += missing

    def _buy(self, yes: bool) -> None:
        judge = self._policy.judge
        offer = (
            f"{self.figures['lacking_verdicts']:,} rows lack a verdict. Asking `{judge.name}` for them "
            f"would cost about {dollars(self._verdicts.price_usd(self._missing))}."
        )
        if not agreed(offer, yes):
            return
        calls = direct_calls(self._settings, [judge], USUAL_CONCURRENCY)
        with self._purchases.adding(), progress_bar("Judging") as on_progress:
            spend(calls, lambda: self._verdicts.buy(self._missing, calls, on_progress))
        secho(
            f"Spent {dollars(calls.spent_usd)}. What it bought is kept in {self._purchases.path}.", err=True
        )
        if calls.stopped_because == INTERRUPTED:
            raise UserError("Interrupted. The same command goes on from here.")
        self.figures |= {"judge_usd": calls.spent_usd, "judge_problem": calls.stopped_because}
        self._survey(keep_cases=False)

    def numbered(self, description: str | None = None) -> Iterator[tuple[int, "Pair"]]:
        """With a description, it shows a progress bar."""
        from serve_app.providers.pairs import numbered_pairs

        rows = ((line, self._verdicts.filled_in(pair)) for line, pair in numbered_pairs(self._path))
        yield from with_progress(rows, description, self._rows) if description else rows


def show_missing_verdicts(result: Result) -> None:
    if problem := result["judge_problem"]:
        secho(f"Judging stopped: {problem}.", fg="yellow")
    if count := result["lacking_verdicts"]:
        secho(
            f"{count:,} rows lack a verdict. --judge shows the price of buying them, and asks.", fg="yellow"
        )
