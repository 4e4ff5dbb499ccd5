"""Times hintgate and the LiteLLM proxy in turn against one provider. Needs `wrk`."""

import argparse
import asyncio
import json
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from statistics import median

import httpx
import psutil

from bench import clients, contestants
from bench.clients import Figures
from bench.gateway import Gateway, family, memory_mb
from bench.instant_provider import STREAM_CHUNKS
from bench.workloads import Workload, workloads
from serve_app.config_file import DEPLOYMENTS

Results = dict[str, list[Figures]]

_MAIN, _ALONE, _STREAMS = "12 KB with a schema", "one connection", "500-chunk streams"
_IDLE, _AFTER, _RESTED = "idle", "right after the last row", "30 s later"
_UNDER_LOAD = {"after 15 s of the 12 KB load": 15, "after 45 s more": 45}
_WORKER_COUNTS = (1, 2, 3)


def _time_all(
    url: str, process: subprocess.Popen[bytes], loads: dict[str, Workload], options: argparse.Namespace
) -> Results:
    time.sleep(10)
    results: Results = {}

    def weigh(moment: str) -> None:
        results[moment] = [{"mb": memory_mb(process)}]

    weigh(_IDLE)
    for moment, seconds in _UNDER_LOAD.items():
        clients.closed_loop(url, loads[_MAIN], seconds)
        weigh(moment)
    for name, workload in loads.items():
        clients.closed_loop(url, workload, 2)
        results[name] = []
        for _ in range(options.rounds):
            time.sleep(1)  # The requests that wrk abandons must not weigh on the next round.
            results[name].append(clients.closed_loop(url, workload, options.seconds))
        time.sleep(2)
    results["first token"] = [asyncio.run(clients.first_token(url)) for _ in range(options.rounds)]
    results["in flight"] = [asyncio.run(clients.many_in_flight(url, loads[_MAIN]))]
    weigh(_AFTER)
    time.sleep(30)
    weigh(_RESTED)
    return results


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
    """Medians; the ratio's spread runs from the least to the most that any two rounds give."""
    a, b = list(map(read, ours)), list(map(read, theirs))
    failed = [int(sum(figures.get("failed", 0) for figures in side)) for side in (ours, theirs)]
    ratio = f"{median(a) / median(b):.2f} ({min(a) / max(b):.2f} to {max(a) / min(b):.2f})"
    return f"| {name} | {median(a):,.1f} | {median(b):,.1f} | {ratio} | {failed[0]}, {failed[1]} |"


def _print_table(ours: Results, theirs: Results, direct: Results, loads: dict[str, Workload]) -> None:
    def row(title: str, name: str, figure: str, scale: float = 1) -> None:
        floor = direct[name][0][figure] if name in direct else 0
        print(_row(title, ours[name], theirs.get(name) or ours[_MAIN], lambda f: (f[figure] - floor) * scale))

    print("| Workload | hintgate | LiteLLM | Ratio (spread) | Failed |\n|---|--:|--:|--:|--:|")
    for name, workload in loads.items():
        if name == _ALONE:
            row(f"{name}, added p50 ms", name, "p50_ms")
            row(f"{name}, added p99 ms", name, "p99_ms")
        elif name == _STREAMS:
            row(f"{name}, chunks/s", name, "per_s", STREAM_CHUNKS)
        else:
            row(f"{name}, requests/s{' (against our chat route)' * workload.ours_only}", name, "per_s")
    row("first token, added ms", "first token", "p50_ms")
    row("2,000 in flight, added p99 ms", "in flight", "p99_ms")
    for name in (_IDLE, *_UNDER_LOAD, _AFTER, _RESTED):
        row(f"memory in MB, {name}", name, "mb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="LiteLLM's workers; by default its best of 1, 2 and 3")
    options = parser.parse_args()
    loads = workloads(options.seed)

    with contestants.instant_provider() as provider_url:
        direct = {
            _ALONE: [clients.closed_loop(provider_url, loads[_ALONE], 2)],
            "first token": [asyncio.run(clients.first_token(provider_url))],
        }
        workers = options.workers or _best_worker_count(provider_url, loads[_MAIN], options.seconds)
        with contestants.litellm(provider_url, workers) as (url, process):
            theirs = _time_all(url, process, {n: w for n, w in loads.items() if not w.ours_only}, options)
        with contestants.hintgate(provider_url) as gateway:
            ours = _time_all(gateway.url, gateway.process, loads, options)
            cpu_us = _cpu_us_a_request(gateway, loads[_MAIN], options.seconds)
            time.sleep(3)
            report = json.loads(gateway.hintgate("report", "--config", "config.yaml", "--json"))
        traces = httpx.get(f"{provider_url}/counts").json()["traces"]
    _print_table(ours, theirs, direct, loads)
    print(f"\nLiteLLM: {workers} workers. hintgate: {report['requests']:,} rows, {traces:,} traces.")
    print("CPU a request, in µs:", cpu_us)
    print("Outcomes:", {name: kind["outcomes"] for name, kind in report["kinds"].items()})


if __name__ == "__main__":
    main()
