"""Anthropic's Messages API."""

from serve_app.dialects.base import Dialect
from serve_app.dialects.messages import reply, request, stream, usage

MESSAGES = Dialect(
    name="messages",
    path="/messages",
    read_request=request.read_request,
    read_answers=reply.read_answers,
    with_answers=reply.with_answers,
    read_usage=usage.read_usage,
    write_usage=usage.write_usage,
    said_in=stream.said_in,
    assembler=lambda model: stream.MessageAssembler(),
    events_of=stream.events_of,
    stream_writer=lambda request: stream.EventWriter(),
    error_body=reply.error_body,
)
