"""The fitting that OpenAI's two dialects share."""

from serve_app.core.request import Json
from serve_app.providers.fitting.ids import opaque_user
from serve_app.providers.fitting.outgoing import Outgoing
from serve_app.providers.fitting.schemas import for_openai

_LONGEST_USER_CHARS = 64


def forces_a_call(body: Json) -> bool:
    choice = body.get("tool_choice") or "auto"
    if isinstance(choice, dict):
        return bool(choice.get("allowed_tools", choice).get("mode") != "auto")
    return bool(choice == "required")


def must_not_think(request: Outgoing, effort: str | None) -> bool:
    quirks = request.quirks
    forbids = quirks.forced_tool_choice == "without_thinking" and forces_a_call(request.body)
    # To a model that we know nothing of, the caller's own `none` goes as it is.
    return request.call.stage == "hint" or forbids or (effort == "none" and quirks.thinks)


def fit_fields(request: Outgoing, *schema_holders: str) -> None:
    body, quirks = request.body, request.quirks
    if request.call.temperature is not None:
        body["temperature"] = request.call.temperature
    if isinstance(user := body.get("user"), str):
        longest = _LONGEST_USER_CHARS if request.is_translated else quirks.max_user_chars
        request.change("user", opaque_user(user, longest))
    if body.get("service_tier") in quirks.service_tiers:
        request.change("service_tier", quirks.service_tiers[body["service_tier"]])
    for name in schema_holders:
        if body.get(name):
            body[name] = for_openai(body[name], name, request)
