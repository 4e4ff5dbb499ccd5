"""Refuses an answer that the model is not known to have finished."""

from gates.base import PASS, Answer, Gate, Request, Verdict

_FINISHED = {
    *("stop", "eos", "eos_token", "end", "end_turn", "stop_sequence", "complete", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
AT_THE_CAP = ("length", "max_tokens", "model_length")
_CUT_SHORT = {
    **dict.fromkeys(AT_THE_CAP, "cut off by a token limit"),
    "content_filter": "stopped by a content filter",
    "error": "ended in an error",
    "": "has no finish reason",
}


class Truncated(Gate):
    def needs_whole_answer(self, request: Request) -> bool:
        # Every free-text stream would be held for this alone; a late failure is `degraded`.
        return False

    def is_quick(self, request: Request, answer: Answer) -> bool:
        return True

    async def check(self, request: Request, answer: Answer) -> Verdict:
        ending = str(answer.finish_reason or "").lower()
        return PASS if ending in _FINISHED else Verdict(_CUT_SHORT.get(ending, "did not finish normally"))
