"""A stored comparison as plain text to read, within a size that a page can bear."""

from typing import Any, NamedTuple

from serve_app.core.request import Json
from serve_app.providers.pairs import Pair, Recorded

_MOST_TURNS = 6


class Said(NamedTuple):
    by: str
    text: str


class Compared(NamedTuple):
    earlier_turns: int
    """How many are left out."""
    turns: list[Said]
    cheap: Said
    strong: Said


def _clipped(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    left_out = f"[{len(text) - most:,} characters are left out here. `hintgate export` has them.]"
    return f"{text[: most // 2]}\n\n{left_out}\n\n{text[-(most // 2) :]}"


def _text(content: Any, calls: list[Json]) -> str:
    parts = content if isinstance(content, list) else [content or ""]
    said = (
        str(part.get("text") or f"[{part.get('type')}]") if isinstance(part, dict) else str(part)
        for part in parts
    )
    called = (call.get("function") or call.get("custom") or call for call in calls)
    shown = (f"→ {call.get('name')}({call.get('arguments') or call.get('input') or ''})" for call in called)
    return "\n".join(filter(None, (*said, *shown)))


def compared(pair: Pair, outcome: str, most_chars: int = 20_000, most_turns: int = _MOST_TURNS) -> Compared:
    def answer(of: Recorded, text: str | None) -> Said:
        return Said(of.model, _clipped(_text(text, of.tool_calls or []), most_chars))

    turns = [
        Said(
            str(turn.get("role")),
            _clipped(_text(turn.get("content"), turn.get("tool_calls") or []), most_chars // 4),
        )
        for turn in pair.messages[-most_turns:]
    ]
    # The verdict is on what the cascade came to. A hint may also have been tried beside that.
    is_hinted = outcome == "shepherded" and pair.hints
    cheap = answer(pair.cheap, pair.hints[0].text if is_hinted else pair.cheap.text)
    return Compared(len(pair.messages) - len(turns), turns, cheap, answer(pair.strong, pair.strong.text))
