"""OpenAI's Responses API, without its stored state."""

from serve_app.dialects.base import Dialect
from serve_app.dialects.chat.stream import error_body
from serve_app.dialects.responses import reply, request, stream

RESPONSES = Dialect(
    name="responses",
    path="/responses",
    request_to_chat=request.to_chat,
    request_from_chat=request.from_chat,
    reply_to_chat=reply.to_chat,
    reply_from_chat=reply.from_chat,
    stream_reader=lambda: stream.read_event,
    stream_writer=stream.EventWriter,
    error_body=error_body,
)
