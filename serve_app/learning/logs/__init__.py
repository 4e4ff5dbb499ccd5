"""Reading the logs of requests that people have. Each row is recognised by its own fields."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from serve_app.core.errors import UserError, blaming_the_request
from serve_app.core.request import Json
from serve_app.learning.logs import batch, langfuse, litellm, plain
from serve_app.learning.logs.entry import Entry, Place, UnusableError
from serve_app.learning.logs.files import rows_of
from serve_app.providers.pairs import blaming_the_line


def _entry(row: Json, place: Place) -> Entry:
    if litellm.recognises(row):
        return litellm.read(row, place)
    return langfuse.read(row, place) if langfuse.recognises(row) else plain.read(row, place)


class Log:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.left_out: Counter[str] = Counter()
        """Rows that hold no request to ask again, counted by why not."""
        self._paths = paths

    @contextmanager
    def _reading(self, place: Place) -> Iterator[None]:
        try:
            with blaming_the_line(*place), blaming_the_request():
                yield
        except UnusableError as why:
            self.left_out[str(why)] += 1

    def _entries(self) -> Iterator[Entry]:
        batches = batch.Batches()
        for path in self._paths:
            for number, row in rows_of(path):
                entry = None
                with self._reading(place := Place(path, number)):
                    if batch.recognises(row):
                        batches.add(row, place)
                    else:
                        entry = _entry(row, place)
                if entry:
                    yield entry
        yield from batches.joined(self.left_out)

    def __iter__(self) -> Iterator[Entry]:
        """Raises UserError for a row that cannot be read, and if no row holds a request."""
        is_empty = True
        for entry in self._entries():
            is_empty = False
            yield entry
        if is_empty:
            reasons = "; ".join(f"{why} ({count:,})" for why, count in self.left_out.items())
            raise UserError(f"{self._paths[0]}: no row holds a request to use: {reasons or 'it has no rows'}")
