"""Building the request that a provider gets."""

from dataclasses import dataclass

from msgspec.structs import replace

from serve_app.core.call import Call
from serve_app.core.errors import blaming_the_request
from serve_app.core.request import DialectName, Json
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.replies import ReplyTranslator
from serve_app.dialects.translation.tools import Toolbox
from serve_app.providers import shaping
from serve_app.providers.amending import chat_body
from serve_app.providers.model import Model


@dataclass(frozen=True)
class Fitted:
    dialect: DialectName
    body: Json
    changes: tuple[str, ...]
    translator: ReplyTranslator | None

    def betas(self, header: str) -> str:
        return header if self.dialect == "messages" else ""


def takes_many_choices(model: Model, call: Call) -> bool:
    return shaping.takes_many_choices(model, chat_body(call))


def fit(model: Model, call: Call) -> Fitted:
    with blaming_the_request():
        dialect, body = shaping.shape(model, replace(call, dialect="chat", body=chat_body(call)))
    toolbox = Toolbox(Changes(), wraps_custom=False)
    translator = ReplyTranslator(dialect.name, call.dialect, call.body, toolbox, (), call.input_tokens)
    return Fitted(dialect.name, body, (), None if dialect.name == call.dialect else translator)
