"""`hintgate report`: the ledger's totals."""

import json
import re
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option, secho

from serve_app.cli.options import AsJson, Config
from serve_app.cli.outputs import refuse_overwriting
from serve_app.cli.terminal import Result, listed, show_table
from serve_app.core.errors import UserError
from serve_app.core.origin import TAG_NAME
from serve_app.core.receipt import usd
from serve_app.reports.wording import (
    dollars,
    feedback,
    loss,
    percent,
    proving,
    rate,
    savings,
    seconds,
    tried_hint,
    when,
)

_CHANGES_SHOWN = 4
_ROWS_SHOWN = 30


def report(
    config: Config,
    days: Annotated[int | None, Option(min=1, help="Only the last so many UTC days.")] = None,
    request: Annotated[str | None, Option(help="Print this request's row instead.")] = None,
    by: Annotated[str | None, Option(help="Group spend by key, user, session or tag:NAME.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[
        bool, Option("--csv", help="Print only the groups, as CSV; by key unless --by says.")
    ] = False,
    html: Annotated[
        Path | None, Option(help="Also write the dashboard's main pages to this one file.")
    ] = None,
) -> None:
    """Spend, savings, outcomes and latency, from the ledger."""
    import msgspec

    from serve_app.config.serve_file import load
    from serve_app.ledger import shipper
    from serve_app.reports import queries
    from serve_app.reports.groups import write_csv
    from serve_app.reports.report import build_report

    if by is not None and not re.fullmatch(f"key|user|session|tag:{TAG_NAME}", by):
        raise UserError("--by: must be key, user, session or tag:NAME")
    if as_csv and as_json:
        raise UserError("--csv: cannot go with --json")
    if request is not None and (by or as_csv):
        raise UserError("--request: cannot go with --by or --csv")
    refuse_overwriting({"--html": html}, config)
    settings = load(config)
    with shipper.flushed(settings.ledger) as store:
        if html:
            from serve_app.dashboard.file import render_file

            html.write_text(render_file(settings, store, days, request), encoding="utf-8")
        if request is None:
            found = build_report(settings, store, days, by or ("key" if as_csv else None))
            if as_csv:
                write_csv(found["groups"], found["by"], sys.stdout)
            elif as_json:
                # Python's own indenting would take seconds over many groups.
                print(msgspec.json.format(msgspec.json.encode(found), indent=2).decode())
            else:
                _show(found)
            if not found["requests"]:
                print(f"The ledger that was read is {store.engine.url.database}.", file=sys.stderr)
        elif row := queries.find_request(store, request):
            print(json.dumps(row, indent=2))
        else:
            raise UserError(f"no request has the id {request}")


def _show(report: Result) -> None:
    if not report["requests"]:
        secho("No requests are on record for this period.")
        return
    secho(
        f"{report['requests']:,} requests cost {dollars(report['cost_usd'])} against "
        f"{dollars(report['baseline_usd'])} all strong (shadow {dollars(report['shadow_usd'])}, "
        f"audit {dollars(report['audit_usd'])}, judge {dollars(report['judge_usd'])}, "
        f"estimated {dollars(report['estimated_usd'])})."
    )
    if report["cache_hits"]:
        secho(f"Saved {savings(report)}.")
    if (lost_usd := usd(report["cost_usd"] - report["baseline_usd"])) > 0:
        secho(f"That is {dollars(lost_usd)} more than going direct.", fg="red")
    for name, kind in report["kinds"].items():
        secho(
            f"\n{name} ({kind['mode']}): {dollars(kind['cost_usd'])} against {dollars(kind['baseline_usd'])}",
            bold=True,
        )
        if kind["cache_hits"]:
            secho(f"  saved {savings(kind)}")
        _show_quality(kind)
        _show_cascade(kind, "  ")
        for outcome, latency in kind["latency_s"].items():
            secho(f"  {outcome} p50/p95/p99: {' / '.join(map(seconds, latency.values()))}")
        if shadow := kind["shadow"]:
            secho(
                f"  in shadow it would save {dollars(shadow['would_save_usd'])}; {shadow['holding_back'] or 'ready'}"
            )
            _show_cascade(shadow, "    ")
    if "groups" in report:
        _show_groups(report["by"], report["groups"], {"Spent": "cost_usd", "All strong": "baseline_usd"})
    else:
        _show_groups("Key", report["keys"], {"Spent": "cost_usd"})
    if report["move_next"]:
        secho(f"Move `{report['move_next']}` to `mode: cascade` next.", fg="green")


def _show_groups(heading: str, groups: dict[str, Result], amounts: dict[str, str]) -> None:
    """The dearest, and then lines for the rest and for no value, so that the table still adds up."""

    def row(label: str, members: list[Result]) -> list[str]:
        spent = (dollars(sum(member[name] for member in members)) for name in amounts.values())
        return [label, f"{sum(member['requests'] for member in members):,}", *spent]

    named = (value for value in groups if value)
    rows = [row(value, [groups[value]]) for value in islice(named, _ROWS_SHOWN)]
    if rest := [groups[value] for value in named]:
        rows.append(row(f"({len(rest):,} more: see --csv)", rest))
    if "" in groups:
        rows.append(row("(none)", [groups[""]]))
    show_table([heading, "Requests", *amounts], rows)


def _show_quality(kind: Result) -> None:
    if kind["state"]:
        secho(f"  {kind['state']}: {kind['reason']}", fg="green" if kind["state"] == "live" else "yellow")
    if kind["state"] == "proving":
        secho(f"  {proving(kind)}")
    for hint in kind["hints_tried"]:
        secho(f"  {tried_hint(hint)}")
    if kind["is_unmeasured"]:
        secho("  loss: unknown, since the judge fails its controls or gives no verdicts", fg="yellow")
    elif kind["loss"]:
        whose = "loss" if kind["state"] == "live" else "loss if the gates alone were trusted"
        secho(f"  {whose}: {loss(kind['loss'])}; the limit is {percent(kind['max_loss'])}")
    elif not kind["correctness_checked"] and kind["mode"] == "cascade":
        secho("  nothing checks that its answers are right", fg="yellow")
    if kind["disagreement"] and kind["max_disagreement"] is not None:
        secho(
            f"  of the answers that need no judge, disagreeing: {rate(kind['disagreement'])}; "
            f"the limit is {percent(kind['max_disagreement'])}"
        )
    if kind["feedback"]:
        secho(f"  feedback, {feedback(kind['feedback'])}")
    for change in kind["changes"][-_CHANGES_SHOWN:-1]:
        secho(f"  earlier, {change['state']} from {when(change['at'])} UTC: {change['reason']}")


def _show_cascade(figures: Result, indent: str) -> None:
    secho(f"{indent}outcomes: {listed(figures['outcomes'])}")
    if figures["escalation"]:
        break_even = percent(figures["break_even_escalation_rate"])
        secho(f"{indent}escalated: {rate(figures['escalation'])}; pays below {break_even}")
    if figures["rescue"]:
        secho(f"{indent}hints rescued: {rate(figures['rescue'])}")
    for reason, count in list(figures["gate_reasons"].items())[:5]:
        secho(f"{indent}refused {count:,}: {reason}")
