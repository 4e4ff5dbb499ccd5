"""Refuses output that had to be JSON and does not parse or conform."""

from functools import cached_property
from typing import Any

from msgspec import json
from msgspec.structs import replace
from pydantic import field_validator

from gates.base import PASS, Answer, Gate, Request, Verdict
from gates.reading import json_text
from gates.schemas.validation import is_quick_to_validate, violation
from gates.schemas.vetting import find_flaw


class Schema(Gate):
    cpu_s = 0.2

    document: dict[str, Any] | None = None
    """A schema that holds for every request, beside the request's own."""
    unwrap: bool = False
    """Whether to drop prose around the answer's one JSON object, rather than refuse the answer."""

    @field_validator("document")
    @classmethod
    def _usable(cls, document: dict[str, Any] | None) -> dict[str, Any] | None:
        if document is not None and (flaw := find_flaw(json.encode(document))):
            raise ValueError(flaw)
        return document

    @cached_property
    def _own_schema(self) -> bytes | None:
        return None if self.document is None else json.encode(self.document)

    def needs_whole_answer(self, request: Request) -> bool:
        return request.schema is not None or self.document is not None

    def is_binding(self, request: Request) -> bool:
        return request.strict

    def is_quick(self, request: Request, answer: Answer) -> bool:
        if answer.tool_calls or not self.needs_whole_answer(request):
            return True
        return is_quick_to_validate((request.schema, self._own_schema), len(answer.text))

    def _parse(self, text: str) -> tuple[Any, str]:
        try:
            return json_text.parse(text)
        except ValueError:
            if not self.unwrap:
                raise
        return json_text.parse(json_text.unwrap(text))

    async def check(self, request: Request, answer: Answer) -> Verdict:
        if answer.tool_calls or not self.needs_whole_answer(request):
            return PASS
        try:
            value, text = self._parse(answer.text)
        except ValueError:
            return Verdict("not valid JSON")
        for schema in filter(None, (request.schema, self._own_schema)):
            if reason := violation(schema, value):
                return Verdict(reason)
        if text == answer.text and answer.thinking is None:
            return PASS
        return Verdict(repaired=replace(answer, text=text))
