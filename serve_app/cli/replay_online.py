"""`hintgate replay --online`: when a kind would go live, and what it would save and lose."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from typer import secho

from serve_app.cli.judged_pairs import show_missing_verdicts
from serve_app.cli.terminal import Result, listed, show_table, with_progress
from serve_app.reports.wording import dollars, loss, percent, proving, tried_hint

if TYPE_CHECKING:
    from serve_app.config.settings import Settings
    from serve_app.providers.pairs import Pair


async def replay_online(
    settings: "Settings",
    kind: str,
    path: Path,
    pairs: Iterable[tuple[int, "Pair"]],
    requests: int | None,
    seed: int,
    on_row: Callable[[Result], object] | None,
) -> Result:
    """The kind runs as `mode: auto`, whatever its own mode."""
    from serve_app.cascade.policy import kind_in
    from serve_app.learning.online import OnlineReplay
    from serve_app.learning.playback import Playback, Recording, request_of

    kinds = {kind: kind_in(settings, kind).model_copy(update={"mode": "auto"})}
    playback = Playback(settings.model_copy(update={"kinds": kinds}), kind)
    online = OnlineReplay(playback, seed)
    rows = [Recording(playback, pair, await request_of(pair, path, line)) for line, pair in pairs]
    played = online.drawn(rows, requests) if requests else rows
    result = await online.run(with_progress(played, "Replaying", len(played)), len(played), on_row)
    return result | {"drawn_from": len(rows) if requests else None}


def show_online(result: Result) -> None:
    secho(
        f"{result['requests']:,} requests: {listed(result['outcomes'])}. The recording stood in for the judge."
    )
    if count := result["drawn_from"]:
        secho(
            f"They were drawn from {count:,} rows, each as if it were a new prompt. "
            "So the intervals hold only for traffic just like those rows.",
            fg="yellow",
        )
    for change in result["changes"]:
        secho(f"After {change['after']:,}, {change['state']}: {change['reason']}.")
    if result["state"] == "proving":
        secho(f"It is still proving at the end; {proving(result)}.")
    for hint in result["hints_tried"]:
        secho(f"{tried_hint(hint)}.")
    stretches = {"all": result, "the last third": result["last_third"]}
    show_table(
        ["", "Cost", "Strong alone", "Share", "Loss"],
        (
            (
                name,
                dollars(s["cost_usd"]),
                dollars(s["strong_cost_usd"]),
                percent(s["cost_ratio"]),
                loss(s["loss"]),
            )
            for name, s in stretches.items()
        ),
    )
    secho(
        f"Of the cost, {dollars(result['watch_usd'])} went on shadows, audits and verdicts. "
        f"The limit is {percent(result['max_loss'])}."
    )
    show_missing_verdicts(result)
