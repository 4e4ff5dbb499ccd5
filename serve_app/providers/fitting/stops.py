"""Sharing stop sequences out between a model and the gateway."""

from serve_app.config.quirks import Quirks
from serve_app.core.errors import invalid
from serve_app.core.request import DialectName, Json
from serve_app.dialects.translation.changes import Changes

_MOST_STOPS = 256
_LONGEST_STOP_CHARS = 1024


def take_stops(
    body: Json, field: str, dialect: DialectName, quirks: Quirks, changes: Changes
) -> tuple[str, ...]:
    """Removes from the body, and returns, those that the model cannot be given."""
    given = body.get(field) or []
    stops = [given] if isinstance(given, str) else given
    takes_any = dialect != "responses" and "stop" not in quirks.refused
    sent = [stop for stop in stops if takes_any and (quirks.blank_stops or stop.strip())][: quirks.max_stops]
    if len(sent) == len(stops):
        return ()
    if len(stops) > _MOST_STOPS or any(len(stop) > _LONGEST_STOP_CHARS for stop in stops):
        raise invalid(field, f"may hold {_MOST_STOPS} sequences of {_LONGEST_STOP_CHARS} characters")
    changes.changed(field)
    if sent:
        body[field] = sent
    else:
        del body[field]
    return tuple(stop for stop in stops if stop and stop not in sent)
