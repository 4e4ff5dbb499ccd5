"""What Anthropic's Messages API refuses."""

import re
from dataclasses import dataclass

from tests.support.vendors import schemas
from tests.support.vendors.turns import parts_of

FIELDS = """model max_tokens messages system stream tools tool_choice thinking output_config stop_sequences
    metadata cache_control container inference_geo service_tier speed temperature top_p top_k
    context_management mcp_servers"""
BLOCK_FIELDS = {
    "text": "text citations",
    "image": "source",
    "document": "source title context citations",
    "search_result": "source title content citations",
    "thinking": "thinking signature",
    "redacted_thinking": "data",
    "tool_use": "id name input caller",
    "tool_result": "tool_use_id content is_error",
    "tool_reference": "tool_name",
    "server_tool_use": "id name input caller",
    "web_search_tool_result": "tool_use_id content caller",
}
TOOL_FIELDS = """type name description input_schema strict cache_control defer_loading input_examples
    eager_input_streaming allowed_callers"""


@dataclass(frozen=True)
class Model:
    thinking: str = "adaptive"
    """The types that it takes."""
    thinks_unasked: bool = True
    effort: bool = True
    system_turns: str = "read"
    forced_tools: bool = False
    prefill: bool = False
    sampling: bool = False
    max_tokens: int = 128_000
    min_cached_tokens: int = 512


_MODELS = {
    r"haiku-4-5": Model(
        "enabled disabled",
        thinks_unasked=False,
        effort=False,
        system_turns="refused",
        forced_tools=True,
        prefill=True,
        sampling=True,
        max_tokens=64_000,
        min_cached_tokens=4096,
    ),
    r"opus-4-8": Model("adaptive disabled", thinks_unasked=False, forced_tools=True, min_cached_tokens=1024),
    r"(opus-5|haiku-5-5)(-\d{8})?$": Model("adaptive disabled", forced_tools=True),
    r"sonnet-5(-\d{8})?$": Model(
        "adaptive disabled", system_turns="ignored", forced_tools=True, min_cached_tokens=1024
    ),
    r"sonnet-5-5": Model("adaptive between_tools"),
    r"": Model(),
}


def model_of(body):
    return next(model for pattern, model in _MODELS.items() if re.search(pattern, body["model"]))


def thinks(body):
    kind = body.get("thinking", {}).get("type")
    return kind in ("adaptive", "enabled") if kind else model_of(body).thinks_unasked


def turns_of(body):
    """(role, blocks) pairs. Neighbours of one role count as one turn."""
    turns = []
    for message in body["messages"]:
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(parts_of(message["content"]))
    return turns


def layout(blocks):
    """What a signature vouches for: each thought, and its place among the turn's blocks."""
    return [(block["type"], block.get("thinking"), block.get("signature")) for block in blocks]


def problems(api, body, headers):
    yield from api.unknown("field", body, FIELDS)
    yield from _betas(body, headers.get("anthropic-beta", ""))
    yield from _settings(api, body, headers["anthropic-version"])
    yield from _thinking(body)
    yield from _tools(api, body.get("tools", []))
    yield from _turns(api, body)
    yield from _calls(turns_of(body))
    yield from _signatures(turns_of(body), api.vendor.issued)


def _betas(body, header):
    used = {
        "context-management": "context_management" in body,
        "mcp-client": "mcp_servers" in body,
        "fast-mode": body.get("speed") == "fast",
        "task-budgets": "task_budget" in body.get("output_config", {}),
        "per-turn-control|mid-conversation-output-config": any(
            "output_config" in turn for turn in body["messages"]
        ),
    }
    yield from (
        f"needs the beta {beta}" for beta, is_used in used.items() if is_used and not re.search(beta, header)
    )


def _settings(api, body, version):
    model, user = model_of(body), body.get("metadata", {}).get("user_id") or ""
    yield from api.unknown("metadata", body.get("metadata", {}), "user_id")
    yield from api.unknown("output_config", body.get("output_config", {}), "effort format task_budget")
    if body.get("max_tokens", 1) > model.max_tokens:
        yield f"max_tokens is above {model.max_tokens}"
    if body.keys() & {"temperature", "top_p", "top_k"} and (version >= "2026-10-21" or not model.sampling):
        yield "temperature, top_p and top_k are not supported"
    if any(not stop.strip() for stop in body.get("stop_sequences", ())):
        yield "a stop sequence cannot be all white space"
    if len(user) > 512 or re.search(r"\S@\S+\.\w", user):
        yield "metadata.user_id must be an opaque id"
    if body.get("tool_choice", {}).get("type") in ("any", "tool") and (
        not model.forced_tools or body.get("thinking", {}).get("type") == "enabled"
    ):
        yield "tool_choice cannot force a call here"
    yield from schemas.open_objects(body.get("output_config", {}).get("format", {}).get("schema"))


