"""The CheapModel and StrongModel deployments: the same work, scaled apart."""

import asyncio
from collections.abc import Iterable

from opentelemetry.context import Context
from opentelemetry.trace import SpanKind, StatusCode

from serve_app.config.models import ModelSettings
from serve_app.core.answer import OnProgress
from serve_app.core.call import Call, Reply
from serve_app.deployments.stage_server import StageServer
from serve_app.providers.client import ModelClient
from serve_app.providers.model import Model
from serve_app.telemetry import attributes


class _ModelStage(StageServer):
    def __init__(self, models: Iterable[tuple[str, str]]) -> None:
        """Takes the names and settings of the models to have ready."""
        super().__init__()
        self._clients: dict[str, tuple[ModelClient, attributes.Attributes]] = {}
        for name, settings_json in models:
            self._client(name, settings_json)

    def _client(self, name: str, settings_json: str) -> tuple[ModelClient, attributes.Attributes]:
        if settings_json not in self._clients:
            model = Model(name, ModelSettings.model_validate_json(settings_json))
            self._clients[settings_json] = ModelClient(model), attributes.of_model(model)
        return self._clients[settings_json]

    async def work(self, item: Call, parent: Context, report: OnProgress) -> Reply:
        client, of_model = self._client(item.model, item.settings)
        operation = "count_tokens" if item.counts_only else "embeddings" if item.embeds else "chat"
        with self.span(f"{operation} {client.model.settings.model}", parent, SpanKind.CLIENT) as span:
            span.set_attributes(of_model | attributes.of_call(item))
            try:
                reply = await client.call(item, report if item.live else None)
            except asyncio.CancelledError:
                span.set_attribute("error.type", "cancelled")
                raise
            span.set_attributes(attributes.of_reply(reply))
            if reply.failure:
                span.set_status(StatusCode.ERROR)
            return reply

    async def __del__(self) -> None:
        await super().__del__()
        for client, _ in self._clients.values():
            await client.provider.close()


class CheapModel(_ModelStage):
    """First answers, samples and hinted retries."""


class StrongModel(_ModelStage):
    """Hints and full answers."""
