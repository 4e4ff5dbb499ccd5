"""The requests that are timed. A seed picks the words and jitters the sizes."""

import base64
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

Body = dict[str, Any]

_CHAT = "/v1/chat/completions"
_EMBEDDINGS = "/v1/embeddings"
_ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "price": {"type": "number"}}}
_SCHEMA: Body = {
    "type": "object",
    "properties": {
        "vendor": {"type": "string"},
        "total": {"type": "number"},
        "items": {"type": "array", "items": _ITEM},
    },
    "required": ["vendor", "total", "items"],
}


class Workload(NamedTuple):
    bodies: list[Body]
    connections: int = 64
    path: str = _CHAT
    ours_only: bool = False


def chat(content: Any, schema: Body | None = None, model: str = "auto", **fields: Any) -> Body:
    if schema:
        fields["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "invoice", "schema": schema},
        }
    return {"model": model, "messages": [{"role": "user", "content": content}], **fields}


def embeddings(texts: str | list[str]) -> Body:
    """In base64, which OpenAI's SDK asks for unless it is told otherwise."""
    return {"model": "vectors", "input": texts, "encoding_format": "base64"}


def coding_agent(text: Callable[[int], str], functions: list[Body]) -> Body:
    """A Messages request like Claude Code's after it has read a hundred files."""
    turns: list[Body] = [{"role": "user", "content": text(300)}]
    for number in range(100):
        thought = {"type": "thinking", "thinking": "", "signature": text(400)}
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": "read", "input": {"path": text(30)}}
        file = "\n".join(f'{line}\tprint("{text(60)}")' for line in range(125))
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": file}
        turns.append({"role": "assistant", "content": [thought, {"type": "text", "text": text(100)}, call]})
        turns.append({"role": "user", "content": [result]})
    result["cache_control"] = {"type": "ephemeral"}
    tools = [
        {"name": each["name"], "description": text(1500), "input_schema": each["parameters"]}
        for each in functions
    ]
    tools.append({"name": "read", "input_schema": {"type": "object", "required": ["path"]}})
    return {
        "model": "auto/coding",
        "max_tokens": 32000,
        "system": text(12_000),
        "tools": tools,
        "messages": turns,
    }


def workloads(seed: int) -> dict[str, Workload]:
    random = Random(seed)
    words = ["".join(random.choices("etaoinshrdlu", k=random.randint(2, 9))) for _ in range(2000)]

    def text(size: int) -> str:
        return " ".join(random.choices(words, k=round(size / 6.5 * random.uniform(0.95, 1.05))))

    def tool(number: int) -> Body:
        properties = {word: {"type": "string", "description": text(40)} for word in random.sample(words, 4)}
        parameters = {"type": "object", "properties": properties, "required": list(properties)[:2]}
        return {
            "type": "function",
            "function": {"name": f"tool_{number}", "description": text(100), "parameters": parameters},
        }

    prompts = [text(12_000) for _ in range(20)]
    usual = [chat(prompt, _SCHEMA) for prompt in prompts]
    image = f"data:image/png;base64,{base64.b64encode(random.randbytes(3_750_000)).decode()}"
    pictured = [{"type": "text", "text": text(100)}, {"type": "image_url", "image_url": {"url": image}}]
    fresh = _SCHEMA | {"properties": _SCHEMA["properties"] | {"field_@N@": {"type": "string"}}}
    # The shape that pydantic gives nested models, which is validated in a helper process.
    referring = _SCHEMA | {"$defs": {"item": _ITEM}}
    referring["properties"] = _SCHEMA["properties"] | {
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}}
    }
    refused = [
        chat(f"REFUSED {prompts[0]}", _SCHEMA, model) for model in ("auto/plain", "auto/plain", "auto/hinted")
    ]
    # Escapes and other scripts take a JSON parser's slow paths.
    turns = [
        {
            "role": role,
            "content": f'{text(300)}\n\n- "{text(200)}"\n- 請求書の合計, größer als 1.284 € 🧾\n' * 2,
        }
        for role in ["system", *["user", "assistant"] * 29, "user"]
    ]
    flat = {"type": "json_schema", "schema": _SCHEMA}
    responses = [
        {"model": "auto", "input": p, "text": {"format": flat | {"name": "invoice"}}} for p in prompts
    ]
    messages = [chat(p, max_tokens=500, output_config={"format": flat}) for p in prompts]
    agent = coding_agent(text, [tool(number)["function"] for number in range(20)])
    return {
        "12 KB with a schema": Workload(usual),
        "one connection": Workload(usual, connections=1),
        "200 bytes": Workload([chat(text(140))]),
        "400 KB": Workload([chat(text(400_000), _SCHEMA)]),
        "5 MB image": Workload([chat(pictured)], connections=8),
        "50 tools": Workload([chat(text(500), tools=[tool(number) for number in range(50)])]),
        "a new schema each time": Workload([chat(prompts[0], fresh)]),
        "a schema with $ref": Workload([chat(prompt, referring) for prompt in prompts]),
        "60 turns in several scripts": Workload([{"model": "auto", "messages": turns}]),
        "15% escalating": Workload(usual[:17] + refused),
        "500-chunk streams": Workload([chat(text(500), stream=True)], connections=8),
        "/v1/responses": Workload(responses, path="/v1/responses", ours_only=True),
        "/v1/messages": Workload(messages, path="/v1/messages", ours_only=True),
        "a live kind": Workload([body | {"model": "auto/proven"} for body in usual], ours_only=True),
        "1 MB, 200 turns": Workload([agent], connections=8, path="/v1/messages"),
        "embeddings of 1 input": Workload([embeddings(text(400))], path=_EMBEDDINGS),
        "embeddings of 2,000 inputs": Workload(
            [embeddings([text(400) for _ in range(2000)])], connections=4, path=_EMBEDDINGS
        ),
    }
