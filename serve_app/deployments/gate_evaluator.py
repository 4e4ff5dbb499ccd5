"""The GateEvaluator deployment: accepts an answer, or names the gate and reason that refuse it."""

from opentelemetry.context import Context

from gates.running.chain import Judgement
from serve_app.cascade.stages import Case, LocalGates
from serve_app.config.settings import Settings
from serve_app.core.answer import OnProgress
from serve_app.deployments.stage_server import StageServer
from serve_app.telemetry import attributes


class GateEvaluator(StageServer):
    async def __init__(self, settings: Settings) -> None:  # type: ignore[misc]
        super().__init__()
        self._gates = LocalGates(settings.kinds)
        await self._gates.start()

    async def work(self, item: Case, parent: Context, report: OnProgress) -> list[Judgement]:
        name = "gates" if item.subject == "answer" else f"gates ({item.subject})"
        with self.span(name, parent) as span:
            judgements = await self._gates(item)
            span.set_attributes(attributes.of_judgements(judgements))
            return judgements
