"""`POST /v1/feedback`: a caller's word on an answer, kept with its request."""

import asyncio

import msgspec
from msgspec import Struct

from serve_app.api.keys import Key
from serve_app.core.errors import ApiError, UserError
from serve_app.core.request import Json
from serve_app.ledger.feedback import put_feedback, request_row
from serve_app.ledger.records import age_of_request_s
from serve_app.ledger.store import Store, explained

# A request's row may still be in the spool, of this Router or another.
_SHIPPED_WITHIN_S, _POLL_S = 5, 0.2
_LONGEST_REQUEST_S = 900


class _Feedback(Struct, forbid_unknown_fields=True):
    request_id: str
    good: bool


def _keep(store: Store, key: Key, feedback: _Feedback) -> bool:
    with explained():
        store.open()
        with store.engine.connect() as connection:
            request = request_row(connection, feedback.request_id)
        if request is None or not (key.settings.admin or request.key_name == key.name):
            return False
        with store.writing() as connection:
            put_feedback(connection, request, key.name, feedback.good)
    return True


async def take_feedback(store: Store, key: Key, body: Json) -> Json:
    try:
        feedback = msgspec.convert(body, _Feedback)
    except msgspec.ValidationError as error:
        raise ApiError(400, "invalid_request", f"Send `request_id` and `good`: {error}.") from None
    if (age_s := age_of_request_s(feedback.request_id)) is not None:
        for _ in range(round(_SHIPPED_WITHIN_S / _POLL_S)):
            try:
                if await asyncio.to_thread(_keep, store, key, feedback):
                    return msgspec.structs.asdict(feedback)
            except UserError:
                raise ApiError(
                    503, "ledger_unavailable", "The ledger cannot be reached.", retry_after_s=5
                ) from None
            if abs(age_s) > _LONGEST_REQUEST_S:
                break
            await asyncio.sleep(_POLL_S)
    # Another key's request is not said to exist.
    raise ApiError(404, "request_not_found", "This key has made no request with that id.", param="request_id")
