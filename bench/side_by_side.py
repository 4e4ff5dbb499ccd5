"""Times hintgate and the LiteLLM proxy in turn against one provider. Needs `wrk`."""

import argparse
import asyncio
import json
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from statistics import median

import httpx
import psutil

from bench import clients, contestants
from bench.clients import Figures
from bench.gateway import Gateway, eventually, family, memory_mb
from bench.instant_provider import STREAM_CHUNKS
from bench.workloads import Workload, workloads
from serve_app.config.serve_file import DEPLOYMENTS

Results = dict[str, list[Figures]]
Measure = Callable[[str], Figures]

_MAIN, _ALONE, _STREAMS = "12 KB with a schema", "one connection", "500-chunk streams"
_FIRST_TOKEN, _IN_FLIGHT = "first token", "in flight"
_MEMORY = "memory"
_IDLE, _AFTER, _RESTED = "idle", "right after the last row", "100 s later"
_UNDER_LOAD = {"after 15 s of the 12 KB load": 15, "after 45 s more": 45}
_LIVE = "a live kind"
_WORKER_COUNTS = (1, 2, 3)


class _Side:
    def __init__(self, url: str, process: subprocess.Popen[bytes]) -> None:
        self.url = url
        self.process = process
        self.results: Results = defaultdict(list)

    def run(self, measure: Measure) -> Figures:
        figures = measure(self.url)
        time.sleep(1)  # The requests that wrk abandons must not weigh on the next round.
        return figures

    def _weigh(self, moment: str) -> None:
        self.results[moment] = [{"mb": memory_mb(self.process)}]

    def settle_in(self, workload: Workload, rows: list[str]) -> None:
        if _MEMORY not in rows:
            self.run(partial(clients.closed_loop, workload=workload, seconds=3))
            return
        time.sleep(10)
        self._weigh(_IDLE)
        for moment, seconds in _UNDER_LOAD.items():
            clients.closed_loop(self.url, workload, seconds)
            self._weigh(moment)

    def fill_and_rest(self, workload: Workload, rows: list[str]) -> None:
        if _IN_FLIGHT in rows:
            self.results[_IN_FLIGHT] = [asyncio.run(clients.many_in_flight(self.url, workload))]
        if _MEMORY in rows:
            self._weigh(_AFTER)
            time.sleep(100)
            self._weigh(_RESTED)


@contextmanager
def _frozen(side: _Side) -> Iterator[None]:
    members = family(side.process)

    def tell(what: signal.Signals) -> None:
        for member in members:
            with suppress(psutil.Error):
                member.send_signal(what)

    tell(signal.SIGSTOP)
    try:
        yield
    finally:
        tell(signal.SIGCONT)
        time.sleep(2)  # For the timers that fell due meanwhile.


def _alternate(ours: _Side, theirs: _Side, loads: dict[str, Workload], options: argparse.Namespace) -> None:
    """Round by round, since a machine's speed drifts. An idle Ray is not idle, so it is frozen meanwhile."""

    def run_theirs(name: str, measure: Measure) -> Figures:
        if name in loads and loads[name].ours_only:
            return ours.run(partial(clients.closed_loop, workload=loads[_MAIN], seconds=options.seconds))
        with _frozen(ours):
            return theirs.run(measure)

    measures: dict[str, Measure] = {
        name: partial(clients.closed_loop, workload=workload, seconds=options.seconds)
        for name, workload in loads.items()
    }
    measures[_FIRST_TOKEN] = lambda url: asyncio.run(clients.first_token(url))
    for name, measure in measures.items():
        for _ in range(options.rounds if name in options.only else 0):
            theirs.results[name].append(run_theirs(name, measure))
            ours.results[name].append(ours.run(measure))
            print(name, ours.results[name][-1], theirs.results[name][-1], file=sys.stderr, flush=True)


def _prove(gateway: Gateway, workload: Workload) -> None:
    """Sends new prompts until the kind is live, and has stopped comparing every request."""
    fresh = Workload(
        [workload.bodies[0] | {"messages": [{"role": "user", "content": "Invoice @N@"}]}], connections=4
    )

    def has_settled() -> bool:
        clients.closed_loop(gateway.url, fresh, 2)
        report = json.loads(gateway.hintgate("report", "--config", "config.yaml", "--json"))
        return bool((kind := report["kinds"]["proven"])["state"] == "live" and kind["compared_share"] < 1)

    eventually(has_settled, 120)


