"""`mode: auto` at its defaults and prices of ten to one: by `replay --online`, or through the served graph."""

import argparse
import asyncio
import json
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from bench.gateway import KEY, Gateway, serving, shipped_config
from bench.labelled_traffic import PRICES, LabelledProvider, loss_of, prose, send, with_hints
from serve_app.config.settings import Settings
from serve_app.learning.online import OnlineReplay
from serve_app.learning.playback import Playback, Recording, request_of
from serve_app.providers.pairs import Pair, read_pairs

REQUESTS = 6000
_TURNS_BAD_AT = 4000


def _hinted(rescues: float, harms: float, seed: int) -> list[Pair]:
    return with_hints(prose(REQUESTS, 0, 0, seed), rescues, harms, seed)


_MADE_UP: dict[str, Callable[[int], list[Pair]]] = {
    "worse": partial(prose, REQUESTS, 0.4, 0),
    "level": partial(prose, REQUESTS, 0.03, 0.03),
    "turning": lambda seed: (
        prose(_TURNS_BAD_AT, 0.03, 0.03, seed) + prose(REQUESTS - _TURNS_BAD_AT, 0.4, 0, seed + 1000)
    ),
    "rescuing": partial(_hinted, 0.9, 0),
    "harming": partial(_hinted, 0.6, 0.3),
    "useless": partial(_hinted, 0.2, 0),
}


def _settings() -> Settings:
    models = {name: {"api": "openai", "model": name, "price": price} for name, price in PRICES.items()}
    kinds = {"default": {"cheap": "cheap", "strong": "strong"}}
    return Settings.model_validate({"models": models, "kinds": kinds, "allow_anonymous": True})


async def replay_online(
    settings: Settings, pairs: Iterable[Pair], seeds: Iterable[int], *, draw: bool, requests: int = REQUESTS
) -> list[dict[str, Any]]:
    """What each seed came to."""
    playback = Playback(settings, "default")
    rows = [Recording(playback, pair, await request_of(pair, Path(), 0)) for pair in pairs]
    runs = (OnlineReplay(playback, seed) for seed in seeds)
    return [await run.run(run.drawn(rows, requests) if draw else rows, requests, None) for run in runs]


def _spread(values: list[float], layout: str) -> str:
    return f"{median(values):{layout}} ({max(values):{layout}})" if values else "-"


def _print_runs(name: str, runs: list[dict[str, Any]]) -> None:
    back = [
        next(
            (c["after"] for c in run["changes"] if c["state"] != "live" and c["after"] > _TURNS_BAD_AT),
            REQUESTS,
        )
        - _TURNS_BAD_AT
        for run in runs
        if name == "turning" and run["live_after"]
    ]
    cells = (
        name,
        f"{sum(run['loss']['mean'] <= run['max_loss'] for run in runs)} of {len(runs)}",
        _spread([run["loss"]["mean"] for run in runs], ".1%"),
        sum(run["state"] == "live" for run in runs),
        _spread([run["live_after"] for run in runs if run["live_after"]], ",.0f"),
        _spread([run["cost_ratio"] for run in runs], ".2f"),
        _spread([run["last_third"]["cost_ratio"] for run in runs], ".3f"),
        _spread(back, ",.0f"),
    )
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _replay_all(folder: Path, seeds: range, only: list[str]) -> None:
    print(
        "| Traffic | Within the limit | Loss | Live at the end | Live after | Cost | Last third | Back after |"
    )
    for name, made in _MADE_UP.items():
        if not only or name in only:
            _print_runs(
                name, [asyncio.run(replay_online(_settings(), made(s), [s], draw=False))[0] for s in seeds]
            )
    for path in sorted(folder.glob("*.jsonl.gz")):
        name = path.name.partition(".")[0]
        if "tasks_only" not in name and (not only or name in only):
            _print_runs(name, asyncio.run(replay_online(_settings(), read_pairs(path), seeds, draw=True)))


def _serve_all(gateway: Gateway, provider: LabelledProvider, traffic: dict[str, list[Pair]]) -> None:
    print(
        "| Traffic | Loss | First cheap answer | Last cheap answer | Cost | Last third | Report / bill | State |"
    )
    for kind, pairs in traffic.items():
        receipts = asyncio.run(send(gateway.url, KEY, provider.requests(kind, pairs)))
        time.sleep(3)  # For the last shadows to reach the ledger.
        report = json.loads(gateway.hintgate("report", "--config", "config.yaml", "--json"))
        cheap = [number for number, receipt in enumerate(receipts) if receipt["served_by"] == "cheap"]
        loss = sum(loss_of(pairs[n], receipts[n]["outcome"]) for n in cheap) / len(pairs)
        whole, last = (
            sum(map(provider.cost_usd.__getitem__, tickets))
            / sum(map(provider.strong_alone_usd.__getitem__, tickets))
            for tickets in (provider.tickets(kind), provider.tickets(kind)[-REQUESTS // 3 :])
        )
        found = report["kinds"][kind]
        print(
            f"| {kind} | {loss:.1%} | {cheap[:1]} | {cheap[-1:]} | {whole:.2f} | {last:.3f} | "
            f"{found['cost_usd'] / provider.billed_usd[kind]:.6f} | {found['state']}: {found['reason']} |",
            flush=True,
        )


def _served(folder: Path, seed: int, only: list[str]) -> None:
    provider, traffic = LabelledProvider(), {name: made(seed) for name, made in _MADE_UP.items()}
    provider.judges = {"first": "first", "down": "down"}
    traffic |= dict.fromkeys(provider.judges, traffic["level"])
    traffic["gsm8k"] = Random(seed).choices(
        list(read_pairs(folder / "gsm8k_json_4omini_4o.jsonl.gz")), k=REQUESTS
    )
    config = shipped_config()
    application = config["applications"][0]
    kinds: dict[str, Any] = {"default": {"cheap": "cheap", "strong": "strong"}} | {
        kind: {} for kind in traffic
    }
    application["args"] |= {"models": provider.models(), "kinds": kinds, "aliases": {}}
    for deployment in application["deployments"]:
        replicas = 2 if deployment["name"] == "Router" else 1
        deployment["autoscaling_config"] |= {"min_replicas": replicas, "max_replicas": replicas}
    with provider.serving(), serving(config, {}) as gateway:
        _serve_all(gateway, provider, {k: v for k, v in traffic.items() if not only or k in only})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="the folder of recordings")
    parser.add_argument("--served", action="store_true", help="one seed, with two Routers")
    parser.add_argument("--seed", type=int, default=100, help="the first")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="*", default=[])
    options = parser.parse_args()
    if options.served:
        _served(options.pairs, options.seed, options.only)
    else:
        _replay_all(options.pairs, range(options.seed, options.seed + options.seeds), options.only)


if __name__ == "__main__":
    main()
