"""Finding the ids of things that a provider stores, in a request or a reply of any dialect."""

from collections.abc import Callable
from typing import Any

from serve_app.core.request import Json

Rename = Callable[[str, str], str]
"""Takes a field's name and an id in it, and gives the id to put in its place."""

_AT_THE_TOP = ("previous_response_id", "conversation", "prompt")
_ANYWHERE = frozenset({"file_id", "file_ids", "vector_store_ids", "container", "container_id"})
# These hold the caller's own data, whose names mean nothing to the provider.
_OWN_DATA = frozenset(
    {"input", "arguments", "parameters", "input_schema", "output_schema", "schema", "input_examples"}
    | {"metadata", "client_metadata", "headers"}
)


def _renamed(field: str, value: Any, rename: Rename) -> Any:
    if isinstance(value, str):
        return value and rename(field, value)
    if isinstance(value, list):
        return [_renamed(field, each, rename) for each in value]
    if isinstance(value, dict) and "id" in value:
        return value | {"id": _renamed(field, value["id"], rename)}
    return value


def _rename_within(parent: Json, rename: Rename) -> None:
    for name, value in parent.items():
        if name in _ANYWHERE or (name == "audio" and type(value) is dict):
            value = parent[name] = _renamed(name, value, rename)
        if type(value) is dict and name == "variables":  # A prompt's, which may have any names.
            value = list(value.values())
        if type(value) is dict and name not in _OWN_DATA:
            _rename_within(value, rename)
        elif type(value) is list and name != "input_examples":
            for child in value:
                if type(child) is dict:
                    _rename_within(child, rename)


def rename_references(body: Json, rename: Rename, *, is_responses: bool) -> None:
    """In place: every file, container, conversation or earlier response that the body names."""
    for name in _AT_THE_TOP if is_responses else ():
        if name in body:
            body[name] = _renamed(name, body[name], rename)
    _rename_within(body, rename)


def is_reference(item: Json) -> bool:
    """Whether the provider would have to look an input item up by its id."""
    if item.get("type") == "reasoning":
        return not (item.get("encrypted_content") or item.get("content"))
    if item.get("type") == "image_generation_call":
        return not item.get("result")
    return item.get("type") == "item_reference" or not any(
        value is not None for name, value in item.items() if name not in ("id", "type", "status")
    )


def rename_own_ids(part: Json, rename: Rename) -> None:
    """In place: the ids that a response, or one of its events, gives to itself and its items."""
    response = part.get("response", part if "output" in part and "status" in part else {})
    for holder in (response, part.get("item") or {}, *(response.get("output") or ())):
        if holder.get("id"):
            holder["id"] = rename("id", holder["id"])
    for name in ("item_id", "response_id"):
        if part.get(name):
            part[name] = rename(name, part[name])
