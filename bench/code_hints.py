"""Do hints pay on code? HumanEval through the cascade, with a live cheap model and recorded GPT-4 answers."""

import argparse
import asyncio
import sys
from collections.abc import Iterable
from pathlib import Path
from random import Random
from statistics import mean, quantiles
from typing import Any, NamedTuple

import msgspec

from bench.answer_cache import caching
from bench.hints import OUT, share
from bench.humaneval import Problem, problems
from gates.base import Request
from gates.tests import Tests
from serve_app.cascade.drafts import Draft
from serve_app.cascade.flow import cascade
from serve_app.cascade.planner import Situation
from serve_app.cascade.policy import models_of, policy_of
from serve_app.cascade.run import Run
from serve_app.cascade.stages import LocalGates
from serve_app.config.serve_file import parse_settings
from serve_app.config.settings import Settings
from serve_app.core.usage import count_tokens
from serve_app.learning.buying.calls import DirectCalls
from serve_app.learning.playback import request_of

Prices = dict[str, tuple[float, float]]

_PAPER: Prices = {"cheap": (0, 0), "again": (0, 0), "strong": (0.59, 0.79)}
_TODAY: Prices = {"cheap": (0.2, 1.2), "again": (0.2, 1.2), "strong": (2, 12)}
_POLICIES: dict[str, dict[str, Any]] = {
    "Cheap alone": {"gates": []},
    "Strong alone": {"mode": "strong"},
    "Cascade": {},
    "Plain retry": {"cheap": ["cheap", "again"]},
    "Text, 30%": {"hint": {"form": "text", "share": 0.3}},
    "Prefill, 30%": {"hint": {"form": "prefill", "share": 0.3}},
    "Prefill, 60%": {"hint": {"form": "prefill", "share": 0.6}},
}
_KINDS = {name: f"policy{number}" for number, name in enumerate(_POLICIES)}
_RESAMPLES = 2000


class Graded(NamedTuple):
    drafts: list[Draft]
    served: Draft
    is_right: bool

    @property
    def is_unanswered(self) -> bool:
        """Whether the cheap model's last call had no kept answer."""
        written = [draft.reply.completion for draft in self.drafts if draft.model.name != "strong"]
        return any(last and not last.answers[0].text for last in written[-1:])

    @property
    def rescue(self) -> list[Draft]:
        """The calls between a refused first answer and the strong model's whole one."""
        return [draft for draft in self.drafts[1:] if draft.call.stage != "strong"]


def _settings(cheap_url: str, pairs: Path, answer_tokens: int) -> Settings:
    """A free cheap model and a prior of 1 have the guard buy every hint, so that hints are what is measured."""
    cheap = {"api": "openai", "model": "smollm3", "base_url": cheap_url, "server": "llama.cpp"}
    models: dict[str, dict[str, Any]] = {
        name: cheap | {"timeout_s": 86400, "params": {"temperature": temperature, "max_tokens": 384}}
        for name, temperature in (("cheap", 0), ("again", 0.7))
    }
    models["strong"] = {"api": "recorded", "model": "gpt-4", "pairs": str(pairs)}
    for name, (input_usd, output_usd) in _PAPER.items():
        models[name]["price"] = {"input": input_usd, "output": output_usd}
    plain = {"cheap": "cheap", "strong": "strong", "mode": "cascade", "learn": False}
    kinds: dict[str, Any] = {"default": plain}
    for name, policy in _POLICIES.items():
        hint = {"enabled": "hint" in policy, "rescue_prior": 1, "expected_output_tokens": answer_tokens}
        kinds[_KINDS[name]] = {
            **plain,
            "gates": ["truncated", "tests"],
            **policy,
            "hint": hint | policy.get("hint", {}),
        }
    return parse_settings({"models": models, "kinds": kinds, "allow_anonymous": True})


async def _play(settings: Settings, chosen: list[Problem], concurrency: int) -> dict[str, list[Graded]]:
    """Every policy's answer to every problem, graded by the hidden tests."""
    calls = DirectCalls(models_of(settings).values(), concurrency)
    await (gates := LocalGates(settings.kinds)).start()
    stages, grader = calls.stages._replace(gates=gates), Tests(timeout_s=20)
    graded: dict[str, dict[int, Graded]] = {name: {} for name in _POLICIES}

    async def play(number: int) -> None:
        pair, hidden = chosen[number]
        request = await request_of(pair, Path(str(pair.id)), 1)
        is_right: dict[str, bool] = {}
        for name, kind in _KINDS.items():
            run = Run(stages, Situation(policy_of(settings, kind), request, Random(0)))
            served, drafts = (await cascade(run)).draft, run.situation.drafts
            if failures := [draft.failure for draft in drafts if draft.failure]:
                raise RuntimeError(f"{pair.id}, {name}: {failures}")
            if (answer := served.answers[0]).text not in is_right:
                is_right[answer.text] = not (await grader.check(Request(tests=hidden), answer)).reason
            graded[name][number] = Graded(drafts, served, is_right[answer.text])
        print(f"{pair.id} is done", file=sys.stderr)

    await calls.each(range(len(chosen)), play)
    await calls.close()
    return {name: [row for _, row in sorted(rows.items())] for name, rows in graded.items()}


