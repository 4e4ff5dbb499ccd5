"""LiteLLM's standard logging payloads, and the rows of its table of spend logs."""

import re

from serve_app.core.request import Json
from serve_app.learning.logs.entry import (
    Entry,
    Place,
    UnusableError,
    body_of,
    decoded,
    recorded_of,
    request_of,
)

_CHAT_CALLS = re.compile(r"a?(completion|responses|anthropic_messages)|")
# What LiteLLM leaves in place of content that it was told not to keep, or that was too long.
_INCOMPLETE = re.compile(r"redacted-by-litellm|litellm_truncated|truncated by litellm")


def recognises(row: Json) -> bool:
    return "call_type" in row


def is_incomplete(logged: object) -> bool:
    return bool(_INCOMPLETE.search(str(logged)))


def read(row: Json, place: Place) -> Entry:
    if not _CHAT_CALLS.fullmatch(row["call_type"] or ""):
        raise UnusableError("it is not a chat request")
    body = decoded(row.get("proxy_server_request"))
    if not body and decoded(row.get("messages")):
        body = (decoded(row.get("model_parameters")) or {}) | body_of(row["messages"])
    if not body:
        raise UnusableError("LiteLLM kept no prompt, which needs `store_prompts_in_spend_logs: true`")
    if is_incomplete(body):
        raise UnusableError("LiteLLM redacted or shortened its prompt")
    reply = row.get("response")
    is_whole = row.get("status") != "failure" and not is_incomplete(reply)
    usage = {
        name: int(row[name])
        for name in ("prompt_tokens", "completion_tokens")
        if str(row.get(name)).isdecimal()
    }
    answer = recorded_of(decoded(reply) if is_whole else None, row.get("model"), usage)
    return Entry(place, row.get("id") or row.get("request_id"), request_of(body), answer)
