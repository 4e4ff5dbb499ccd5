"""Refuses an answer that is empty, a refusal, too short, or opens by ducking the question."""

import re
from functools import cached_property

from pydantic import NonNegativeInt

from gates.base import PASS, Answer, Gate, Request, Verdict

HEDGES = (
    "as an ai",
    "as a language model",
    "as a large language model",
    "i'm sorry, but",
    "i am sorry, but",
    "i'm sorry, i can't",
    "i'm sorry, i cannot",
    "sorry, i can't",
    "sorry, i cannot",
    "i apologize, but",
    "i cannot",
    "i can't help with",
    "i can't assist",
    "i can't answer",
    "i can't provide",
    "i'm unable to",
    "i am unable to",
    "i'm not able to",
    "i am not able to",
    "i'm not sure",
    "i am not sure",
    "i don't know",
    "i do not know",
    "i don't have enough information",
    "i don't have access",
)


def _plain(text: str) -> str:
    return text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


class EmptyOrHedged(Gate):
    judges_opening = True

    min_chars: NonNegativeInt = 1
    hedges: tuple[str, ...] = HEDGES

    @cached_property
    def _hedge(self) -> re.Pattern[str]:
        phrases = "|".join(re.escape(_plain(phrase)) for phrase in self.hedges if phrase)
        return re.compile(rf"[*_>#\s]*+(?:{phrases or '(?!)'})(?![a-z])")

    def needs_whole_answer(self, request: Request) -> bool:
        return False

    async def check(self, request: Request, answer: Answer) -> Verdict:
        if answer.refused:
            return Verdict("refused")
        if answer.tool_calls:
            return PASS
        text = answer.text.strip()
        if len(text) < self.min_chars:
            return Verdict(f"shorter than {self.min_chars} characters" if text else "empty")
        return Verdict("opens with a hedge") if self._hedge.match(_plain(text[:400])) else PASS
