"""Refuses extracted values or tool arguments that occur nowhere in the request."""

from msgspec import json

from gates.base import NOT_CHECKED, PASS, Answer, Gate, Request, Verdict, is_prose_turn
from gates.reading import json_text, paths
from gates.reading.source import Source


def _is_optional(path: str, request: Request) -> bool:
    """Whether a path that the answer lacks is in a schema of the request, and so is no slip of the pen."""
    schemas = filter(None, (request.schema, *request.tools.values()))
    return any(paths.is_declared(path, json.decode(schema)) for schema in schemas)


class Grounded(Gate):
    effort = 1
    reads_prompt = True
    checks_correctness = True

    fields: tuple[paths.JsonPath, ...] = ()
    """Paths into the JSON or into each call's arguments. By default, every value."""

    async def check(self, request: Request, answer: Answer) -> Verdict:
        try:
            documents = json_text.documents(answer)
        except ValueError:
            return NOT_CHECKED if is_prose_turn(request, answer) else Verdict("not valid JSON")
        source = Source(request.prompt)
        for path in self.fields or ("",):
            values = paths.find(documents, path)
            if values is None and not _is_optional(path, request):
                return Verdict(f"`{path}` is not in the answer")
            if not source.has_all(json_text.leaves(values)):
                return Verdict(f"`{path}` is not in the request" if path else "a value is not in the request")
        return PASS
