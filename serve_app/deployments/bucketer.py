"""The Bucketer deployment: scores a prompt's difficulty, with no provider call."""

from opentelemetry.context import Context

from serve_app.cascade.difficulty import Difficulty
from serve_app.cascade.stages import LocalBucketer, Question
from serve_app.config.settings import Settings
from serve_app.core.answer import OnProgress
from serve_app.deployments.stage_server import StageServer
from serve_app.telemetry import attributes


class Bucketer(StageServer):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._bucketer = LocalBucketer(settings.kinds)

    async def work(self, item: Question, parent: Context, report: OnProgress) -> Difficulty:
        with self.span("bucket", parent) as span:
            difficulty = await self._bucketer(item)
            span.set_attributes(attributes.of_difficulty(difficulty))
            return difficulty
