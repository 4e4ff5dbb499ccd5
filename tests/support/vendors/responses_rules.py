"""What OpenAI's Responses API refuses."""

from tests.support.vendors import openai_models, schemas
from tests.support.vendors.turns import parts_of

FIELDS = """model input instructions stream stream_options tools tool_choice parallel_tool_calls text reasoning
    include store background context_management conversation max_output_tokens max_tool_calls metadata moderation
    previous_response_id prompt prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier
    service_tier temperature top_logprobs top_p truncation user client_metadata"""
ITEMS = {
    "message": ("msg", "role content phase"),
    "reasoning": ("rs", "summary content encrypted_content"),
    "function_call": ("fc", "call_id name namespace arguments caller"),
    "custom_tool_call": ("ctc", "call_id name namespace input caller"),
    "function_call_output": ("", "call_id name namespace output caller"),
    "custom_tool_call_output": ("", "call_id name output caller"),
    "additional_tools": ("", "role tools"),
    "web_search_call": ("ws", "action"),
}
"""What each item's id begins with, and its own fields."""
TOOL_TYPES = (
    "function custom namespace web_search file_search code_interpreter image_generation mcp tool_search"
)


def items_of(body):
    given = body["input"]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message"} | item for item in items]


def tools_of(body):
    """(namespace, tool) pairs, from wherever they are offered."""
    added = [tool for item in items_of(body) if item["type"] == "additional_tools" for tool in item["tools"]]
    for tool in (*body.get("tools", ()), *added):
        if tool["type"] == "namespace":
            yield from ((tool["name"], inner) for inner in tool["tools"])
        else:
            yield None, tool


def problems(api, body):
    reasoning, output = body.get("reasoning") or {}, body.get("text", {}).get("format", {})
    yield from api.unknown("field", body, FIELDS)
    yield from api.unknown("reasoning field", reasoning, "effort summary context mode")
    yield from openai_models.problems(body, reasoning.get("effort"))
    yield from schemas.openai_schema_problems(output.get("schema"), output.get("strict"))
    if (body.get("max_output_tokens") or 16) < 16:
        yield "max_output_tokens must be at least 16"
    if not body["input"]:
        yield "input cannot be empty"
    for _, tool in tools_of(body):
        yield from _tool(api, tool)
    for item in items_of(body):
        yield from _item(api, item)
    if not body.get("previous_response_id"):
        yield from _calls(items_of(body))
    elif body["previous_response_id"] not in api.vendor.issued:
        yield "previous response not found"


def _tool(api, tool):
    yield from api.unknown("tool type", [tool["type"]], TOOL_TYPES)
    if tool["type"] in ("function", "custom"):
        known = "type name description parameters strict format defer_loading allowed_callers output_schema"
        yield from api.unknown("tool field", tool, known)
        yield from schemas.name_problems([tool["name"]])
        yield from schemas.openai_schema_problems(tool.get("parameters"), tool.get("strict"))


def _item(api, item):
    kind, issued = item["type"], api.vendor.issued
    yield from api.unknown("item", [kind], " ".join(ITEMS))
    if kind not in ITEMS:
        return
    prefix, fields = ITEMS[kind]
    yield from api.unknown(f"{kind} field", item, f"type id status {fields}")
    if not (item.get("id") or prefix).startswith(prefix):
        yield f"the id of a {kind} must begin with {prefix}"
    if kind == "reasoning":
        if "summary" not in item:
            yield "a reasoning item needs a summary"
        if item.get("encrypted_content") and item["encrypted_content"] not in issued:
            yield "the encrypted content could not be verified"
        if not item.get("encrypted_content") and item.get("id") not in issued:
            yield "reasoning item not found: items are not persisted when store is false"
    elif kind.endswith("_call") and "name" in item:
        yield from schemas.name_problems([item["name"]])
    elif kind == "message":
        yield from api.unknown("role", [item["role"]], "system developer user assistant")
    content = item["content"] if kind == "message" else item.get("output")
    known = "output_text refusal" if item.get("role") == "assistant" else "input_text input_image input_file"
    for part in parts_of(content, known.split()[0]):
        yield from api.unknown("part", [part["type"]], known)
        if "cache_control" in part:
            yield "unknown part field: cache_control"


def _calls(items):
    called, answered = set(), set()
    for item in items:
        if item["type"] in ("function_call", "custom_tool_call"):
            called.add((item["type"], item["call_id"]))
            if not 0 < len(item["call_id"]) <= 64:
                yield "a call_id has 1 to 64 characters"
        elif item["type"] in ("function_call_output", "custom_tool_call_output"):
            answered.add((item["type"].removesuffix("_output"), item["call_id"]))
            if not answered <= called:
                yield f"no tool call found for the output {item['call_id']}"
    yield from (f"no tool output found for the call {call_id}" for _, call_id in called - answered)
