"""OpenAI's batch files. Requests are in one and answers in another, in any order, joined by `custom_id`."""

from collections import Counter
from collections.abc import Iterator

from serve_app.core.request import Json
from serve_app.learning.logs.entry import Entry, Place, UnusableError, recorded_of, request_of
from serve_app.providers.pairs import Recorded

_ROUTES = ("/chat/completions", "/responses", "/messages")


def recognises(row: Json) -> bool:
    return (
        "custom_id" in row
        and row.keys().isdisjoint(("messages", "request", "prompt", "input"))
        and not row.keys().isdisjoint(("body", "response", "error"))
    )


class Batches:
    def __init__(self) -> None:
        self._requests: list[Entry] = []
        self._answers: dict[str, Recorded] = {}
        self._request_ids: Counter[str] = Counter()
        self._answer_ids: Counter[str] = Counter()

    def add(self, row: Json, place: Place) -> None:
        custom_id = str(row["custom_id"])
        if "body" in row:
            self._request_ids[custom_id] += 1
            if not row.get("url", _ROUTES[0]).endswith(_ROUTES):
                raise UnusableError("it is not a chat request")
            unanswered = recorded_of(None, row["body"].get("model"))
            self._requests.append(Entry(place, custom_id, request_of(row["body"]), unanswered))
        elif (response := row.get("response") or {}).get("status_code") == 200:
            self._answer_ids[custom_id] += 1
            self._answers[custom_id] = recorded_of(response["body"], None)

    def joined(self, left_out: Counter[str]) -> Iterator[Entry]:
        if strays := len(self._answers.keys() - self._request_ids.keys()):
            left_out["it is a batch's output, so name the batch's input file too"] = strays
        for entry in self._requests:
            # Ids are unique only within a batch. Where two batches share one, neither answer is trusted.
            if self._request_ids[entry.id] == self._answer_ids[entry.id] == 1:
                answer = self._answers[entry.id]
                answer.model = answer.model or entry.answer.model
                entry.answer = answer
            yield entry
