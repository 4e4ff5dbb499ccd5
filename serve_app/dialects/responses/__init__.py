"""OpenAI's Responses API."""

from serve_app.dialects.base import Dialect
from serve_app.dialects.chat.stream import error_body
from serve_app.dialects.responses import reply, request, stream, usage

RESPONSES = Dialect(
    name="responses",
    path="/responses",
    read_request=request.read_request,
    read_answers=reply.read_answers,
    with_answers=reply.with_answers,
    read_usage=usage.read_usage,
    write_usage=usage.write_usage,
    said_in=stream.said_in,
    assembler=lambda model: stream.ResponseAssembler(),
    events_of=stream.events_of,
    stream_writer=stream.EventWriter,
    error_body=error_body,
)
