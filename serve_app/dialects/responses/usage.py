"""The `usage` of a response: Chat's, under other names."""

from serve_app.core.request import Json
from serve_app.core.usage import Usage
from serve_app.dialects.chat import usage as chat

_CHAT_NAMES = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "total_tokens": "total_tokens",
    "input_tokens_details": "prompt_tokens_details",
    "output_tokens_details": "completion_tokens_details",
}


def read_usage(usage: Json) -> Usage:
    return chat.read_usage({theirs: usage.get(own) for own, theirs in _CHAT_NAMES.items()})


def write_usage(usage: Usage) -> Json:
    written = chat.write_usage(usage)
    return {own: written[theirs] for own, theirs in _CHAT_NAMES.items()}
