"""Ending an answer at a stop sequence that its model could not be given."""

from msgspec.structs import replace

from serve_app.dialects.translation.blocks import Step, Text


class StopCutter:
    def __init__(self, stops: tuple[str, ...]) -> None:
        self._stops = stops
        self._in_text = False
        self._held = ""
        """The end of the text so far, which may yet turn out to begin a stop."""
        self.stopped_at: str | None = None

    def feed(self, step: Step) -> list[Step]:
        if self.stopped_at is not None:
            return []
        if isinstance(step, str):
            return self._more(step) if self._in_text else [step]
        released, self._in_text = self.flush(), isinstance(step, Text)
        if isinstance(step, Text):
            return [*released, replace(step, text=""), *self._more(step.text)]
        return [*released, step]

    def flush(self) -> list[Step]:
        held, self._held = self._held, ""
        return [held] if held else []

    def _more(self, more: str) -> list[Step]:
        text = self._held + more
        # A model stops at the sequence that it finishes first.
        if found := [(at + len(stop), at, stop) for stop in self._stops if (at := text.find(stop)) >= 0]:
            _, end, self.stopped_at = min(found)
            self._held = ""
        else:
            end = max(len(text) - max(map(len, self._stops)) + 1, 0)
            self._held = text[end:]
        return [text[:end]] if end else []
