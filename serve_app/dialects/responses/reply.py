"""A whole response: what gates read in it, and the edits that are made to it."""

from gates.base import Answer, ToolCall
from serve_app.core.request import Json

# The items that call one of the caller's tools, each with the field that holds its input.
INPUT_FIELDS = {"function_call": "arguments", "custom_tool_call": "input"}
_DEFAULT_NAMESPACE = "functions"


def tool_name(namespace: str | None, name: str) -> str:
    """The name that gates know a tool by. A call that leaves out its namespace is not run."""
    return name if namespace in (None, "", _DEFAULT_NAMESPACE) else f"{namespace}.{name}"


def is_call(item: Json) -> bool:
    """Whether the caller is to act on it, as on `shell_call`, and not the provider, as on `web_search_call`."""
    return item["type"] in INPUT_FIELDS or (item["type"].endswith("_call") and bool(item.get("call_id")))


def _call_of(item: Json) -> ToolCall:
    if field := INPUT_FIELDS.get(item["type"]):
        return ToolCall(tool_name(item.get("namespace"), item["name"]), item.get(field) or "")
    return ToolCall(item["type"].removesuffix("_call"), "")


def _finish_reason(response: Json, *, has_calls: bool) -> str:
    if response["status"] == "completed":
        return "tool_calls" if has_calls else "stop"
    if response["status"] != "incomplete":
        return "error"
    reason = (response.get("incomplete_details") or {}).get("reason")
    return "content_filter" if reason == "content_filter" else "length"


def _answering(output: list[Json]) -> list[Json]:
    """The messages that make up the answer. Commentary is no part of it, unless there is nothing else."""
    messages = [item for item in output if item["type"] == "message"]
    return [item for item in messages if item.get("phase") != "commentary"] or messages


def read_answers(response: Json) -> tuple[Answer, ...]:
    parts = [part for item in _answering(response["output"]) for part in item["content"]]
    calls = tuple(_call_of(item) for item in response["output"] if is_call(item))
    answer = Answer(
        "".join(part["text"] for part in parts if part["type"] == "output_text"),
        calls,
        _finish_reason(response, has_calls=bool(calls)),
        any(part["type"] == "refusal" for part in parts),
    )
    return (answer,)


def with_answers(response: Json, answers: tuple[Answer, ...]) -> Json:
    """An edited text takes the place of the answer's first message. Every other item stays where it was."""
    [answer], [original] = answers, read_answers(response)
    unplaced = answer.text != original.text
    replaced = set(map(id, _answering(response["output"]))) if unplaced else set()
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    calls, output = iter(answer.tool_calls), []
    for item in response["output"]:
        if is_call(item):
            arguments = next(calls).arguments
            output.append(item | {"arguments": arguments} if item["type"] == "function_call" else item)
        elif id(item) not in replaced:
            output.append(item)
        elif unplaced:
            output.append(item | {"content": content})
            unplaced = False
    if unplaced:
        message = {"type": "message", "id": "msg_hintgate_0", "status": "completed", "role": "assistant"}
        output.append(message | {"content": content})
    return response | {"output": output}
