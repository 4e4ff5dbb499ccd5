"""Refuses tool calls that the caller's program could not run."""

from msgspec.structs import replace

from gates.base import PASS, Answer, Gate, Request, ToolCall, Verdict
from gates.reading import json_text
from gates.schemas.validation import is_quick_to_validate, violation


class ToolArgs(Gate):
    cpu_s = 0.2

    def needs_whole_answer(self, request: Request) -> bool:
        return bool(request.tools)

    def is_binding(self, request: Request) -> bool:
        return True

    def is_quick(self, request: Request, answer: Answer) -> bool:
        calls = answer.tool_calls
        schemas = {request.tools.get(call.name) for call in calls}
        return not calls or is_quick_to_validate(schemas, sum(len(call.arguments) for call in calls))

    async def check(self, request: Request, answer: Answer) -> Verdict:
        if not answer.tool_calls:
            if answer.finish_reason in ("tool_calls", "function_call"):
                return Verdict("ended in a tool call but made none")
            return Verdict("made no call, though tool_choice demands one") if request.must_call else PASS
        calls = []
        for call in answer.tool_calls:
            if call.name not in request.tools:
                return Verdict("called a tool that was not offered")
            schema = request.tools[call.name]
            if schema is None:
                calls.append(call)
                continue
            try:
                value, text = json_text.parse(call.arguments.strip() or "{}")
            except ValueError:
                return Verdict("arguments are not valid JSON")
            if not isinstance(value, dict):
                return Verdict("arguments are not a JSON object")
            if reason := violation(schema, value):
                return Verdict(f"a call {reason}")
            calls.append(ToolCall(call.name, text))
        if tuple(calls) == answer.tool_calls:
            return PASS
        return Verdict(repaired=replace(answer, tool_calls=tuple(calls)))
