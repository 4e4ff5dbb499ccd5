"""Times the command line, on a ledger of a million tagged rows and on 100,000 pairs."""

import argparse
import gzip
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median

import yaml

from bench import large_ledger
from bench.gateway import BIN
from bench.traffic import Traffic, callers
from gates.reading.features import features
from serve_app.cascade.difficulty import excerpt, score, shipped_weights
from serve_app.config.serve_file import load
from serve_app.config.settings import LedgerSettings, Settings
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from serve_app.learning.grading import answer_of
from serve_app.ledger.records import Record, RequestRecord
from serve_app.ledger.shipper import flushed, ship
from serve_app.ledger.spool import Spool
from serve_app.ledger.totals import HOUR_S
from serve_app.providers.pairs import read_pairs

_PAIRS = 100_000
_SHIPPED_AT_ONCE = 500


def _time(*arguments: str, runs: int = 5) -> None:
    durations_s, cpu_s, peak_mb = [], [], 0.0
    for _ in range(runs):
        started = time.perf_counter()
        process = subprocess.Popen(
            [BIN / "hintgate", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, arguments
        durations_s.append(time.perf_counter() - started)
        cpu_s.append(usage.ru_utime + usage.ru_stime)
        peak_mb = usage.ru_maxrss / 1000
    took = f"{median(durations_s):.2f} s ({median(cpu_s):.2f} of CPU)"
    print(f"| `hintgate {' '.join(arguments)}` | {took} | {peak_mb:.0f} MB |", flush=True)


def _time_in_process(name: str, work: Callable[[], object], count: int) -> None:
    started = time.process_time()
    work()
    print(f"| {name} | {(time.process_time() - started) / count * 1e6:.0f} µs | |", flush=True)


def _time_shipping(name: str, ledger: LedgerSettings, records: list[Record]) -> None:
    spool = Spool(Path("spool"))
    with flushed(ledger) as store:

        def record_all() -> None:
            for number, record in enumerate(records, 1):
                spool.append(record)
                if number % _SHIPPED_AT_ONCE == 0:
                    ship(spool, store)

        _time_in_process(f"Spooling and shipping a record, {name}", record_all, len(records))


def _time_pairs(pairs: Path) -> None:
    with gzip.open(pairs) as source, Path("many.jsonl").open("wb") as many:
        many.writelines(islice(cycle(source), _PAIRS))
    _time("tune", str(pairs), "--config", "config.yaml", "--out", "tuned", "--max-samples", "2", runs=1)
    _time("replay", "many.jsonl", "--config", "tuned/config.yaml", runs=1)

    cases = [(read_request(CHAT, pair.request()).view, answer_of(pair.cheap)) for pair in read_pairs(pairs)]
    weights = shipped_weights()
    _time_in_process(
        "The bucketer",
        lambda: [score(weights, excerpt(request.question)) for request, _ in cases],
        len(cases),
    )
    _time_in_process("The risk gate's features", lambda: [features(*case) for case in cases], len(cases))


def _time_ledger(settings: Settings) -> None:
    large_ledger.fill(settings)
    _time("report", "--config", "config.yaml", "--json", runs=3)
    for by in ("key", "user", "session", "tag:feature"):
        _time("report", "--config", "config.yaml", "--json", "--by", by, runs=3)
    _time("report", "--config", "config.yaml", "--html", "report.html", runs=3)
    _time("keys", "list", "--config", "config.yaml", "--json", runs=3)

    traffic = Traffic(settings, Random(), callers(Random(), large_ledger.USERS, large_ledger.KEYS))
    last_hour = traffic.records(20_000, time.time() - HOUR_S, time.time())
    records: list[Record] = [record for record in last_hour if isinstance(record, RequestRecord)]
    _time_shipping("tagged and of 10,000 keys", settings.ledger, records)
    with large_ledger.served(settings, LedgerSettings(url="sqlite:///empty.db")) as url:
        large_ledger.time_requests(url, "on an empty ledger")
    with large_ledger.served(settings, settings.ledger) as url:
        large_ledger.time_pages(url)
        large_ledger.time_requests(url, "on the large ledger")
        for name, pause_s in (("a second apart", 1), ("back to back", 0)):
            with large_ledger.opening_pages(url, pause_s):
                large_ledger.time_requests(url, f"while pages open {name}")


def main(pairs: Path | None, ledger_url: str) -> None:
    os.environ |= {"OPENAI_API_KEY": "unused", "HINTGATE_KEY": "unused"}
    Path("config.yaml").write_text(yaml.safe_dump(large_ledger.config_for(ledger_url)))
    _time("--help")
    _time("check", "config.yaml")
    _time("estimate")
    if pairs:
        _time_pairs(pairs)
    _time_ledger(load(Path("config.yaml")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="?", type=lambda text: Path(text).absolute())
    parser.add_argument(
        "--ledger", default="sqlite:///ledger.db", help="an empty database, or one that this has filled"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(options.pairs, options.ledger)
