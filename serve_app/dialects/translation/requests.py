"""Turning a request into Chat, and Chat into a request."""

from collections.abc import Callable

from serve_app.core.request import DialectName, Json
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.messages.from_chat import from_chat as messages_from_chat
from serve_app.dialects.translation.messages.to_chat import to_chat as messages_to_chat
from serve_app.dialects.translation.responses.from_chat import from_chat as responses_from_chat
from serve_app.dialects.translation.responses.to_chat import to_chat as responses_to_chat

_Translators = dict[DialectName, Callable[[Json, Changes], Json]]
_TO_CHAT: _Translators = {"messages": messages_to_chat, "responses": responses_to_chat}
_FROM_CHAT: _Translators = {"messages": messages_from_chat, "responses": responses_from_chat}


def to_chat(dialect: DialectName, request: Json, changes: Changes) -> Json:
    """Raises ApiError for what Chat cannot say, and cannot be left out without changing the answer."""
    return request if dialect == "chat" else _TO_CHAT[dialect](request, changes)


def from_chat(dialect: DialectName, chat: Json, changes: Changes) -> Json:
    return chat if dialect == "chat" else _FROM_CHAT[dialect](chat, changes)
