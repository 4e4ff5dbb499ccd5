"""The `hintgate` command. Each command imports what it needs, so that all of them start quickly."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from serve_app.core.errors import UserError, needs_extra

if TYPE_CHECKING:
    from serve_app.config.settings import Settings
    from serve_app.providers.pairs import Pair

commands = typer.Typer(
    help="An LLM gateway that asks a cheap model first and checks the answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ConfigArgument = Annotated[Path, Argument(metavar="CONFIG", help="A Serve config file.")]
Config = Annotated[Path, Option(help="A Serve config file.")]
Pairs = Annotated[Path, Argument(metavar="PAIRS", help="Recorded pairs: JSON Lines, plain or .gz.")]
Kind = Annotated[str, Option(help="The kind whose models and gates to use.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Chart = Annotated[Path | None, Option(help="Also draw the chart in this SVG file.")]


def main() -> None:
    try:
        commands()
    except (UserError, OSError) as error:
        sys.exit(str(error))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hintgate {version('hintgate')}")
        raise typer.Exit


@commands.callback()
def _options(
    version: Annotated[bool, Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def _show(result: dict[str, Any], as_json: bool, show: Callable[[dict[str, Any]], None]) -> None:
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show(result)


def _pairs(path: Path, description: str) -> Iterator[tuple[int, "Pair"]]:
    from serve_app.cli.terminal import with_progress
    from serve_app.providers.pairs import Pair, read_lines

    # Read through once first: that gives the bar its length, and finds a bad line before the work.
    total = sum(1 for _ in read_lines(path, Pair))
    return with_progress(read_lines(path, Pair), description, total)


@commands.command()
def init() -> None:
    """Write the starter configs to ./configs, keeping any that exist."""
    package = Path(__file__).parent.parent
    in_wheel, in_checkout = package / "starter_configs", package.parent / "configs"
    Path("configs").mkdir(exist_ok=True)
    for source in sorted((in_wheel if in_wheel.exists() else in_checkout).glob("*.yaml")):
        target = Path("configs", source.name)
        print(f"{'kept' if target.exists() else 'wrote'} {target}")
        if not target.exists():
            target.write_bytes(source.read_bytes())
    print("Next: hintgate run configs/prod.yaml")


def _checked(path: Path) -> tuple[Any, "Settings"]:
    """The whole config, and the gateway's settings in it."""
    from serve_app.config.serve_file import misses_disconnects, read_yaml, settings_in
    from serve_app.deployments.preflight import preflight

    config = read_yaml(path)
    preflight(settings := settings_in(config, path.parent))
    if misses_disconnects(config):
        print(
            "controller_options: HAProxy will miss callers who leave, and their model calls will run on. "
            "Copy RAY_SERVE_HAPROXY_BALANCE_ALGORITHM from the starter configs.",
            file=sys.stderr,
        )
    print(f"{path} is valid. Models: {', '.join(settings.models)}. Kinds: {', '.join(settings.kinds)}.")
    return config, settings


@commands.command()
def check(config: ConfigArgument) -> None:
    """Validate a config, its secrets, prices and gates, without starting Ray."""
    _checked(config)


@commands.command()
def run(config: ConfigArgument) -> None:
    """Check a config, fetch its embedded models, and serve it with Ray kept to this machine."""
    from tempfile import TemporaryDirectory

    from serve_app.cli.launch import is_listening, serve_run
    from serve_app.deployments.preflight import download_models

    whole, settings = _checked(config)
    port = (whole.get("http_options") or {}).get("port", 8000)
    # Serve would share the port with another gateway, and each would get half the requests.
    if is_listening(int(port)):
        raise UserError(f"http_options.port: {port} is in use")
    download_models(settings)
    with TemporaryDirectory() as home:
        raise typer.Exit(serve_run(config, Path(home), port))


@commands.command()
def force_strong(
    kinds: Annotated[list[str], Argument(help="Kinds, or '*' for all.")],
    off: Annotated[bool, Option("--off", help="Give them back to the cascade.")] = False,
    address: Annotated[str, Option(help="Ray's dashboard.")] = "http://127.0.0.1:8265",
    rayservice: Annotated[str | None, Option(help="Edit this RayService with kubectl instead.")] = None,
    namespace: Annotated[str, Option(help="The RayService's namespace.")] = "hintgate",
) -> None:
    """The kill switch: send kinds straight to the strong model, with no restart."""
    from serve_app.cli.kill_switch import flip_in_kubernetes, flip_in_serve, turning

    change = turning(kinds, on=not off)
    forced = (
        flip_in_kubernetes(rayservice, namespace, change) if rayservice else flip_in_serve(address, change)
    )
    print(f"Forced to the strong model: {', '.join(forced) or 'nothing'}")


@commands.command()
def estimate(
    requests: Annotated[
        Path | None, Argument(metavar="[REQUESTS]", help="JSON Lines of chat requests or pairs.")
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
        Literal["text", "prefill"] | None, Option(help="[default: the kind's, or text]")
    ] = None,
    cache_share: Annotated[float, Option(min=0, max=1, help="The share of the prompt that is cached.")] = 0,
    as_json: AsJson = False,
    chart: Chart = None,
) -> None:
    """Break-evens and the monthly cost of each policy, for a workload shape or a file of requests."""
    from serve_app.cli.terminal import show_estimate
    from serve_app.core.call import HintChoice
    from serve_app.learning import estimate as estimating

    pairing = estimating.pairing_in(config, kind) if config else estimating.pairing_of(cheap, strong)
    hint = HintChoice(
        hint_form or pairing.hint.form, pairing.hint.share if hint_share is None else hint_share
    )
    rescue_rate = pairing.rescue_prior if rescue_rate is None else rescue_rate
    scenario = estimating.Scenario(pairing, monthly_requests, escalation_rate, cache_share, hint, rescue_rate)
    shapes = estimating.shapes_in(requests, output_tokens) if requests else {(input_tokens, output_tokens): 1}
    result = estimating.estimate(scenario, shapes)
    if chart:
        from serve_app.dashboard.charts import monthly_costs

        chart.write_bytes(monthly_costs(result["monthly_usd"]))
    _show(result, as_json, show_estimate)


