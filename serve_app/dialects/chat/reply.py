"""A Chat Completions reply, to and from the gateway's own view of it."""

from gates.base import Answer, ToolCall
from serve_app.core.answer import Completion
from serve_app.core.request import Json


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


def read_completion(body: Json) -> Completion:
    answers = tuple(map(read_choice, body["choices"]))
    return Completion("chat", body, answers, body.get("id"), body.get("model"), body.get("service_tier"))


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


def write_completion(completion: Completion) -> Json:
    """The provider's body with any edits made."""
    body = completion.body
    if not completion.is_edited:
        return body
    return {**body, "choices": list(map(_with_answer, body["choices"], completion.answers))}
