"""What a request says outside its body: headers for the provider, and which conversation it belongs to."""

import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode

import msgspec
from msgspec.structs import replace

from serve_app.core.request import Request

MAX_SESSION_CHARS = 128
_PASSED_ON = {
    "chat": ("openai-beta", "anthropic-beta"),
    "messages": ("anthropic-", "x-claude-code-", "x-app"),
    "responses": (
        *("openai-beta", "anthropic-beta", "x-openai-", "x-codex-"),
        *("originator", "session-id", "thread-id", "x-client-request-id"),
    ),
}
# The caller's own credentials, and whatever would choose among the accounts that our key can reach.
_WITHHELD = re.compile("key|token|auth|secret|passw|sig|cookie|org|project|workspace|account|profile", re.I)


def _for_the_provider(request: Request, headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    passed: dict[str, str] = {}
    prefixes = _PASSED_ON[request.dialect]
    for name, value in headers:
        if (
            name.startswith(prefixes)
            and not _WITHHELD.search(name)
            and value.isascii()
            and value.isprintable()
        ):
            passed[name] = f"{passed[name]},{value}" if name in passed else value
    return passed


def _agents_own_ids(request: Request, headers: dict[str, str]) -> list[object]:
    """Claude Code's or Codex's name for the session, and then Codex's for a subagent."""
    if session := headers.get("x-claude-code-session-id"):
        return [session]
    # Both repeat their ids in the body, which survives a proxy that drops headers.
    with suppress(LookupError, TypeError, ValueError, AttributeError, RecursionError):
        if request.dialect == "messages":
            return [msgspec.json.decode(request.body["metadata"]["user_id"])["session_id"]]
        in_body = request.body.get("client_metadata") or {}
        return [headers.get(f"{name}-id") or in_body.get(f"{name}_id") for name in ("session", "thread")]
    return []


def _session(request: Request, headers: dict[str, str]) -> str | None:
    named = headers.get("x-hintgate-session") or request.options.session
    ids = [*([named] if named else _agents_own_ids(request, headers)), headers.get("x-claude-code-agent-id")]
    session = "/".join(dict.fromkeys(each for each in ids if each and isinstance(each, str)))
    if len(session) > MAX_SESSION_CHARS or not session.isprintable():
        return sha256(session.encode(errors="replace")).hexdigest()
    return session or None


def with_headers(request: Request, headers: list[tuple[str, str]], query: str) -> Request:
    """Header names are in lower case."""
    if query:
        # An Azure client's `api-version` is meant for the gateway's own route.
        pairs = (pair for pair in parse_qsl(query, True) if pair[0] != "api-version")
        query = urlencode([pair for pair in pairs if not _WITHHELD.search(pair[0])])
    passed, session = _for_the_provider(request, headers), _session(request, dict(headers))
    return replace(request, headers=passed, query=query, session=session)
