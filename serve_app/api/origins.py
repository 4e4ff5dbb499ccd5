"""Reading a request's user, session and tags, within limits that let the ledger index them."""

import re
from contextlib import suppress
from hashlib import sha256

import msgspec
from starlette.datastructures import Headers

from serve_app.core.errors import invalid
from serve_app.core.origin import TAG_NAME, Origin
from serve_app.core.request import Json

MAX_USER_BYTES = 256
MAX_TAGS = 16
MAX_TAG_VALUE_CHARS = 128
MAX_TAGS_BYTES = 1024
_HEADER = "x-hintgate-tags"
_TAG_NAME = re.compile(TAG_NAME)
CONTROL = re.compile("[\0-\x1f\x7f-\x9f]")


def _named_user(body: Json) -> object:
    metadata = body.get("metadata")
    in_metadata = metadata.get("user_id") if isinstance(metadata, dict) else None
    return body.get("user") or body.get("safety_identifier") or in_metadata


def _user(body: Json) -> str | None:
    """Providers take a user of any form, so an odd one is recorded as its digest rather than refused."""
    if not isinstance(user := _named_user(body), str):
        return None
    if user.startswith('{"'):
        # Claude Code's holds its session too, which would make a new user of each.
        with suppress(ValueError, KeyError, RecursionError):
            ids = msgspec.json.decode(user)
            user = str(ids.get("account_uuid") or ids["device_id"])
    if len(raw := user.encode()) > MAX_USER_BYTES or CONTROL.search(user):
        return sha256(raw).hexdigest()
    return user or None


def _tags_in_header(line: str) -> dict[str, str]:
    try:
        entries = line.encode("latin-1").decode().split(",")
    except UnicodeError:
        raise invalid(_HEADER, "must be UTF-8") from None
    tags: dict[str, str] = {}
    for entry in filter(str.strip, entries):
        name, equals, value = map(str.strip, entry.partition("="))
        if not equals:
            raise invalid(_HEADER, "must be written like `team=search,feature=titles`")
        if tags.setdefault(name, value) != value:
            raise invalid(_HEADER, f"gives `{name[:64]}` two values")
    return tags


def _checked(tags: dict[str, str], place: str) -> dict[str, str]:
    if len(tags) > MAX_TAGS:
        raise invalid(place, f"gives the request over {MAX_TAGS} tags")
    for name, value in tags.items():
        if not _TAG_NAME.fullmatch(name):
            raise invalid(place, "has a name that is not 1 to 64 letters, digits and any of _.:/-")
        if len(value) > MAX_TAG_VALUE_CHARS or CONTROL.search(value):
            raise invalid(place, f"must give `{name}` at most {MAX_TAG_VALUE_CHARS} printable characters")
    if len(msgspec.json.encode(tags)) > MAX_TAGS_BYTES:
        raise invalid(place, f"gives the request over {MAX_TAGS_BYTES:,} bytes of tags")
    return tags


def _tags(in_body: dict[str, str] | None, headers: Headers) -> dict[str, str]:
    """The header's value wins, as it does for the session. An empty value is no tag."""
    tags = _checked(in_body, "hintgate.tags") if in_body else {}
    if lines := headers.getlist(_HEADER):
        tags = _checked(tags | _tags_in_header(",".join(lines)), _HEADER)
    return {name: value for name, value in tags.items() if value}


def read_origin(body: Json, session: str | None, tags: dict[str, str] | None, headers: Headers) -> Origin:
    """`tags` are those of the body's `hintgate` object. Raises ApiError for tags past their limits."""
    return Origin(_user(body), session, _tags(tags, headers))
