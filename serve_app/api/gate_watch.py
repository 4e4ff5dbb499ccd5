"""Knowing when the gates cannot be reached, so that no cheap answer is bought only to be thrown away."""

import asyncio
import contextvars

from gates.base import Answer, Request
from gates.running.chain import Judgement
from serve_app.cascade.stages import Case, GateStage, StageLostError

_PROBE = Case("default", Request(), (Answer(),), "opening")
_PROBE_EVERY_S = 0.25


class WatchedGates:
    """A gate stage that, once found missing, is probed until it answers."""

    def __init__(self, gates: GateStage) -> None:
        self._gates = gates
        self._probing: asyncio.Task[None] | None = None

    @property
    def are_up(self) -> bool:
        return self._probing is None or self._probing.done()

    async def __call__(self, case: Case) -> list[Judgement]:
        try:
            return await self._gates(case)
        except StageLostError as lost:
            if not lost.begun and self.are_up:
                self._probing = asyncio.create_task(self._probe(), context=contextvars.Context())
            raise

    async def _probe(self) -> None:
        while True:
            try:
                await self._gates(_PROBE)
            except StageLostError:
                await asyncio.sleep(_PROBE_EVERY_S)
            else:
                return
