"""Simulated models with known odds, for judging the planner."""

from dataclasses import dataclass
from random import Random

from gates.running.chain import Judgement
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.difficulty import BUCKETS, Difficulty
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.flow import cascade
from serve_app.cascade.planner import Situation
from serve_app.cascade.policy import policy_of
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.config.settings import Settings
from serve_app.core.usage import Usage
from serve_app.dialects.chat import CHAT
from serve_app.dialects.chat.assembly import new_completion
from serve_app.dialects.chat.usage import write_usage
from serve_app.dialects.reading import read_request
from serve_app.providers.client import priced

PRICES = {
    "cheap": {"input": 0.2, "output": 1.2, "cache_read": 0.02},
    "strong": {"input": 2, "output": 12, "cache_read": 0.2},
}
SHARES = (0.1, 0.2, 0.4, 0.6)


@dataclass
class World:
    passes: float = 0.5
    rescues: float = 0
    """The chance that a hint of at least `needs_share` saves a request that the cheap model fails."""
    needs_share: float = 0
    input_tokens: int = 300
    output_tokens: int = 1000
    cached: float = 0

    def usage(self, written, added=0):
        return Usage(self.input_tokens + added, round(written), round(self.input_tokens * self.cached))

    def _call_usd(self, model, written, added=0):
        price, usage = PRICES[model], self.usage(written, added)
        plain = usage.input_tokens - usage.cache_read_tokens
        return (
            plain * price["input"] + usage.cache_read_tokens * price["cache_read"] + written * price["output"]
        ) / 1e6

    def best_fixed_usd(self):
        """The expected cost of the best fixed plan, worked out without the planner's own code."""
        whole = self.output_tokens
        cheap, strong, fails = (
            self._call_usd("cheap", whole),
            self._call_usd("strong", whole),
            1 - self.passes,
        )
        plans = [strong, cheap + fails * strong]
        for share in SHARES:
            hinted = self._call_usd("strong", share * whole) + self._call_usd(
                "cheap", (1 - share) * whole, round(share * whole)
            )
            lost = 1 - self.rescues * (share >= self.needs_share)
            plans += [cheap + fails * (hinted + lost * strong), hinted + fails * lost * strong]
        return min(plans)


class Simulation:
    """The real cascade and planner. Hard requests come evenly, so that luck does not blur the cost."""

    def __init__(self, seed, **kind):
        models = {
            name: {"api": "openai", "model": name, "price": price, "quirks": {"prefill": True}}
            for name, price in PRICES.items()
        }
        kinds = {"default": {"cheap": "cheap", "strong": "strong", "mode": "cascade", **kind}}
        self.policy = policy_of(Settings(models=models, kinds=kinds, allow_anonymous=True), "default")
        self.random, self.evidence, self.receipts = Random(seed), Evidence(), []

    async def serve(self, world, requests):
        """The mean cost of these requests."""
        request = read_request(CHAT, {"messages": [{"role": "user", "content": "word" * world.input_tokens}]})
        for number in range(requests):
            is_easy = int((number + 1) * world.passes) > int(number * world.passes)
            situation = Situation(self.policy, request, self.random, self.evidence)
            result = await cascade(Run(self._stages(world, is_easy), situation))
            self.receipts.append(receipt_of(situation, result.outcome, result.draft, "", ""))
            self.evidence.observe(self.receipts[-1], at=0)
        return sum(receipt.cost_usd for receipt in self.receipts[-requests:]) / requests

    def _stages(self, world, is_easy):
        async def bucketer(question):
            return Difficulty(self.random.choice(BUCKETS), 0.5)

        async def gates(case):
            return [Judgement("test", "wrong") if "wrong" in case.answers[0].text else Judgement()]

        async def model(call, *listeners):
            whole, right, finish, added = world.output_tokens, True, "stop", 0
            if call.stage == "hint":
                whole, finish = call.output_cap, "length"
            elif call.stage == "cheap":
                right = is_easy
            elif call.stage == "retry":
                added = round(call.hint.share * whole)
                whole -= added * call.prefilled
                right = is_easy or (
                    call.hint.share >= world.needs_share and self.random.random() < world.rescues
                )
            usage = write_usage(world.usage(whole, added))
            completion = new_completion(
                call.model, {"content": "right" if right else "wrong"}, finish, usage=usage
            )
            return priced(getattr(self.policy, call.model), completion, call.input_tokens)

        return Stages(bucketer, model, gates, model)
