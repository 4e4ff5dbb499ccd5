"""Reading the settings that someone asks a key to have, by the rules that hold for a config's keys."""

import time
from typing import Any, TypeVar

import msgspec

from serve_app.config.fields import Digest, Name, describe
from serve_app.config.keys import KeyRights
from serve_app.config.settings import Settings
from serve_app.config.slips import booleans_read_as_numbers, pasted_characters
from serve_app.core.errors import ApiError

MAX_SETTINGS_BYTES = 2**16
_MISTAKES_SHOWN = 5

Rights = TypeVar("Rights", bound=KeyRights)


class NewKey(KeyRights):
    name: Name
    sha256: tuple[Digest, ...] = ()
    """Of keys that callers already hold, which work beside the new one."""


def refusal(*mistakes: str) -> ApiError:
    """Each mistake starts with its setting's name and a colon."""
    message = "; ".join(mistake[:300] for mistake in mistakes[:_MISTAKES_SHOWN])
    return ApiError(400, "invalid_request", f"{message}.", param=mistakes[0].partition(": ")[0][:300])


def read_key(shape: type[Rights], given: dict[str, Any], settings: Settings) -> Rights:
    """Raises ApiError."""
    if len(msgspec.json.encode(given)) > MAX_SETTINGS_BYTES:
        raise ApiError(413, "request_too_large", f"A key's settings are over {MAX_SETTINGS_BYTES:,} bytes.")
    for name in given.keys() & {"key_env", "optional"}:
        raise refusal(f"{name}: is only for keys in the config; the gateway makes this one's secret")
    if pasted := list(pasted_characters(given)):
        raise refusal(*pasted)
    try:
        key = shape.model_validate(given)
    except ValueError as error:
        raise refusal(*describe(error)) from None
    if mistakes := [*booleans_read_as_numbers(given, key.model_dump()), *settings.mistakes_of_key(key)]:
        raise refusal(*mistakes)
    if key.has_expired(time.time()):
        raise refusal("expires_at: is in the past")
    return key
