"""`hintgate tune`: a policy fitted to recorded pairs."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, secho

from serve_app.cli.judged_pairs import JudgedPairs, show_missing_verdicts
from serve_app.cli.options import AsJson, AskJudge, Config, Kind, Pairs, Yes
from serve_app.cli.outputs import refuse_overwriting
from serve_app.cli.terminal import Result, show, show_measures
from serve_app.reports.wording import dollars, loss, percent


def tune(
    pairs: Pairs,
    config: Config,
    out: Annotated[Path, Option(help="The folder for config.yaml and its weights.")],
    kind: Kind = "default",
    max_samples: Annotated[
        int | None, Option(min=1, max=17, help="Cheap answers a request may use, the first included.")
    ] = None,
    quality: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            help="The share of the strong model's accuracy to keep, in place of the kind's max_loss. "
            "With labels and no max_loss, 0.98.",
        ),
    ] = None,
    judge: AskJudge = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Choose a kind's cheap models and thresholds, and write the cheapest policy that keeps its quality."""
    from serve_app.learning.tuned_config import tune_config

    # Weights are named by their content, so writing them again changes nothing.
    refuse_overwriting({"--out": out / "config.yaml"}, config, pairs)
    judged = JudgedPairs(pairs, config, kind, judge=judge, yes=yes, any_model=max_samples != 1)
    result = tune_config(
        config,
        kind,
        pairs,
        judged.numbered("Reading"),
        out,
        quality=quality,
        max_answers=max_samples,
    )
    show(result | judged.figures, as_json, _show)
    print(f"Wrote {out / 'config.yaml'}", file=sys.stderr)


def _show(result: Result) -> None:
    promise = f"the loss within {result['max_loss']:.1%}"
    if result["quality"] is not None:
        promise = f"{result['quality']:.1%} of the strong model's accuracy"
    if result["labelled"] < result["examples"]:
        secho("Rows without labels were graded by their verdicts, or by agreement with the strong answer.")
    if ungraded := result["rows"] - result["examples"]:
        secho(f"{ungraded:,} rows could not be graded. Wherever one is served cheaply, it counts as a loss.")
    show_missing_verdicts(result)
    if "loss" in result:
        steps = [
            f"{step['model']} (serve at a risk up to {step['threshold']:.3f})" for step in result["steps"]
        ]
        if hint := result["hint"]:
            steps.append(f"for a {hint['share']:.0%} {hint['form']} hint ({hint['rescue_rate']:.0%} rescue)")
        how = "the prompt's score" if result["routes_on_prompt"] else f"ask {', then '.join(steps)}"
        secho(
            f"Policy: {how}; gates {', '.join(result['gates'])}.\n"
            f"Held out: a loss of {loss(result['loss'])}, {percent(result['strong_share'])} escalated, "
            f"{dollars(result['cost_usd'])} against {dollars(result['strong_cost_usd'])}."
        )
        show_measures(result)
    if "accuracy" in result:
        secho(
            f"{percent(result['accuracy'])} right "
            f"(cheap {percent(result['cheap_accuracy'])}, strong {percent(result['strong_accuracy'])})."
        )
    verdicts = {
        "promised": f"It keeps {promise}, with 95% confidence.",
        "too_thin": f"The data is too thin ({result['examples']:,} graded rows) to promise {promise}. Record more.",
        "does_not_pay": f"No cascade pays: keeping {promise} costs about as much as the strong model alone.",
    }
    secho(verdicts[result["verdict"]], fg="green" if result["verdict"] == "promised" else "yellow")
    secho(f"The kind is written with `mode: {result['mode']}`.")
    if result["verdict"] != "promised":
        secho("This policy is for `replay` only. Go on serving your own config.", fg="yellow")
    for note in result["notes"]:
        secho(note, fg="yellow")
