"""The rows of a file of JSON Lines, of one JSON list, or of CSV. Any may be gzipped."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import msgspec

from serve_app.core.errors import UserError
from serve_app.core.request import Json
from serve_app.learning.logs.plain import PROMPT_NAMES
from serve_app.providers.pairs import MAX_LINE_CHARS, opened, read_lines

_LINES_ABOVE_A_HEADER = 20


def rows_of(path: Path) -> Iterator[tuple[int, Json]]:
    """Each with its line's number or, in a JSON list, its position."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".csv", ".tsv"):
        return _table(path)
    return _document(path) if suffix == ".json" else read_lines(path)


def _document(path: Path) -> Iterator[tuple[int, Json]]:
    with opened(path) as file:
        text = file.read()
    try:
        whole = msgspec.json.decode(text)
        rows = whole.get("data", [whole]) if isinstance(whole, dict) else whole  # APIs put a page in `data`.
        return enumerate(msgspec.convert(rows, list[Json]), 1)
    except (msgspec.DecodeError, RecursionError) as error:
        if text.lstrip().startswith("["):
            raise UserError(f"{path}: {error}") from None
        return read_lines(path)


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line's number, its delimiter and its names. It is the first line to name a column of prompts."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            if not set(PROMPT_NAMES).isdisjoint(names):
                if twice := next((name for name in names if name and names.count(name) > 1), None):
                    raise UserError(f"{path}, line {number}: two columns are named `{twice}`")
                return number, delimiter, names
    raise UserError(f"{path}: no header names a column of prompts; call it one of {', '.join(PROMPT_NAMES)}")


def _table(path: Path) -> Iterator[tuple[int, Json]]:
    csv.field_size_limit(MAX_LINE_CHARS)
    with opened(path) as file:
        top = list(islice(file, _LINES_ABOVE_A_HEADER))
        header_line, delimiter, names = _header(path, top)
        prompt_column = next(name for name in PROMPT_NAMES if name in names)
        reader = csv.reader(
            chain(top[header_line:], file), delimiter=delimiter, strict=True, skipinitialspace=True
        )
        line = header_line + 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells[len(names) :]):
                    raise csv.Error(
                        f"more cells than columns; put quotes around a cell that holds {delimiter!r}"
                    )
                filled = {
                    name: cell.strip() for name, cell in zip(names, cells, strict=False) if cell.strip()
                }
                if filled:  # Without its prompt, a row must not be read as if another column held one.
                    yield line, filled if prompt_column in filled else {"prompt": ""}
                line = header_line + reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{path}, line {line}: {error}") from None
