"""Ids that a provider will take: of tool calls, and of end users."""

import re
from collections import Counter, defaultdict, deque
from hashlib import sha256

from serve_app.dialects.translation.changes import Changes

_WELL_FORMED = re.compile(r"[A-Za-z0-9_-]+")
_EMAIL_ADDRESS = re.compile(r"\S@[^\s@]+\.\w")
_NEW_ID_CHARS = 24


class CallIds:
    """Renames calls as it meets them, by what came before alone, so that a prefix keeps its bytes."""

    def __init__(self, changes: Changes, longest: int | None, *, unique: bool) -> None:
        """With `unique`, an id must also keep to letters, digits, `_` and `-`."""
        self._changes, self._longest, self._unique = changes, longest, unique
        self._uses: Counter[str] = Counter()
        self._unanswered: defaultdict[str, deque[str]] = defaultdict(deque)

    def would_keep(self, call_ids: list[str]) -> bool:
        """Whether a whole history needs no new id. Most need none, and are then not copied."""
        are_distinct = not self._unique or len(set(call_ids)) == len(call_ids)
        return are_distinct and all(map(self._is_acceptable, call_ids))

    def of_call(self, given: str) -> str:
        sent = given
        while not self._is_acceptable(sent):
            self._uses[given] += 1
            digest = sha256(f"{given} {self._uses[given]}".encode()).hexdigest()
            sent = digest[:_NEW_ID_CHARS][: self._longest]
            self._changes.changed("tool_calls.id")
        self._uses[sent] += 1
        self._unanswered[given].append(sent)
        return sent

    def of_result(self, given: str) -> str:
        waiting = self._unanswered.get(given)
        return waiting.popleft() if waiting else given

    def _is_acceptable(self, call_id: str) -> bool:
        if self._longest and not 0 < len(call_id) <= self._longest:
            return False
        return not self._unique or (call_id not in self._uses and bool(_WELL_FORMED.fullmatch(call_id)))


def opaque_user(user: str, longest: int | None, *, hides_email: bool = False) -> str:
    is_refused = len(user) > (longest or len(user)) or (hides_email and _EMAIL_ADDRESS.search(user))
    return sha256(user.encode()).hexdigest() if is_refused else user
