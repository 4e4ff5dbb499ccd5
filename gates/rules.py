"""Refuses extracted JSON that breaks a business rule."""

from pydantic import Field, field_validator

from gates.base import NOT_CHECKED, PASS, Answer, Gate, Request, Verdict, is_prose_turn
from gates.reading import expressions, json_text


class Rules(Gate):
    effort = 1
    checks_correctness = True

    require: tuple[str, ...] = Field(min_length=1)
    """Expressions that must all be true. Top-level fields are names; `answer` is the whole value."""

    @field_validator("require")
    @classmethod
    def _parse(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            expressions.parse(rule)
        return rules

    def is_binding(self, request: Request) -> bool:
        return True

    def is_quick(self, request: Request, answer: Answer) -> bool:
        return super().is_quick(request, answer) and all(map(expressions.is_linear, self.require))

    async def check(self, request: Request, answer: Answer) -> Verdict:
        try:
            documents = json_text.documents(answer)
        except ValueError:
            return NOT_CHECKED if is_prose_turn(request, answer) else Verdict("not valid JSON")
        for document in documents:
            for rule in self.require:
                try:
                    if not expressions.holds(rule, document):
                        return Verdict(f"breaks `{rule}`")
                except ValueError as error:
                    return Verdict(f"cannot evaluate `{rule}`: {error}")
        return PASS