def _thinking(body):
    model, thinking = model_of(body), body.get("thinking", {})
    kind, effort = thinking.get("type"), body.get("output_config", {}).get("effort")
    if thinking and kind not in model.thinking.split():
        yield f"thinking.type {kind} is not supported on this model"
    if kind == "enabled" and not 1024 <= thinking["budget_tokens"] < body.get("max_tokens", float("inf")):
        yield "budget_tokens must be at least 1024, and below max_tokens"
    if effort and not (model.effort and effort in ("low", "medium", "high", "xhigh", "max")):
        yield f"effort {effort} is not supported on this model"
    if kind == "disabled" and (effort in ("xhigh", "max") or len(thinking) > 1):
        yield "disabled thinking takes no other setting, and no effort above high"
    edits = body.get("context_management", {}).get("edits", ())
    if not thinks(body) and any(edit["type"].startswith("clear_thinking") for edit in edits):
        yield "clear_thinking needs thinking to be on"


def _tools(api, tools):
    names = [tool["name"] for tool in tools if "name" in tool]
    yield from schemas.name_problems(names, longest=128)
    if len(set(names)) < len(names):
        yield "tool names must be unique"
    for tool in tools:
        if tool.get("type", "custom") != "custom":
            if not re.search(r"_\d{8}$|^mcp_toolset$", tool["type"]):
                yield f"unknown tool type: {tool['type']}"
            continue
        yield from api.unknown("tool field", tool, TOOL_FIELDS)
        if tool["input_schema"].get("type") != "object" or tool["input_schema"].keys() & {
            "anyOf",
            "oneOf",
            "allOf",
        }:
            yield "input_schema must be a plain object at its top"
    strict = [tool["input_schema"] for tool in tools if tool.get("strict")]
    parameters = [p for inner in schemas.subschemas(strict) for p in inner.get("properties", {}).values()]
    unions = sum("anyOf" in parameter or isinstance(parameter.get("type"), list) for parameter in parameters)
    if len(strict) > 20 or len(schemas.optional_properties(strict)) > 24 or unions > 16:
        yield "too many strict tools, or optional or union parameters in them"
    yield from schemas.open_objects(strict)


def _turns(api, body):
    model, turns = model_of(body), turns_of(body)
    for message in body["messages"]:
        yield from api.unknown("role", [message["role"]], "user assistant system")
        own = "output_config" if message["role"] == "system" else ""
        yield from api.unknown("message field", message, f"role content {own}")
        if not message["content"] and "output_config" not in message:
            yield "a message cannot be empty"
        yield from _blocks(api, body, parts_of(message["content"]))
    yield from _blocks(api, body, parts_of(body.get("system") or []))
    roles = [None, *(role for role, _ in turns), None]
    for before, role, after in zip(roles, roles[1:], roles[2:], strict=False):
        if role == "system" and model.system_turns == "refused":
            yield "this model takes no system turn"
        if role == "system" and (before != "user" or after == "user"):
            yield "a system turn must follow a user turn, and be last or before an assistant turn"
    role, blocks = turns[-1]
    if role == "assistant" and (not model.prefill or blocks[-1].get("text", "")[-1:].isspace()):
        yield "this prefill is not supported"


def _blocks(api, body, blocks):
    for block in blocks:
        kind = block["type"]
        yield from api.unknown("block", [kind], " ".join(BLOCK_FIELDS))
        if kind in BLOCK_FIELDS:
            mark = "" if "thinking" in kind else "cache_control"
            yield from api.unknown(f"{kind} field", block, f"type {mark} {BLOCK_FIELDS[kind]}")
        if kind == "text" and not block["text"].strip():
            yield "a text block cannot be blank"
        if kind == "tool_use" and not isinstance(block["input"], dict):
            yield "tool_use.input must be an object"
        if kind == "tool_reference" and all(tool.get("name") != block["tool_name"] for tool in body["tools"]):
            yield f"tool_reference {block['tool_name']} is not among the tools"
        if kind == "tool_result" and isinstance(block.get("content"), list):
            yield from _blocks(api, body, block["content"])


def _calls(turns):
    seen, waiting = set(), []
    for _, blocks in turns:
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(waiting):
            yield "each tool_use needs one tool_result, in the next turn"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield "tool_result blocks must come first"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in waiting:
            if call_id in seen or not re.fullmatch(r"[A-Za-z0-9_-]+", call_id):
                yield f"tool_use ids must be unique and well formed: {call_id}"
            seen.add(call_id)
    if waiting:
        yield "each tool_use needs one tool_result, in the next turn"


def _signatures(turns, issued):
    for _, blocks in turns:
        for signature in (block["signature"] for block in blocks if block["type"] == "thinking"):
            if signature not in issued:
                yield "invalid signature in a thinking block"
            elif issued[signature] != layout(blocks):
                yield "a turn with thinking blocks cannot be modified"
