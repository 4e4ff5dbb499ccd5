"""Passing a model's stream on to the caller, once its opening is known to be worth sending."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from gates.reading import thinking
from gates.running.chain import Judgement
from serve_app.core.answer import Completion, Progress
from serve_app.core.usage import Usage

Outlet = Callable[[list[Progress]], Awaitable[None]]


class OpeningRefusedError(Exception):
    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement


class Relay:
    def __init__(
        self,
        outlet: Outlet,
        hold_chars: int = 0,
        check_opening: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        """`check_opening` stops the stream by raising. With it, tool calls are held until `flush`."""
        self._outlet = outlet
        self._hold_chars = hold_chars
        self._check_opening = check_opening
        self.start_over()

    def start_over(self) -> None:
        """Drops what a call that failed had written, none of which was released."""
        self._held: list[Progress] = []
        self._opening = ""
        self._holds_call = False
        self.is_released = False
        self.usage: Usage | None = None
        self.written_tokens = 0

    async def __call__(self, progress: Progress) -> None:
        self.usage, self.written_tokens = progress.usage, progress.written_tokens
        self._held.append(progress)
        self._holds_call |= progress.has_tool_call and self._check_opening is not None
        if self._holds_call:
            return
        if not self.is_released:
            self._opening += progress.text
            # Until something is sent, a failure can still be hidden by asking again.
            if not progress.has_content or not self._has_enough_to_check():
                return
            if self._check_opening:
                await self._check_opening(self._opening)
            self.is_released = True
        await self.flush()

    def _has_enough_to_check(self) -> bool:
        return not self._hold_chars or len(thinking.visible(self._opening).strip()) >= self._hold_chars

    def with_unsent(self, completion: Completion) -> Completion:
        """If nothing was released, the whole stream goes with the answer, to be sent if that is served."""
        if self.is_released or completion.events is None:
            return completion
        held = [event for progress in self._held for event in progress.events]
        return replace(completion, events=held + completion.events)

    async def flush(self) -> None:
        held, self._held = self._held, []
        if held:
            await self._outlet(held)
