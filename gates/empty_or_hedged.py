"""Refuses an answer that is empty, a refusal, too short, or opens by ducking the question."""

import re
from functools import cached_property

from pydantic import NonNegativeInt

from gates.base import PASS, Answer, Gate, Request, Verdict
from gates.reading import refusals

_INVISIBLE = "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}\N{WORD JOINER}\ufeff\0"


class EmptyOrHedged(Gate):
    judges_opening = True

    min_chars: NonNegativeInt = 1
    hedges: tuple[str, ...] | None = None
    """Openings to refuse, in place of the refusals that the gate knows."""

    @cached_property
    def _own_hedges(self) -> re.Pattern[str]:
        phrases = "|".join(re.escape(refusals.plain(phrase)) for phrase in self.hedges or () if phrase)
        return re.compile(rf"(?:{phrases or '(?!)'})(?![a-z])")

    def needs_whole_answer(self, request: Request) -> bool:
        return False

    def is_quick(self, request: Request, answer: Answer) -> bool:
        return True  # It reads only the opening.

    async def start(self) -> None:
        self._is_hedged("")  # Compiles the patterns.

    def _is_hedged(self, text: str) -> bool:
        if self.hedges is None:
            return refusals.opens_with_refusal(text)
        return bool(self._own_hedges.match(refusals.plain(text)))

    async def check(self, request: Request, answer: Answer) -> Verdict:
        if answer.refused:
            return Verdict("refused")
        if answer.tool_calls:
            return PASS
        text = answer.text.strip().strip(_INVISIBLE).strip()
        if len(text) < self.min_chars:
            return Verdict(f"shorter than {self.min_chars} characters" if text else "empty")
        return Verdict("opens with a hedge") if self._is_hedged(text) else PASS
