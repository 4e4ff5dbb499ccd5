"""A Chat Completions reply, to and from the gateway's own view of it."""

from gates.base import Answer, ToolCall
from serve_app.core.request import Json
from serve_app.dialects.base import text_of
from serve_app.dialects.chat.assembly import new_call_id, new_completion


def mend(completion: Json, model: str) -> None:
    """Fills in what some servers leave out and clients need."""
    if not (completion.get("id") and completion.get("model") and completion.get("created")):
        defaults = new_completion(model, {}, None)
        completion |= {
            name: defaults[name] for name in ("id", "model", "created") if not completion.get(name)
        }
    for index, choice in enumerate(completion["choices"]):
        choice.setdefault("index", index)
        choice.setdefault("finish_reason", None)
        message = choice["message"] = choice.get("message") or {"role": "assistant", "content": None}
        if isinstance(message.get("content"), list):
            message["content"] = text_of(message["content"])
        for call in message.get("tool_calls") or ():
            call["id"] = call.get("id") or new_call_id()


def read_choice(choice: Json) -> Answer:
    message = choice.get("message") or {}
    calls = [call.get("function") or call["custom"] for call in message.get("tool_calls") or ()]
    if message.get("function_call"):
        calls.append(message["function_call"])
    return Answer(
        message.get("content") or "",
        tuple(
            ToolCall(call.get("name") or "", call.get("arguments") or call.get("input") or "")
            for call in calls
        ),
        choice.get("finish_reason"),
        bool(message.get("refusal")),
    )


def read_answers(completion: Json) -> tuple[Answer, ...]:
    return tuple(map(read_choice, completion["choices"]))


def _with_answer(choice: Json, answer: Answer) -> Json:
    message = dict(choice["message"])
    if message.get("tool_calls"):
        message["tool_calls"] = [
            {**call, "function": {**call["function"], "arguments": fixed.arguments}}
            if "function" in call
            else call
            for call, fixed in zip(message["tool_calls"], answer.tool_calls, strict=False)
        ]
    elif message.get("function_call"):
        message["function_call"] = {**message["function_call"], "arguments": answer.tool_calls[0].arguments}
    else:
        message["content"] = answer.text
        if answer.thinking and answer.thinking.strip():
            message["reasoning_content"] = (message.get("reasoning_content") or "") + answer.thinking
    return {**choice, "message": message}


def with_answers(completion: Json, answers: tuple[Answer, ...]) -> Json:
    return {**completion, "choices": list(map(_with_answer, completion["choices"], answers))}
