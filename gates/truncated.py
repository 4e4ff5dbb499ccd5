"""Refuses an answer that the model did not get to finish."""

from gates.base import Answer, Gate, Request, Verdict

# Servers invent their own names for a normal stop, so only the bad endings are listed.
_CUT_SHORT: dict[str | None, str] = {
    "length": "cut off by a token limit",
    "content_filter": "stopped by a content filter",
    "error": "ended in an error",
    None: "has no finish reason",
}


class Truncated(Gate):
    def needs_whole_answer(self, request: Request) -> bool:
        # Every free-text stream would be held for this alone; a late failure is `degraded`.
        return False

    async def check(self, request: Request, answer: Answer) -> Verdict:
        return Verdict(_CUT_SHORT.get(answer.finish_reason))
