"""Results, laid out for a terminal."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from rich import box
from rich.console import Console
from rich.table import Table

from serve_app.reports.wording import dollars, percent, rate, seconds

Result = dict[str, Any]
Item = TypeVar("Item")

_BAR_WIDTH = 30
_CURVE_ROWS = 10
_GRADED_BY = {
    "labels": "the recorded labels",
    "agreement": "agreement with the strong answer, since there are no labels",
    "mixed": "labels where there are any, and else agreement with the strong answer",
}

# Names from configs and recordings are text, never markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    from rich.progress import track

    errors = Console(stderr=True)
    yield from track(
        items, description, total, console=errors, transient=True, disable=not errors.is_terminal
    )


def _table(headers: list[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(str, row))
    console.print(table)


def _bar(share: float) -> str:
    return "█" * round(share * _BAR_WIDTH)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def show_estimate(result: Result) -> None:
    hint, monthly = result["hint"], result["monthly_usd"]
    console.print(
        f"{result['monthly_requests']:,} requests a month of {result['input_tokens']:,.0f} tokens in and "
        f"{result['output_tokens']:,.0f} out.\n"
        f"A call costs {dollars(result['cheap_call_usd'])} cheap and {dollars(result['strong_call_usd'])} strong, "
        f"so cheap first pays while under {percent(result['break_even_escalation_rate'])} escalate.\n"
        f"A {hint['share']:.0%} {hint['form']} hint costs {percent(result['hint_share_of_full_answer'])} of a full "
        f"answer. Rescue rate needed: {_rescue_needed(result)}.\n\n"
        f"With {result['escalation_rate']:.0%} escalating and {result['rescue_rate']:.0%} of hints rescuing:"
    )
    dearest = max(monthly.values()) or 1
    _table(
        ["Policy", "A month", ""],
        ((n.replace("_", " "), dollars(c), _bar(c / dearest)) for n, c in monthly.items()),
    )
    _table(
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


def _show_cascade(figures: Result, indent: str) -> None:
    console.print(f"{indent}outcomes: {_listed(figures['outcomes'])}")
    if figures["escalation"]:
        break_even = percent(figures["break_even_escalation_rate"])
        console.print(f"{indent}escalated: {rate(figures['escalation'])}; pays below {break_even}")
    if figures["rescue"]:
        console.print(f"{indent}hints rescued: {rate(figures['rescue'])}")
    for reason, count in list(figures["gate_reasons"].items())[:5]:
        console.print(f"{indent}refused {count:,}: {reason}")


def show_report(report: Result) -> None:
    if not report["requests"]:
        console.print("No requests are on record for this period.")
        return
    console.print(
        f"{report['requests']:,} requests cost {dollars(report['cost_usd'])} against "
        f"{dollars(report['baseline_usd'])} all strong (shadow {dollars(report['shadow_usd'])}, "
        f"audit {dollars(report['audit_usd'])}, estimated {dollars(report['estimated_usd'])})."
    )
    for name, kind in report["kinds"].items():
        console.print(
            f"\n{name} ({kind['mode']}): {dollars(kind['cost_usd'])} against {dollars(kind['baseline_usd'])}",
            style="bold",
        )
        _show_cascade(kind, "  ")
        for outcome, latency in kind["latency_s"].items():
            console.print(f"  {outcome} p50/p95/p99: {' / '.join(map(seconds, latency.values()))}")
        if shadow := kind["shadow"]:
            console.print(
                f"  in shadow it would save {dollars(shadow['would_save_usd'])}; {shadow['holding_back'] or 'ready'}"
            )
            _show_cascade(shadow, "    ")
        if kind["disagreement"]:
            console.print(
                f"  accepted answers that disagree with the strong model: {rate(kind['disagreement'])}; "
                f"the limit is {percent(kind['max_disagreement'])}"
            )
        elif not kind["correctness_checked"] and kind["mode"] != "strong":
            console.print("  nothing checks that its answers are right", style="yellow")
    _table(
        ["Key", "Requests", "Spent"],
        ((n, f"{k['requests']:,}", dollars(k["cost_usd"])) for n, k in report["keys"].items()),
    )
    if report["move_next"]:
        console.print(f"Move `{report['move_next']}` to `mode: cascade` next.", style="green")


def _show_measures(result: Result) -> None:
    if result.get("apgr") is not None:
        console.print(f"CPT50 {result['cpt50']:.1f}, CPT80 {result['cpt80']:.1f}, APGR {result['apgr']:.3f}")


def show_replay(result: Result) -> None:
    console.print(f"{result['requests']:,} requests: {_listed(result['outcomes'])}.")
    if result["graded"]:
        console.print(f"Accuracy is over {result['graded']:,} of them, by {_GRADED_BY[result['graded_by']]}.")
    else:
        console.print("There are no labels and the answers cannot be compared, so accuracy is unknown.")
    compared = {
        "this policy": result,
        "cheap alone": result["cheap"],
        "strong alone": result["strong"],
        "oracle": result["oracle"],
    }
    _table(
        ["", "Accuracy", "Cost"],
        ((n, percent(r["accuracy"]), dollars(r["cost_usd"])) for n, r in compared.items()),
    )
    if result["gates"]:
        _table(
            ["Gate", "Refused", "Caught", "False alarms"],
            ((n, *c.values()) for n, c in result["gates"].items()),
        )
    if result["graded"]:
        console.print(f"Wrong answers that passed every gate: {result['wrong_passed']:,}")
    if count := result["hints_not_recorded"]:
        console.print(f"{count:,} requests wanted a hint that was not recorded, and escalated instead.")
    if count := result["without_text"]:
        console.print(
            f"{count:,} rows have no answer text: no gate ran, and their cost assumes a typical length."
        )
    if points := result["curve"]:
        shown = [*points[: -1 : max(1, len(points) // _CURVE_ROWS)], points[-1]]
        low, high = (pick(point["accuracy"] for point in points) for pick in (min, max))
        _table(
            ["Escalated", "Cost", "Accuracy", ""],
            (
                (
                    percent(p["strong_share"]),
                    dollars(p["cost_usd"]),
                    percent(p["accuracy"]),
                    _bar((p["accuracy"] - low) / (high - low or 1)),
                )
                for p in shown
            ),
        )
    _show_measures(result)


def show_tuning(result: Result) -> None:
    promise = f"{result['quality']:.1%} of the strong model's accuracy"
    if result["labelled"] < result["examples"]:
        console.print("Rows without labels were graded by agreement with the strong answer.")
    if "accuracy" in result:
        how = "the prompt's score" if result["routes_on_prompt"] else f"{result['answers']} cheap answer(s)"
        console.print(
            f"Policy: {how}; gates {', '.join(result['gates'])}.\n"
            f"Held out, over {result['examples']:,} rows: {percent(result['accuracy'])} right "
            f"(cheap {percent(result['cheap_accuracy'])}, strong {percent(result['strong_accuracy'])}), "
            f"{percent(result['strong_share'])} escalated, {dollars(result['cost_usd'])} against "
            f"{dollars(result['strong_cost_usd'])}."
        )
        _show_measures(result)
    verdicts = {
        "promised": f"It keeps {promise}, with 95% confidence.",
        "too_thin": f"The data is too thin ({result['examples']:,} graded rows) to promise {promise}. Record more.",
        "does_not_pay": f"No cascade pays: keeping {promise} costs about as much as the strong model alone.",
    }
    console.print(verdicts[result["verdict"]], style="green" if result["verdict"] == "promised" else "yellow")
    console.print(f"The kind is written with `mode: {result['mode']}`.")
    if result["verdict"] != "promised":
        console.print("This policy is for `replay` only. Go on serving your own config.", style="yellow")
    for note in result["notes"]:
        console.print(note, style="yellow")
