"""Recorded pairs: one request a line, with the cheap and the strong model's answers to it."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TextIO, cast

import msgspec
from msgspec import Meta, Struct

from gates.base import CodeTests
from serve_app.core.call import Form, HintChoice
from serve_app.core.errors import ApiError, UserError
from serve_app.core.request import Json
from serve_app.dialects.base import tool_call
from serve_app.providers.pair_spellings import respelled

MAX_LINE_CHARS = 64 * 2**20

Verdict = Annotated[int, Meta(ge=-1, le=1)]
"""1 if an answer is worse than the strong model's, and -1 if it is better."""


class Recorded(Struct, omit_defaults=True):
    model: str = "recorded"
    text: str | None = None
    tool_calls: list[Json] | None = None
    finish_reason: str | None = None
    correct: bool | None = None
    loss: Verdict | None = None
    usage: Json | None = None
    """As Chat Completions counts."""
    samples: list["Recorded"] = []

    @property
    def has_answer(self) -> bool:
        return self.text is not None or bool(self.tool_calls)

    def chat_tool_calls(self) -> list[Json]:
        """Calls may be recorded as chat has them, or as bare `{name, arguments}`."""
        calls = []
        for position, call in enumerate(self.tool_calls or ()):
            function = call.get("function", call)
            arguments = function.get("arguments", "")
            text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
            made = tool_call(call.get("id") or f"call_{position}", function.get("name", ""), text)
            calls.append(call if "custom" in call else made)
        return calls


class RecordedHint(Struct, omit_defaults=True):
    form: Form
    share: float
    hint: str
    text: str
    """The whole answer that the hint led to."""
    correct: bool | None = None
    loss: Verdict | None = None
    model: str | None = None
    """The cheap model that took the hint."""
    hint_usage: Json | None = None
    usage: Json | None = None
    """Of the strong model's call and of the cheap one's, as Chat Completions counts."""

    @property
    def choice(self) -> HintChoice:
        return HintChoice(self.form, self.share)

    def answer(self) -> Recorded:
        return Recorded(text=self.text, correct=self.correct, loss=self.loss)


class Preferences(Struct, omit_defaults=True):
    """Which of `cheap` and `strong` a judge preferred, in each order that it saw them."""

    verdicts: list[Any]

    def loss(self) -> int | None:
        if not self.verdicts or any(v not in ("cheap", "strong", "tie") for v in self.verdicts):
            return None
        return all(v == "strong" for v in self.verdicts) - all(v == "cheap" for v in self.verdicts)


class Pair(Struct, omit_defaults=True, kw_only=True):
    id: str | int
    messages: list[Json]
    tools: list[Json] | None = None
    tool_choice: Any = None
    response_format: Json | None = None
    tests: CodeTests | None = None
    reference: Any = None
    cheap: Recorded
    strong: Recorded
    hints: list[RecordedHint] = []
    judge: Preferences | None = None

    def request(self) -> Json:
        """All that routing may see of the task."""
        optional = {
            "tools": self.tools,
            "tool_choice": self.tool_choice,
            "response_format": self.response_format,
            "hintgate": self.tests and {"tests": msgspec.to_builtins(self.tests)},
        }
        return {"messages": self.messages, **{k: v for k, v in optional.items() if v}}


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """A text file, plain or gzipped. What goes wrong in reading it is put in words for its owner."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise UserError(
            f"{path}: not UTF-8 text; save it as UTF-8, or end its name in .gz if it is gzipped"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {error}") from None


@contextmanager
def written(path: Path) -> Iterator[BinaryIO]:
    """A file to write, gzipped if its name says so."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "wb") as file:
        yield cast(BinaryIO, file)


def read_lines(path: Path) -> Iterator[tuple[int, Json]]:
    """Each line of a JSON Lines file, with its number."""
    decoder = msgspec.json.Decoder(Json)
    number, is_empty = 0, True
    try:
        with opened(path) as file:
            while line := file.readline(MAX_LINE_CHARS):
                number += 1
                if len(line) == MAX_LINE_CHARS:
                    raise UserError(f"{path}, line {number}: longer than 64 MiB")
                if line.strip():
                    is_empty = False
                    yield number, decoder.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        also = ", and JSON has no NaN or Infinity" if "NaN" in line or "Infinity" in line else ""
        raise UserError(f"{path}, line {number}: {error}; each line must be one JSON object{also}") from None
    if is_empty:
        raise UserError(f"{path}: the file is empty")


@contextmanager
def blaming_the_line(path: Path, line: int) -> Iterator[None]:
    """Around reading a request from a file, which has no caller to send an error to."""
    try:
        yield
    except (ApiError, msgspec.ValidationError, RecursionError) as error:
        raise UserError(f"{path}, line {line}: {error}") from None


def numbered_pairs(path: Path) -> Iterator[tuple[int, Pair]]:
    for number, line in read_lines(path):
        with blaming_the_line(path, number):
            pair = msgspec.convert(respelled(line), Pair)
        yield number, pair


def read_pairs(path: Path) -> Iterator[Pair]:
    return (pair for _, pair in numbered_pairs(path))
