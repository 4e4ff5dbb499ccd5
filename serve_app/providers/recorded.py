"""Models that answer from a file of recorded pairs. They never make up what was not recorded."""

from collections.abc import AsyncGenerator
from pathlib import Path

import msgspec

from serve_app.core.call import Call, Failure, ProviderError
from serve_app.core.request import Json
from serve_app.core.usage import BYTES_PER_TOKEN
from serve_app.dialects.base import pick, text_of
from serve_app.dialects.chat.assembly import new_completion
from serve_app.dialects.chat.request import output_cap
from serve_app.providers.base import Piece, Provider
from serve_app.providers.fitting import Fitted
from serve_app.providers.model import Model
from serve_app.providers.pairs import Recorded, read_pairs

NOT_RECORDED = Failure("unavailable", 502, "not_recorded", "No answer was recorded for this request.")


def play(recorded: Recorded, cap_tokens: int | None = None) -> Json:
    """The recording as a completion. Under a cap that it does not fit, its opening words."""
    text = recorded.text or ""
    if cap_tokens and len(text) > (chars := cap_tokens * BYTES_PER_TOKEN):
        opening = (text[:chars].rsplit(None, 1) or [""])[0]
        return new_completion(recorded.model, {"content": opening}, "length")
    calls = recorded.chat_tool_calls()
    message: Json = {"content": text or None, "tool_calls": calls} if calls else {"content": text}
    finish_reason = recorded.finish_reason or ("tool_calls" if calls else "stop")
    return new_completion(recorded.model, message, finish_reason, usage=recorded.usage)


def _key(request: Json) -> bytes:
    turns = [(message["role"], text_of(message.get("content"))) for message in request["messages"]]
    return msgspec.json.encode([turns, pick(request, "tools")], order="sorted")


class RecordedProvider(Provider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        settings = model.settings
        self._answers: dict[bytes, Recorded] = {}
        for pair in read_pairs(Path(settings.pairs or "")):
            samples = [sample for sample in pair.cheap.samples if sample.model == settings.model]
            sides = {"cheap": [pair.cheap], "strong": [pair.strong], "sample": samples or pair.cheap.samples}
            for answer in sides[settings.side][:1]:
                self._answers[_key(pair.request())] = answer

    async def generate(self, call: Call, request: Fitted) -> AsyncGenerator[Piece]:
        if (recorded := self._answers.get(_key(request.body))) is None:
            raise ProviderError(NOT_RECORDED)
        yield Piece(whole=play(recorded, output_cap(request.body)))
