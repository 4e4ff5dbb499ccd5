"""`hintgate estimate`: what each policy would cost, before any traffic."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, secho

from serve_app.cli.options import AsJson, Chart, Kind
from serve_app.cli.outputs import refuse_overwriting
from serve_app.cli.terminal import Result, bar, show, show_left_out, show_table
from serve_app.reports.wording import dollars, percent


def estimate(
    logs: Annotated[
        list[Path] | None, Argument(metavar="[LOG]...", help="Pairs, or any log that `trial` reads.")
    ] = None,
    config: Annotated[Path | None, Option(help="Take the models and the hint from this config.")] = None,
    kind: Kind = "default",
    cheap: Annotated[
        str, Option(help="A model, or IN/OUT[/CACHED] in USD per million tokens.")
    ] = "gpt-5.6-luna",
    strong: Annotated[str, Option(help="Likewise.")] = "gpt-5.6-terra",
    input_tokens: Annotated[int, Option(min=1, max=10**9)] = 3000,
    output_tokens: Annotated[int, Option(min=1, max=10**9)] = 700,
    monthly_requests: Annotated[int, Option(min=1, max=10**15)] = 1_000_000,
    escalation_rate: Annotated[float, Option(min=0, max=1)] = 0.15,
    rescue_rate: Annotated[float | None, Option(min=0, max=1, help="[default: the kind's, or 0.5]")] = None,
    hint_share: Annotated[float | None, Option(min=0, max=1, help="[default: the kind's, or 0.2]")] = None,
    hint_form: Annotated[
        Literal["text", "prefill", "plan"] | None, Option(help="[default: the kind's, or text]")
    ] = None,
    cache_share: Annotated[
        float | None,
        Option(min=0, max=1, help="Of the prompt. [default: as recorded, or 0]"),
    ] = None,
    as_json: AsJson = False,
    chart: Chart = None,
) -> None:
    """Break-evens and the monthly cost of each policy, for a workload shape or a file of requests."""
    from serve_app.core.call import HintChoice
    from serve_app.core.usage import Usage
    from serve_app.learning import estimate as estimating
    from serve_app.learning.logs import Log

    refuse_overwriting({"--chart": chart}, config, *logs or ())
    pairing = estimating.pairing_in(config, kind) if config else estimating.pairing_of(cheap, strong)
    hint = HintChoice(
        hint_form or pairing.hint.form, pairing.hint.share if hint_share is None else hint_share
    )
    rescue_rate = pairing.rescue_prior if rescue_rate is None else rescue_rate
    scenario = estimating.Scenario(pairing, monthly_requests, escalation_rate, cache_share, hint, rescue_rate)
    log = Log(logs or ())
    shapes = estimating.shapes_in(log, output_tokens) if logs else {Usage(input_tokens, output_tokens): 1}
    show_left_out(log.left_out)
    result = estimating.estimate(scenario, shapes)
    if chart:
        from serve_app.dashboard.pictures import monthly_costs

        chart.write_bytes(monthly_costs(result["monthly_usd"]))
    show(result, as_json, _show)


def _show(result: Result) -> None:
    hint, monthly = result["hint"], result["monthly_usd"]
    cached = f" ({result['cache_share']:.0%} cached)" if result["cache_share"] else ""
    secho(
        f"{result['monthly_requests']:,} requests a month of {result['input_tokens']:,.0f} tokens in{cached} and "
        f"{result['output_tokens']:,.0f} out.\n"
        f"A call costs {dollars(result['cheap_call_usd'])} cheap and {dollars(result['strong_call_usd'])} strong, "
        f"so cheap first pays while under {percent(result['break_even_escalation_rate'])} escalate.\n"
        f"A {hint['share']:.0%} {hint['form']} hint costs {percent(result['hint_share_of_full_answer'])} of a full "
        f"answer. Rescue rate needed: {_rescue_needed(result)}.\n\n"
        f"With {result['escalation_rate']:.0%} escalating and {result['rescue_rate']:.0%} of hints rescuing:"
    )
    dearest = max(monthly.values()) or 1
    show_table(
        ["Policy", "A month", ""],
        ((n.replace("_", " "), dollars(c), bar(c / dearest)) for n, c in monthly.items()),
    )
    show_table(
        ["Cached", "Hint's share", "Rescue needed", "All strong", "Cascade", "Shepherding"],
        (
            (
                f"{row['cache_share']:.0%}",
                percent(row["hint_share_of_full_answer"]),
                _rescue_needed(row),
                *(dollars(row["monthly_usd"][name]) for name in ("all_strong", "cascade", "shepherding")),
            )
            for row in result["with_caching"]
        ),
    )


def _rescue_needed(result: Result) -> str:
    needed = result["break_even_rescue_rate"]
    return percent(needed) if needed < 1 else "none pays"
