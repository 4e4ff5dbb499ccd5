"""Building the request that a provider gets.

A request keeps its dialect if the model speaks it, and is otherwise translated once. It is then
fitted to the model's quirks and amended as the call asks. Nothing here looks ahead in a history, so
a conversation's prefix gets the same bytes on every turn, and stays cached.
"""

from collections.abc import Callable
from dataclasses import dataclass

from serve_app.config.quirks import Quirks
from serve_app.core.call import Call
from serve_app.core.errors import ApiError, blaming_the_request
from serve_app.core.request import DialectName, Json
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.replies import ReplyTranslator
from serve_app.dialects.translation.requests import from_chat, to_chat
from serve_app.dialects.translation.responses.to_chat import offered_tools
from serve_app.dialects.translation.tools import Toolbox
from serve_app.providers.fitting import chat, responses
from serve_app.providers.fitting.defaults import with_defaults
from serve_app.providers.fitting.messages import fit_messages
from serve_app.providers.fitting.outgoing import Outgoing
from serve_app.providers.fitting.stops import take_stops
from serve_app.providers.model import Model

_FITTERS: dict[DialectName, Callable[[Outgoing], None]] = {
    "chat": chat.fit_chat,
    "responses": responses.fit_responses,
    "messages": fit_messages,
}
_FORMATS: dict[DialectName, str] = {
    "chat": "response_format",
    "responses": "text.format",
    "messages": "output_config.format",
}


@dataclass(frozen=True)
class Fitted:
    dialect: DialectName
    body: Json
    changes: tuple[str, ...]
    """The names of what was left out, or changed in meaning."""
    translator: ReplyTranslator | None
    """None if the provider's reply is the caller's as it stands."""
    quirks: Quirks

    def betas(self, header: str) -> str:
        """The caller's `anthropic-beta` header, as this model may get it."""
        asked, quirks = header.split(",") if self.dialect == "messages" else [], self.quirks
        named = dict.fromkeys(quirks.renamed_betas.get(beta, beta) for beta in map(str.strip, asked))
        return ",".join(
            beta
            for beta in named
            if beta.startswith(quirks.known_betas) and not beta.startswith(quirks.refused_betas)
        )


def _dialect_for(model: Model, call: Call) -> DialectName:
    if call.dialect == "responses" and call.needs and model.speaks("responses"):
        return "responses"
    # Going to Responses is better than ignoring a caller who asked for both tools and thinking.
    asks_to_think = (call.effort or model.settings.params.get("reasoning_effort")) not in (None, "none")
    tools = model.quirks.tools
    needs_responses = tools == "responses_only" or (tools == "without_thinking" and asks_to_think)
    if needs_responses and model.speaks("responses"):
        offered = offered_tools(call.body) if call.dialect == "responses" else call.body.get("tools")
        return "responses" if offered else model.dialect
    return model.dialect


def _needs_translating(call: Call, dialect: DialectName, quirks: Quirks) -> bool:
    """Also within a dialect, for a server that speaks only the plain part of it."""
    if call.dialect == dialect == "responses":
        return responses.needs_plain_tools(call.body, quirks)
    return call.dialect != dialect or (dialect == "chat" and chat.needs_plain_tools(call.body, quirks))


def _translate(request: Outgoing, dialect: DialectName, toolbox: Toolbox) -> None:
    """From Chat."""
    request.body = toolbox.plain_request(request.body)
    if dialect == "responses":
        chat.ask_in_words(request)
    request.body = from_chat(dialect, request.body, request.changes)


def fit(model: Model, call: Call, *, keeps_reasoning: bool = True) -> Fitted:
    """Raises ApiError if the model cannot be asked this without a change to the answer.

    Two vendors of one dialect sign their reasoning in ways that only they can tell apart. Once the
    provider has refused a signature, `keeps_reasoning=False` leaves all of the history's reasoning out.
    """
    with blaming_the_request():
        dialect, changes = _dialect_for(model, call), Changes()
        # A recording is found by the request as it was recorded.
        quirks = Quirks() if model.settings.api == "recorded" else model.quirks
        if is_translated := _needs_translating(call, dialect, quirks):
            quirks = quirks.for_translation()
        spoken: DialectName = "chat" if is_translated else dialect
        body = to_chat(call.dialect, call.body, changes) if is_translated else call.body
        body = with_defaults(body, spoken, model.settings.params, call, changes)
        stops = take_stops(
            body, "stop_sequences" if spoken == "messages" else "stop", dialect, quirks, changes
        )

        request = Outgoing(body, call, quirks, changes, is_translated, keeps_reasoning)
        if call.stage == "hint" and call.is_about_a_plan:  # A plan is prose, whatever the answer must be.
            request.drop([_FORMATS[spoken]])
        toolbox = Toolbox(changes, only_functions=dialect == "messages" or not quirks.custom_tools)
        if is_translated:
            _translate(request, dialect, toolbox)
        request.body["model"] = model.settings.model
        if dialect == "responses" and (
            model.dialect == "chat" or model.settings.params.get("store") is False
        ):
            request.body.setdefault("store", False)  # Chat keeps nothing unless asked, and Responses does.
        if call.stream != bool(request.body.get("stream")):
            request.body["stream"] = call.stream
        _FITTERS[dialect](request)

    translator = None
    if is_translated or stops:
        translator = ReplyTranslator(dialect, call.dialect, call.body, toolbox, stops, call.input_tokens)
    return Fitted(dialect, request.body, changes.names(), translator, quirks)


def takes_many_choices(model: Model, call: Call) -> bool:
    """If not, each choice is a call of its own."""
    try:
        return model.quirks.many_choices and fit(model, call).translator is None
    except ApiError:
        return True  # Then it is refused once.
