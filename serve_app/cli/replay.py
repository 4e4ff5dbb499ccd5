"""`hintgate replay`: what a policy would have done with recorded pairs."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option, secho

from serve_app.cli.judged_pairs import JudgedPairs, show_missing_verdicts
from serve_app.cli.options import AsJson, AskJudge, Chart, Config, Kind, Pairs, Yes
from serve_app.cli.outputs import refuse_overwriting
from serve_app.cli.replay_online import replay_online, show_online
from serve_app.cli.terminal import Result, bar, listed, show, show_measures, show_table
from serve_app.core.errors import UserError
from serve_app.reports.wording import against_limit, dollars, loss, percent

_CURVE_ROWS = 10
_GRADED_BY = {
    "labels": "the recorded labels",
    "agreement": "agreement with the strong answer, since there are no labels",
    "verdicts": "a judge's verdicts where there are any, and else agreement with the strong answer",
    "mixed": "labels where there are any, and else verdicts or agreement with the strong answer",
}


def replay(
    pairs: Pairs,
    config: Config,
    kind: Kind = "default",
    as_json: AsJson = False,
    rows: Annotated[Path | None, Option(help="Write what became of each row here.")] = None,
    chart: Chart = None,
    online: Annotated[bool, Option("--online", help="Run the loop of `mode: auto` over the pairs.")] = False,
    requests: Annotated[
        int | None, Option(min=1, max=10**7, help="With --online: draw this many at random.")
    ] = None,
    seed: Annotated[int, Option(help="With --online: for the draws and the audits.")] = 0,
    judge: AskJudge = False,
    yes: Yes = False,
) -> None:
    """Run recorded pairs through the real cascade, with no Ray, and no provider unless --judge."""
    import asyncio

    from serve_app.config.serve_file import load
    from serve_app.learning import replay as replaying
    from serve_app.learning.playback import Playback

    refuse_overwriting({"--rows": rows, "--chart": chart}, config, pairs)
    if (chart and online) or (requests and not online):
        raise UserError("--requests goes only with --online, and --chart only without it")
    settings, judged = load(config), JudgedPairs(pairs, config, kind, judge=judge, yes=yes)
    with ExitStack() as stack:
        file = stack.enter_context(rows.open("w", encoding="utf-8")) if rows else None
        on_row = (lambda row: print(json.dumps(row), file=file)) if file else None
        if online:
            result = asyncio.run(
                replay_online(settings, kind, pairs, judged.numbered(), requests, seed, on_row)
            )
        else:
            playback = Playback(settings, kind)
            result = asyncio.run(replaying.replay(playback, pairs, judged.numbered("Replaying"), on_row))
    if chart and result["curve"]:
        from serve_app.dashboard.pictures import cost_against_quality

        chart.write_bytes(cost_against_quality(result))
    show(result | judged.figures, as_json, show_online if online else _show)


def show_loss(result: Result) -> None:
    colour = "green" if result["limit"] == "within" else "yellow"
    secho(f"Loss: {loss(result['loss'])}. {against_limit(result)}", fg=colour)
    if count := result["ungraded"]:
        secho(f"{count:,} rows could not be graded, and nothing is promised about them.")


def _show(result: Result) -> None:
    secho(f"{result['requests']:,} requests: {listed(result['outcomes'])}.")
    show_loss(result)
    show_missing_verdicts(result)
    if result["graded"]:
        secho(f"Accuracy is over {result['graded']:,} rows, by {_GRADED_BY[result['graded_by']]}.")
    else:
        secho("There are no labels and the answers cannot be compared, so accuracy is unknown.")
    compared = {
        "this policy": result,
        "cheap alone": result["cheap"],
        "strong alone": result["strong"],
        "oracle": result["oracle"],
    }
    show_table(
        ["", "Accuracy", "Cost"],
        ((n, percent(r["accuracy"]), dollars(r["cost_usd"])) for n, r in compared.items()),
    )
    if result["gates"]:
        show_table(
            ["Gate", "Refused", "Caught", "False alarms"],
            ((n, *c.values()) for n, c in result["gates"].items()),
        )
    if result["graded"]:
        secho(f"Wrong answers that passed every gate: {result['wrong_passed']:,}")
    if count := result["hints_not_recorded"]:
        secho(f"{count:,} requests wanted a hint that was not recorded, and escalated instead.")
    if count := result["without_text"]:
        secho(f"{count:,} rows have no cheap answer's text: no gate ran, and its length is assumed.")
    if count := result["without_strong_text"]:
        secho(f"{count:,} rows have no strong answer's text: its length is assumed, unless `usage` gives it.")
    if points := result["curve"]:
        shown = [*points[: -1 : max(1, len(points) // _CURVE_ROWS)], points[-1]]
        low, high = (pick(point["accuracy"] for point in points) for pick in (min, max))
        show_table(
            ["Escalated", "Cost", "Accuracy", ""],
            (
                (
                    percent(p["strong_share"]),
                    dollars(p["cost_usd"]),
                    percent(p["accuracy"]),
                    bar((p["accuracy"] - low) / (high - low or 1)),
                )
                for p in shown
            ),
        )
    show_measures(result)
