"""OpenAI's Chat Completions, the common form.

Four fields are added, so that nothing is lost between Anthropic's callers and its models:
`thinking_blocks` and `stop_sequence` on assistant turns, `is_error` on tool results, and
`cache_control`.
"""

from serve_app.dialects.base import Dialect
from serve_app.dialects.chat.stream import ChunkWriter, error_body

CHAT = Dialect(
    name="chat",
    path="/chat/completions",
    request_to_chat=lambda request: request,
    request_from_chat=lambda request: request,
    reply_to_chat=lambda reply: reply,
    reply_from_chat=lambda completion, request: completion,
    stream_reader=lambda: lambda event: event,
    stream_writer=ChunkWriter,
    error_body=error_body,
)
