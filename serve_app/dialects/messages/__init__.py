"""Anthropic's Messages API."""

from serve_app.dialects.base import Dialect
from serve_app.dialects.messages import reply, request, stream

MESSAGES = Dialect(
    name="messages",
    path="/messages",
    request_to_chat=request.to_chat,
    request_from_chat=request.from_chat,
    reply_to_chat=reply.to_chat,
    reply_from_chat=lambda completion, request: reply.from_chat(completion),
    stream_reader=stream.EventReader,
    stream_writer=lambda request: stream.EventWriter(),
    error_body=reply.error_body,
    schemas_are_strict=True,
)
