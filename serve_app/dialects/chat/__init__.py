"""OpenAI's Chat Completions."""

from serve_app.dialects.base import Dialect
from serve_app.dialects.chat import assembly, reply, request, stream, usage

CHAT = Dialect(
    name="chat",
    path="/chat/completions",
    read_request=request.read_request,
    read_answers=reply.read_answers,
    with_answers=reply.with_answers,
    read_usage=usage.read_usage,
    write_usage=usage.write_usage,
    said_in=stream.said_in,
    assembler=assembly.ChunkAssembler,
    events_of=stream.events_of,
    stream_writer=stream.ChunkWriter,
    error_body=stream.error_body,
)