@commands.command()
def report(
    config: Config,
    days: Annotated[int | None, Option(min=1, help="Only the last so many UTC days.")] = None,
    request: Annotated[str | None, Option(help="Print this request's row instead.")] = None,
    as_json: AsJson = False,
    html: Annotated[Path | None, Option(help="Also write the dashboard's page to this file.")] = None,
) -> None:
    """Spend, savings, outcomes and latency, from the ledger."""
    from serve_app.cli.terminal import show_report
    from serve_app.config.serve_file import load
    from serve_app.ledger import shipper
    from serve_app.reports import queries
    from serve_app.reports.report import build_report

    settings = load(config)
    with shipper.flushed(settings.ledger) as store:
        if html:
            from serve_app.dashboard.page import render_page

            html.write_text(render_page(settings, store, days, request, served=False), encoding="utf-8")
        if request is None:
            _show(found := build_report(settings, store, days), as_json, show_report)
            if not found["requests"]:
                print(f"The ledger that was read is {store.engine.url.database}.", file=sys.stderr)
        elif row := queries.find_request(store, request):
            print(json.dumps(row, indent=2))
        else:
            raise UserError(f"no request has the id {request}")


@commands.command()
def export(
    config: Config,
    kind: Annotated[str, Option(help="A kind with `store_content: true`.")],
    out: Annotated[typer.FileBinaryWrite, Option(help="Where to write.", lazy=True)] = "-",  # type: ignore[assignment]
) -> None:
    """Recorded pairs from a kind's shadow and audit traffic."""
    from serve_app.cascade.policy import kind_in
    from serve_app.config.serve_file import load
    from serve_app.ledger import shipper
    from serve_app.reports import queries

    settings, count = load(config), 0
    with shipper.flushed(settings.ledger) as store:
        for pair in queries.stored_pairs(store, kind):
            out.write(f"{pair}\n".encode())
            count += 1
    if not count:
        kind_in(settings, kind)
        raise UserError(
            f"`{kind}` has no stored pairs. It needs `store_content: true`, and `mode: shadow` or an audit."
        )
    print(f"Exported {count:,} pairs.", file=sys.stderr)


@commands.command()
def flush(config: Config) -> None:
    """Ship what stopped Routers left in this machine's spool to the ledger."""
    from serve_app.config.serve_file import load
    from serve_app.ledger.shipper import flushed

    with flushed(load(config).ledger):
        print("Nothing that a stopped Router wrote is left in the spool.")


@commands.command()
def replay(
    pairs: Pairs,
    config: Config,
    kind: Kind = "default",
    as_json: AsJson = False,
    rows: Annotated[Path | None, Option(help="Write each row's id, outcome, cost_usd and risk here.")] = None,
    chart: Chart = None,
) -> None:
    """Run recorded pairs through the real cascade, with no Ray and no provider."""
    import asyncio

    from serve_app.cli.terminal import show_replay
    from serve_app.config.serve_file import load
    from serve_app.learning import replay as replaying
    from serve_app.learning.playback import Playback

    playback, numbered = Playback(load(config), kind), _pairs(pairs, "Replaying")
    if rows and rows.exists() and rows.samefile(pairs):
        raise UserError("--rows would overwrite the pairs")
    with ExitStack() as stack:
        file = stack.enter_context(rows.open("w", encoding="utf-8")) if rows else None
        on_row = (lambda row: print(json.dumps(row), file=file)) if file else None
        result = asyncio.run(replaying.replay(playback, pairs, numbered, on_row))
    if chart and result["curve"]:
        from serve_app.dashboard.charts import cost_against_quality

        chart.write_bytes(cost_against_quality(result))
    _show(result, as_json, show_replay)


@commands.command()
def tune(
    pairs: Pairs,
    config: Config,
    out: Annotated[Path, Option(help="The folder for config.yaml and its weights.")],
    kind: Kind = "default",
    max_samples: Annotated[
        int | None, Option(min=1, max=17, help="Cheap answers a request may use, the first included.")
    ] = None,
    quality: Annotated[
        float, Option(min=0, max=1, help="The share of the strong model's accuracy to keep.")
    ] = 0.98,
    as_json: AsJson = False,
) -> None:
    """Fit a kind's risk gate and bucketer, and write the cheapest policy that keeps its quality."""
    from importlib.util import find_spec

    if not find_spec("sklearn"):
        raise UserError(f"`hintgate tune` {needs_extra('tune')}")
    from serve_app.cli.terminal import show_tuning
    from serve_app.learning.tuned_config import tune_config

    result = tune_config(
        config, kind, pairs, _pairs(pairs, "Reading"), out, quality=quality, max_answers=max_samples
    )
    _show(result, as_json, show_tuning)
    print(f"Wrote {out / 'config.yaml'}", file=sys.stderr)