def _cost(drafts: Iterable[Draft], prices: Prices) -> float:
    """In millionths of a dollar, with no discount for cached input."""
    return sum(
        draft.reply.usage.input_tokens * prices[draft.model.name][0]
        + draft.reply.usage.output_tokens * prices[draft.model.name][1]
        for draft in drafts
    )


def _ratio(rows: list[Graded], baseline: list[Graded], prices: Prices) -> str:
    """Of two policies' costs, with a 95% interval from resampling the problems."""
    costs = [(_cost(a.drafts, prices), _cost(b.drafts, prices)) for a, b in zip(rows, baseline, strict=True)]

    def ratio(sample: list[tuple[float, float]]) -> float:
        return sum(own for own, _ in sample) / sum(other for _, other in sample)

    random = Random(0)
    samples = (random.choices(costs, k=len(costs)) for _ in range(_RESAMPLES))
    # With a free cheap model, a few problems can cost the baseline nothing.
    low, *_, high = quantiles((ratio(each) for each in samples if any(other for _, other in each)), n=40)
    return f"{ratio(costs):.2f} ({low:.2f} to {high:.2f})"


def _rescues(rows: list[Graded], graded: dict[str, list[Graded]]) -> list[object]:
    tried = [(row, strong) for row, strong in zip(rows, graded["Strong alone"], strict=True) if row.rescue]
    rescued = [row for row, _ in tried if row.served in row.rescue]
    break_even = (
        sum(_cost(row.rescue, prices) for row, _ in tried) / sum(_cost(s.drafts, prices) for _, s in tried)
        for prices in (_PAPER, _TODAY)
    )
    return [
        len(tried),
        sum(row.is_unanswered for row, _ in tried),
        sum(row.served.call.stage == "hint" for row in rescued),
        share([row.served in row.rescue for row, _ in tried]),
        f"{sum(row.is_right for row in rescued)} of {len(rescued)}",
        ", ".join(f"{rate:.0%}" for rate in break_even),
        *(_ratio(rows, graded["Cascade"], prices) for prices in (_PAPER, _TODAY)),
    ]


def _print_table(headings: str, rows: Iterable[list[object]]) -> None:
    print(f"\n| {headings} |\n" + "|---" * (headings.count("|") + 1) + "|")
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |")


def _report(graded: dict[str, list[Graded]]) -> None:
    strong = graded["Strong alone"]
    print(f"{sum(row.is_unanswered for row in graded['Cheap alone'])} of {len(strong)} have no first answer.")
    _print_table(
        "Policy | Right | Cost, paper's prices | Cost, today's",
        (
            [
                name,
                share([row.is_right for row in rows]),
                *(_ratio(rows, strong, p) for p in (_PAPER, _TODAY)),
            ]
            for name, rows in graded.items()
        ),
    )
    _print_table(
        "Second try | Tried | Unanswered | Whole hints | Passed the gates | Of those, right | Break-even | "
        "Against the cascade, paper's prices | Today's",
        ([name, *_rescues(rows, graded)] for name, rows in graded.items() if any(row.rescue for row in rows)),
    )


async def main(options: argparse.Namespace) -> None:
    everything, pairs = problems(options.pairs), OUT / "humaneval.jsonl"
    answer_tokens = round(mean(count_tokens(problem.pair.strong.text or "") for problem in everything))
    prompt_tokens = mean(sum(count_tokens(m["content"]) for m in each.pair.messages) for each in everything)
    print(f"Prompts average {prompt_tokens:.0f} tokens, and the strong model's answers {answer_tokens}.")
    OUT.mkdir(exist_ok=True)
    pairs.write_bytes(msgspec.json.Encoder().encode_lines(problem.pair for problem in everything))
    async with caching(options.upstream, options.answers) as cheap_url:
        settings = _settings(cheap_url, pairs, answer_tokens)
        _report(await _play(settings, everything[: options.problems], options.concurrency))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="humaneval_gpt35_gpt4.jsonl.gz")
    parser.add_argument("--upstream", help="llama.cpp's server; without it, only kept answers are used")
    parser.add_argument("--problems", type=int, help="only so many, drawn at random")
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--answers", type=Path, default=OUT / "code_answers.jsonl")
    asyncio.run(main(parser.parse_args()))