def _cpu_us_a_request(gateway: Gateway, workload: Workload, seconds: int) -> dict[str, int]:
    def used_us() -> Counter[str]:
        used: Counter[str] = Counter()
        for process in family(gateway.process):
            with suppress(psutil.Error):
                stage = next((name for name in DEPLOYMENTS if name in "".join(process.cmdline())), "the rest")
                used[stage] += round(1e6 * sum(process.cpu_times()[:2]))
        return used

    before = used_us()
    requests = clients.closed_loop(gateway.url, workload, seconds)["per_s"] * seconds
    return {stage: round(amount / requests) for stage, amount in (used_us() - before).items()}


def _best_worker_count(provider_url: str, workload: Workload, seconds: int) -> int:
    def per_s(workers: int) -> float:
        with contestants.litellm(provider_url, workers) as (url, _):
            clients.closed_loop(url, workload, 3)
            found = clients.closed_loop(url, workload, seconds)["per_s"]
        print(f"LiteLLM with {workers} workers: {found:.0f} a second", flush=True)
        return found

    return max(_WORKER_COUNTS, key=per_s)


def _row(name: str, ours: list[Figures], theirs: list[Figures], read: Callable[[Figures], float]) -> str:
    """Medians. Each round gives one ratio."""
    a, b = list(map(read, ours)), list(map(read, theirs))
    failed = [int(sum(figures.get("failed", 0) for figures in side)) for side in (ours, theirs)]
    ratios = [one / other for one, other in zip(a, b, strict=True)]
    ratio = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    return f"| {name} | {median(a):,.1f} | {median(b):,.1f} | {ratio} | {failed[0]}, {failed[1]} |"


def _print_table(ours: Results, theirs: Results, direct: Results, loads: dict[str, Workload]) -> None:
    def row(title: str, name: str, figure: str, scale: float = 1) -> None:
        floor = direct[name][0][figure] if name in direct else 0
        if name in ours:
            print(_row(title, ours[name], theirs[name], lambda f: (f[figure] - floor) * scale))

    print("| Workload | hintgate | LiteLLM | Ratio (spread) | Failed |\n|---|--:|--:|--:|--:|")
    for name, workload in loads.items():
        if name == _ALONE:
            row(f"{name}, added p50 ms", name, "p50_ms")
            row(f"{name}, added p99 ms", name, "p99_ms")
        elif name == _STREAMS:
            row(f"{name}, chunks/s", name, "per_s", STREAM_CHUNKS)
        else:
            row(f"{name}, requests/s{' (against our chat route)' * workload.ours_only}", name, "per_s")
    row("first token, added ms", _FIRST_TOKEN, "p50_ms")
    row("2,000 in flight, added p99 ms", _IN_FLIGHT, "p99_ms")
    for name in (_IDLE, *_UNDER_LOAD, _AFTER, _RESTED):
        row(f"memory in MB, {name}", name, "mb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="LiteLLM's workers; by default its best of 1, 2 and 3")
    rows = [*workloads(0), _FIRST_TOKEN, _IN_FLIGHT, _MEMORY]
    parser.add_argument("--only", nargs="+", choices=rows, default=rows, metavar="ROW", help="of %(choices)s")
    options = parser.parse_args()
    loads = workloads(options.seed)

    with contestants.instant_provider() as provider_url:
        direct = {
            _ALONE: [clients.closed_loop(provider_url, loads[_ALONE], 2)],
            _FIRST_TOKEN: [asyncio.run(clients.first_token(provider_url))],
        }
        workers = options.workers or _best_worker_count(provider_url, loads[_MAIN], options.seconds)
        with contestants.litellm(provider_url, workers) as started:
            (theirs := _Side(*started)).settle_in(loads[_MAIN], options.only)
            with contestants.hintgate(provider_url) as gateway:
                (ours := _Side(gateway.url, gateway.process)).settle_in(loads[_MAIN], options.only)
                if _LIVE in options.only:
                    _prove(gateway, loads[_LIVE])
                _alternate(ours, theirs, loads, options)
                cpu_us = _cpu_us_a_request(gateway, loads[_MAIN], options.seconds)
                ours.fill_and_rest(loads[_MAIN], options.only)
                report = json.loads(gateway.hintgate("report", "--config", "config.yaml", "--json"))
            theirs.fill_and_rest(loads[_MAIN], options.only)
        traces = httpx.get(f"{provider_url}/counts").json()["traces"]
    _print_table(ours.results, theirs.results, direct, loads)
    print(f"\nLiteLLM: {workers} workers. hintgate: {report['requests']:,} rows, {traces:,} traces.")
    print("CPU a request, in µs:", cpu_us)
    print("Outcomes:", {name: kind["outcomes"] for name, kind in report["kinds"].items()})


if __name__ == "__main__":
    main()
