"""Do hints pay? GSM8K through the gateway, with a live cheap model and recorded GPT-4 answers."""

import argparse
import asyncio
import gzip
import json
import statistics
from pathlib import Path
from random import Random
from typing import Any

import aiohttp

from bench.answer_cache import caching
from bench.gateway import KEY, ROOT, serving, shipped_config
from gates.base import Answer
from gates.comparing import agree
from serve_app.core.intervals import wilson
from serve_app.dialects.chat.reply import read_choice

Row = dict[str, Any]

OUT = ROOT / "bench" / "out"
_INSTRUCTION = "\nWork it out in a few short steps and finish with the answer as a number."
# A prior of 1 has the guard buy every hint, so that the experiment measures them and not the guard.
_HINT = {"enabled": True, "share": 0.3, "expected_output_tokens": 120, "rescue_prior": 1, "form": "prefill"}
_PLANS = {"cascade": {"enabled": False}, "reactive": _HINT, "proactive": _HINT | {"when": "proactive"}}
_GATES = {"arithmetic": ["truncated", "arithmetic"], "agreement": ["truncated", "arithmetic", "agreement"]}
_KINDS = {
    f"{gates}.{plan}": {"gates": _GATES[gates], "hint": hint}
    for gates in _GATES
    for plan, hint in _PLANS.items()
}


def _questions(source: Path, count: int) -> list[Row]:
    with gzip.open(source) as lines:
        rows = Random(0).sample([row for row in map(json.loads, lines) if not row["contaminated"]], count)
    for row in rows:
        row["messages"][0]["content"] += _INSTRUCTION
    return rows


def _config(cheap_url: str, model: str, pairs: Path) -> Any:
    config = shipped_config()
    cheap = {"api": "openai", "model": model, "base_url": cheap_url, "server": "ollama", "timeout_s": 3600}
    strong = {"api": "recorded", "model": "gpt-4", "pairs": str(pairs)}
    config["applications"][0]["args"] |= {
        "models": {
            "cheap": cheap | {"price": {"input": 0.2, "output": 1.2}},
            "strong": strong | {"price": {"input": 2, "output": 12}},
        },
        "kinds": {
            "default": {"cheap": "cheap", "strong": "strong", "mode": "cascade", "learn": False},
            **_KINDS,
        },
        "aliases": {},
    }
    return config


def share(hits: list[bool]) -> str:
    low, high = wilson(sum(hits), len(hits))
    return f"{sum(hits) / len(hits):.0%} ({low:.0%} to {high:.0%})" if hits else ""


def _is_right(reply: Row, row: Row) -> bool:
    return bool(agree(read_choice(reply["choices"][0]), Answer(row["reference"])))


def _summary(name: str, replies: list[Row], rows: list[Row]) -> str:
    costs = [1000 * reply["hintgate"]["cost_usd"] for reply in replies]
    margin = 1.96 * statistics.stdev(costs) / len(costs) ** 0.5
    right = list(map(_is_right, replies, rows))
    retried = [
        (reply["hintgate"]["outcome"] == "shepherded", is_right)
        for reply, is_right in zip(replies, right, strict=True)
        if any(attempt["stage"] == "retry" for attempt in reply["hintgate"]["attempts"])
    ]
    cells = (
        name,
        share(right),
        f"${statistics.mean(costs):.2f} ± {margin:.2f}",
        len(retried) or "",
        share([passed for passed, _ in retried]),
        share([is_right for passed, is_right in retried if passed]),
    )
    return f"| {' | '.join(map(str, cells))} |"


async def main(options: argparse.Namespace) -> None:
    rows, pairs = _questions(options.pairs, options.questions), OUT / "questions.jsonl"
    async with caching(options.upstream, options.answers) as cheap_url:
        pairs.parent.mkdir(exist_ok=True)
        pairs.write_text("".join(json.dumps(row) + "\n" for row in rows))
        session = aiohttp.ClientSession(
            headers={"authorization": f"Bearer {KEY}"},
            connector=aiohttp.TCPConnector(limit=4),
            timeout=aiohttp.ClientTimeout(),
        )
        with serving(_config(cheap_url, options.model, pairs), {}) as gateway:

            async def ask(model: str, row: Row) -> Row:
                body = {"model": model, "messages": row["messages"], "temperature": 0}
                async with session.post(
                    f"{gateway.url}/v1/chat/completions", json=body, raise_for_status=True
                ) as sent:
                    reply: Row = await sent.json()
                assert not any("error" in attempt for attempt in reply["hintgate"]["attempts"]), reply[
                    "hintgate"
                ]
                return reply

            print("| Policy | Right | Per 1,000 | Hinted | Passed | Of those, right |\n" + "|---" * 6 + "|")
            async with session:
                for model in ("cheap", "strong", *(f"auto/{kind}" for kind in _KINDS)):
                    print(
                        _summary(model, await asyncio.gather(*(ask(model, row) for row in rows)), rows),
                        flush=True,
                    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="gsm8k_mixtral_gpt4.jsonl.gz")
    parser.add_argument(
        "--upstream",
        default="http://127.0.0.1:11434/v1",
        help="a server that continues a last assistant turn",
    )
    parser.add_argument("--model", default="smollm2")
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--answers", type=Path, default=OUT / "answers.jsonl")
    asyncio.run(main(parser.parse_args()))
