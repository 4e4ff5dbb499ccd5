"""Reading a request in any dialect."""

from gates.schemas.vetting import vet
from serve_app.core.errors import ApiError, blaming_the_request
from serve_app.core.request import Json, Request
from serve_app.dialects.base import Dialect
from serve_app.dialects.chat import CHAT
from serve_app.dialects.chat.request import measure
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.responses import RESPONSES

DIALECTS = {dialect.name: dialect for dialect in (CHAT, RESPONSES, MESSAGES)}


def read_request(dialect: Dialect, body: Json, size: int = 0) -> Request:
    """Raises ApiError if the body is no request."""
    with blaming_the_request():
        chat = dialect.request_to_chat(body)
        return measure(dialect.name, body, chat, size, strict=dialect.schemas_are_strict)


async def vet_schemas(request: Request) -> None:
    for place, schema in request.schemas.items():
        if flaw := await vet(schema):
            raise ApiError(
                400, "invalid_schema", f"The schema in `{place}` cannot be used: {flaw}.", param=place
            )
