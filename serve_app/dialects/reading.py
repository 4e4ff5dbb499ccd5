"""Reading a request or a reply in any dialect."""

from gates.schemas.vetting import vet
from serve_app.core.answer import Completion
from serve_app.core.errors import ApiError, blaming_the_request
from serve_app.core.request import Json, Request
from serve_app.dialects.base import Dialect
from serve_app.dialects.chat import CHAT
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.responses import RESPONSES

DIALECTS = {dialect.name: dialect for dialect in (CHAT, RESPONSES, MESSAGES)}


def read_request(dialect: Dialect, body: Json, size: int = 0) -> Request:
    """Raises ApiError if the body is no request."""
    with blaming_the_request():
        return dialect.read_request(body, size)


def reply_of(completion: Completion) -> Json:
    """Its body, with any edits made."""
    if not completion.is_edited:
        return completion.body
    return DIALECTS[completion.dialect].with_answers(completion.body, completion.answers)


async def vet_schemas(request: Request) -> None:
    for place, schema in request.schemas.items():
        if flaw := await vet(schema):
            raise ApiError(
                400, "invalid_schema", f"The schema in `{place}` cannot be used: {flaw}.", param=place
            )
