"""`hintgate trial`: what a kind would save and lose on a log, before anything is deployed."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Abort, Argument, Option, secho

from serve_app.cli.options import USUAL_CONCURRENCY, AsJson, Config, Kind, Yes
from serve_app.cli.outputs import refuse_overwriting
from serve_app.cli.replay import show_loss
from serve_app.cli.spending import agreed, direct_calls, progress_bar, spend
from serve_app.cli.terminal import Result, listed, show, show_left_out, with_progress
from serve_app.core.errors import UserError
from serve_app.reports.wording import dollars, percent

if TYPE_CHECKING:
    from serve_app.config.settings import Settings
    from serve_app.learning.buying.calls import DirectCalls
    from serve_app.learning.trial import Quote, Trial

_USUALLY_ENOUGH = 2000
_REPLAYED = ("requests", "loss", "max_loss", "limit", "rows_needed", "ungraded", "cost_usd", "strong_share")


def trial(
    logs: Annotated[
        list[Path],
        Argument(
            metavar="LOG...", help="Requests as JSON Lines, batch or fine-tuning files, exports, or CSV."
        ),
    ],
    config: Config,
    out: Annotated[Path, Option(dir_okay=False, help="Where to write the pairs.")],
    kind: Kind = "default",
    max_requests: Annotated[int | None, Option(min=1, help="Use a random sample of this many.")] = None,
    concurrency: Annotated[int, Option(min=1, max=256, help="Calls at once.")] = USUAL_CONCURRENCY,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Ask a kind's models and its judge about the requests in a log, and say what it would save and lose."""
    from serve_app.cascade.policy import policy_of
    from serve_app.config.serve_file import load
    from serve_app.learning.logs import Log
    from serve_app.learning.trial import Trial

    refuse_overwriting({"--out": out}, config, *logs)
    settings, log = load(config), Log(logs)
    policy = policy_of(settings, kind)
    run = Trial(settings, policy, log, out, max_requests)
    secho(f"{len(run.rows):,} requests, with {run.reused():,} logged answers to reuse.", err=True)
    show_left_out(log.left_out)
    quote = run.quote()
    is_free = not (quote.answers or quote.verdicts)
    if not (is_free or agreed(_offer(quote, len(run.rows)), yes)):
        raise Abort
    models = [] if is_free else [policy.judge, *(seat.model for seat in run.answers.seats)]
    calls = direct_calls(settings, models, concurrency)
    with run.purchases.adding():
        spend(calls, lambda: _buy(run, calls))
        written = run.write()

    show_left_out(run.answers.failures)
    secho(f"Spent {dollars(calls.spent_usd)}. Wrote {written:,} pairs to {out}.", err=True)
    if calls.stopped_because or not written:
        why = calls.stopped_because or "no request got both answers"
        raise UserError(f"There is no verdict: {why}. The same command goes on from here.")
    left_out: Counter[str] = log.left_out + run.answers.failures
    result: Result = _verdict(settings, kind, out, written) | {
        "spent_usd": calls.spent_usd,
        "left_out": left_out,
    }
    if result["rows_needed"] and len(run.rows) == max_requests:
        command = ["trial", *logs, "--out", out, "--max-requests", len(run.rows) + result["rows_needed"]]
    elif result["limit"] == "within" and (result["saving"] or 0) > 0:
        command = ["replay", out, "--online"]
    else:
        command = ["tune", out, "--out", "tuned"]
    following = shlex.join(map(str, ["hintgate", *command, "--config", config, "--kind", kind]))
    show(result | {"next": following}, as_json, _show)


def _offer(quote: "Quote", requests: int) -> str:
    lines = [f"Answers to buy: {listed(quote.answers)}, for about {dollars(quote.answers_usd)}."]
    lines = lines if quote.answers else []
    lines.append(f"Verdicts: up to {quote.verdicts:,}, for about {dollars(quote.verdicts_usd)}.")
    lines.append(f"In all it would cost about {dollars(quote.answers_usd + quote.verdicts_usd)}.")
    if requests > 2 * _USUALLY_ENOUGH:
        lines.append(f"--max-requests {_USUALLY_ENOUGH} tries a sample first, which can be raised later.")
    return "\n".join(lines)


async def _buy(run: "Trial", calls: "DirectCalls") -> None:
    with progress_bar("Asking") as on_progress:
        await run.answers.buy(run.rows, calls, on_progress)
    if not calls.stopped_because:
        with progress_bar("Judging") as on_progress:
            await run.buy_verdicts(calls, on_progress)


def _verdict(settings: "Settings", kind: str, pairs: Path, count: int) -> Result:
    """The kind runs as `mode: cascade`, whatever its own mode."""
    import asyncio

    from serve_app.learning.playback import Playback
    from serve_app.learning.replay import replay
    from serve_app.providers.pairs import numbered_pairs

    kinds = {kind: settings.kinds[kind].model_copy(update={"mode": "cascade"})}
    playback = Playback(settings.model_copy(update={"kinds": kinds}), kind)
    replayed = asyncio.run(replay(playback, pairs, with_progress(numbered_pairs(pairs), "Replaying", count)))
    strong_usd = replayed["strong"]["cost_usd"]
    saving = 1 - replayed["cost_usd"] / strong_usd if strong_usd else None
    return {name: replayed[name] for name in _REPLAYED} | {"strong_cost_usd": strong_usd, "saving": saving}


def _show(result: Result) -> None:
    saving, holds = result["saving"] or 0, result["limit"] == "within"
    saved = f"a saving of {percent(saving)}{'' if holds else ', if the loss were acceptable'}"
    secho(
        f"Behind the kind's gates alone, {result['requests']:,} requests cost {dollars(result['cost_usd'])} "
        f"against {dollars(result['strong_cost_usd'])}, with {percent(result['strong_share'])} escalated: "
        f"{saved if saving > 0 else 'no saving'}."
    )
    show_loss(result)
    if result["rows_needed"]:
        secho("A trial of more rows, with the same --out, pays only for the new ones.")
    elif not holds:
        secho("More rows like these would not show it within the limit. A policy that escalates more might.")
    secho(f"Next: {result['next']}")
