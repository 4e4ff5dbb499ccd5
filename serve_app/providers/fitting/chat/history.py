"""Making a chat history acceptable to the model that is about to read it."""

from itertools import groupby

from serve_app.core.request import Json
from serve_app.dialects.base import content_of, parts_of, text_of
from serve_app.dialects.translation.history import INSTRUCTION_ROLES, count_instructions
from serve_app.providers.fitting.ids import CallIds
from serve_app.providers.fitting.outgoing import Outgoing
from serve_app.providers.fitting.wording import as_reminder

_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
# The fields that the gateway adds to Chat, and no provider knows.
_OUR_FIELDS = tuple(
    f"messages.{name}" for name in ("thinking_blocks", "stop_sequence", "is_error", "commentary")
)
_SIGNED_FIELDS = ("messages.reasoning_details", "messages.extra_content", "messages.tool_calls.extra_content")
_CACHE_MARKS = (
    *("cache_control", "inference_geo", "speed", "tools.cache_control", "messages.cache_control"),
    *("messages.content.cache_control", "messages.tool_calls.cache_control"),
)


def with_instruction(messages: list[Json], text: str) -> list[Json]:
    """At the end of the first system message, which every chat template has room for."""
    if not count_instructions(messages):
        return [{"role": "system", "content": text}, *messages]
    first, *rest = messages
    content = first.get("content") or ""
    return [
        first | {"content": f"{content}\n\n{text}" if isinstance(content, str) else content + parts_of(text)},
        *rest,
    ]


def _is_users(message: Json) -> bool:
    return message["role"] in ("user", *INSTRUCTION_ROLES)


def _instructions_first(request: Outgoing, messages: list[Json]) -> list[Json]:
    """One system message. Later ones stay in place as user text, so that the prefix stays cached."""
    leading = count_instructions(messages)
    fitted = messages[:leading]
    if leading > 1:
        fitted = [fitted[0] | {"content": "\n\n".join(text_of(m.get("content")) for m in fitted)}]
    for is_users, grouped in groupby(messages[leading:], _is_users):
        run = list(grouped)
        if is_users and any(message["role"] != "user" for message in run):
            request.changes.changed("messages.system")
            parts = [
                part
                for m in run
                for part in (parts_of if m["role"] == "user" else as_reminder)(m.get("content"))
            ]
            run = [{"role": "user", "content": content_of(parts)}]
        fitted += run
    return fitted


def _attachments_apart(request: Outgoing, messages: list[Json]) -> list[Json]:
    """Images and files in tool results go in a user turn, after the round's last result."""
    if not any(m["role"] == "tool" and isinstance(m.get("content"), list) for m in messages):
        return messages
    fitted, attached = [], []
    for message, following in zip(messages, [*messages[1:], {"role": None}], strict=True):
        parts = parts_of(message.get("content")) if message["role"] == "tool" else []
        if others := [part for part in parts if part["type"] != "text"]:
            request.changes.changed("messages.tool.content")
            attached += others
            text = content_of([part for part in parts if part["type"] == "text"])
            message = message | {"content": text or "The result is in the next message."}
        fitted.append(message)
        if attached and following["role"] != "tool":
            fitted.append({"role": "user", "content": attached})
            attached = []
    return fitted


def _with_ids(message: Json, ids: CallIds) -> Json:
    if message["role"] == "tool":
        return message | {"tool_call_id": ids.of_result(message["tool_call_id"])}
    if calls := message.get("tool_calls"):
        return message | {"tool_calls": [call | {"id": ids.of_call(call["id"])} for call in calls]}
    return message


def _with_state(request: Outgoing, message: Json) -> Json:
    """In every turn, not only those that need it now, so that a prefix keeps its bytes."""
    if not message.get("tool_calls"):
        return message
    first, *others = message["tool_calls"]
    if request.quirks.call_state == "reasoning_content" and message.get("reasoning_content") is None:
        request.changes.changed("messages.reasoning_content")
        return message | {"reasoning_content": ""}
    if request.quirks.call_state == "thought_signature" and not first.get("extra_content"):
        request.changes.changed("messages.tool_calls.extra_content")
        return message | {"tool_calls": [first | {"extra_content": _UNSIGNED}, *others]}
    return message


def _unmarked(message: Json) -> Json:
    """One text is a string whether or not it bore a cache mark, since callers move those between turns."""
    return (
        message | {"content": content_of(parts)}
        if isinstance(parts := message.get("content"), list)
        else message
    )


def fit_history(request: Outgoing) -> None:
    quirks = request.quirks
    request.drop((*_OUR_FIELDS, *quirks.refused, *(() if quirks.cache_control else _CACHE_MARKS)))
    if not request.keeps_reasoning:
        request.drop(_SIGNED_FIELDS)
    messages = request.body["messages"]
    if request.is_translated:
        messages = list(map(_unmarked, messages))
    if not quirks.tool_result_images:
        messages = _attachments_apart(request, messages)
    if quirks.system_turns == "first":
        messages = _instructions_first(request, messages)
    if not quirks.developer_role:
        messages = [m | {"role": "system"} if m["role"] == "developer" else m for m in messages]
    if quirks.max_call_id_chars:
        ids = CallIds(request.changes, quirks.max_call_id_chars, unique=False)
        if not ids.would_keep([call["id"] for m in messages for call in m.get("tool_calls") or ()]):
            messages = [_with_ids(message, ids) for message in messages]
    if quirks.call_state:
        messages = [_with_state(request, message) for message in messages]
    request.body["messages"] = messages
