"""The real cascade and gates, in process, over models that follow a script."""

import asyncio
from dataclasses import dataclass, field
from random import Random

from gates.base import Answer, ToolCall
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.flow import cascade
from serve_app.cascade.planner import Situation
from serve_app.cascade.policy import models_of, policy_of
from serve_app.cascade.run import Run
from serve_app.cascade.stages import LocalBucketer, LocalGates, StageLostError, Stages
from serve_app.config.settings import Settings
from serve_app.core.answer import Completion, Progress
from serve_app.core.call import Failure, Reply
from serve_app.core.usage import Usage
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from tests.support.provider import GOOD

DOWN = Failure("unavailable", 502, "http_500", "It broke.", temporary=True, retry_after_s=0.001)
LOCKED_OUT = Failure("unavailable", 502, "provider_auth", "No.")


@dataclass
class Write:
    text: str = GOOD
    finish: str = "stop"
    calls: list = field(default_factory=list)
    usage: Usage = field(default_factory=lambda: Usage(100, 20))


def settings_of(kind, **models):
    def model(name, read, written):
        price = {"input": read, "output": written, "cache_read": read / 10}
        return {"api": "openai", "model": name, "price": price} | models.get(name, {})

    return Settings(
        models={"cheap": model("cheap", 0.2, 1.2), "strong": model("strong", 2, 12)}
        | {name: model(name, 0.2, 1.2) for name in models.keys() - {"cheap", "strong"}},
        kinds={"default": {"cheap": "cheap", "strong": "strong", "mode": "cascade", **kind}},
        allow_anonymous=True,
    )


async def lost(*_):
    raise StageLostError(begun=False)


class Cascade:
    """Each model's steps are a `Write`, a `Failure` or a function like a stage. The last repeats.

    `others` are further cheap models, with their steps.
    """

    def __init__(self, cheap=None, strong=None, kind=None, models=None, others=None, **stages):
        models = {name: {} for name in others or ()} | (models or {})
        self.settings = settings_of(kind or {}, **models)
        self.policy, self.models = policy_of(self.settings, "default"), models_of(self.settings)
        self.steps = {"cheap": cheap or Write(), "strong": strong or Write()} | (others or {})
        self.calls = {name: [] for name in self.steps}
        self.streamed = []
        kinds = self.settings.kinds
        self.stages = Stages(LocalBucketer(kinds), self._model, LocalGates(kinds), self._model)._replace(
            **stages
        )

    async def _model(self, call, on_progress, on_sent):
        steps = (
            self.steps[call.model] if isinstance(self.steps[call.model], list) else [self.steps[call.model]]
        )
        step = steps[min(len(self.calls[call.model]), len(steps) - 1)]
        self.calls[call.model].append(call)
        if callable(step):
            return await step(call, on_progress, on_sent)
        on_sent()
        model = self.models[call.model]
        if isinstance(step, Failure):
            return model.failed(step, call)
        if on_progress:
            await on_progress(Progress([{"text": step.text}], step.text, True, False, 1, None))
            for name, _ in step.calls:
                await on_progress(Progress([{"call": name}], "", True, True, 2, None))
        answer = Answer(step.text, tuple(ToolCall(*made) for made in step.calls), step.finish)
        completion = Completion("chat", {}, (answer,) * call.choices)
        return Reply(completion, None, step.usage, model.prices.cost_usd(step.usage))

    async def _outlet(self, stretches):
        self.streamed += [event for stretch in stretches for event in stretch.events]

    async def ask(self, facts=None, **fields):
        request = read_request(CHAT, {"messages": [{"role": "user", "content": "Why?"}], **fields})
        self.situation = Situation(self.policy, request, Random(0), **facts or {})
        try:
            outcome, draft = await cascade(
                Run(self.stages, self.situation, self._outlet if request.stream else None)
            )
        except asyncio.CancelledError:
            outcome, draft = "cancelled", None
        served = draft if outcome != "failed" else None
        self.receipt = receipt_of(self.situation, outcome, served, "", "")
        self.text = served.answers[0].text if served else None
        return outcome, [attempt.stage for attempt in self.receipt.attempts]
