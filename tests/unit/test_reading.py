"""The facts of a request, read in its own dialect."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gates.tool_args import ToolArgs
from serve_app.core.errors import ApiError
from serve_app.dialects.chat import CHAT
from serve_app.dialects.headers import MAX_SESSION_CHARS, with_headers
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.reading import read_request
from serve_app.dialects.responses import RESPONSES

SCHEMA = {"type": "object", "required": ["path"]}
HELLO = [{"role": "user", "content": "Hello"}]


def text(words):
    return {"type": "text", "text": words}


CLAUDE_CODE = {
    "system": [text("Be brief.")],
    "tools": [
        {"name": "Read", "input_schema": SCHEMA},
        {"name": "Late", "input_schema": SCHEMA, "defer_loading": True},
    ],
    "messages": [
        {"role": "user", "content": [text("<system-reminder>A note.</system-reminder>"), text("Fix it.")]},
        {"role": "system", "content": "Environment"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "", "signature": "s"},
                *({"type": "tool_use", "id": name, "name": "Read", "input": {}} for name in "ab"),
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": name, "content": "File"} for name in "ab"],
        },
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "Read", "input": {}}]},
        {
            "role": "user",
            "content": [
                {
                    "type": "tool_result",
                    "tool_use_id": "c",
                    "content": [{"type": "tool_reference", "tool_name": "Late"}],
                },
                text("Tool loaded."),
            ],
        },
        {"role": "system", "content": [text("Tokens left")]},
    ],
}
CODEX = {
    "input": [
        {
            "type": "additional_tools",
            "role": "developer",
            "tools": [
                {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]},
                {
                    "type": "namespace",
                    "name": "agents",
                    "tools": [{"type": "function", "name": "wait", "parameters": SCHEMA}],
                },
            ],
        },
        {"role": "user", "content": [{"type": "input_text", "text": "Fix it."}]},
        {"type": "reasoning", "summary": [], "encrypted_content": "gAAA"},
        {"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": "ls"},
        {
            "type": "custom_tool_call_output",
            "call_id": "a",
            "output": [{"type": "input_text", "text": "File"}],
        },
        {"role": "user", "content": "<environment_context>Here</environment_context>"},
        {"type": "function_call", "call_id": "b", "name": "wait", "namespace": "agents", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "b", "output": "Done"},
    ]
}
agents = pytest.mark.parametrize(
    ("dialect", "body"), [(MESSAGES, CLAUDE_CODE), (RESPONSES, CODEX)], ids=["claude", "codex"]
)


@agents
def test_only_the_person_speaks_as_the_user(dialect, body):
    request = read_request(dialect, body)
    assert [words for role, words in request.view.messages if role == "user"] == ["Fix it."]
    assert (request.tool_rounds, request.needs, request.begins_answer) == (2, (), False)
    assert ("tool", "File") in request.view.messages


@pytest.mark.parametrize(
    ("item", "is_accepted"),
    [
        ({"type": "custom_tool_call", "namespace": "functions", "name": "exec", "input": "no JSON"}, True),
        ({"type": "function_call", "namespace": "agents", "name": "wait", "arguments": '{"path": 1}'}, True),
        ({"type": "function_call", "namespace": "agents", "name": "wait", "arguments": "{}"}, False),
        ({"type": "function_call", "name": "wait", "arguments": '{"path": 1}'}, False),
        ({"type": "shell_call", "call_id": "c", "action": {}}, True),
        ({"type": "apply_patch_call", "call_id": "c"}, False),
    ],
)
async def test_calls_are_judged_by_their_namespace_and_kind(item, is_accepted):
    view = read_request(RESPONSES, CODEX | {"tools": [{"type": "shell"}]}).view
    [answer] = RESPONSES.read_answers({"status": "completed", "output": [item]})
    assert ((await ToolArgs().check(view, answer)).reason is None) == is_accepted


def test_a_forced_hosted_tool_demands_no_call_of_the_caller():
    tools = [{"type": "web_search_20250305", "name": "web_search"}, {"name": "Read", "input_schema": SCHEMA}]
    bodies = (
        {"messages": HELLO, "tools": tools, "tool_choice": {"type": "tool", "name": t["name"]}} for t in tools
    )
    assert [read_request(MESSAGES, body).view.must_call for body in bodies] == [False, True]


def test_a_callers_own_words_never_name_a_need():
    body = {"messages": [{"role": "user", "content": [{"type": "secret\n" * 99}]}]}
    assert [need.name for need in read_request(MESSAGES, body).needs] == ["an unknown type"]


def spoiled(value, path, junk):
    if not path or not value or not isinstance(value, dict | list):
        return junk
    copy = value.copy()
    place = list(value)[path[0] % len(value)] if isinstance(value, dict) else path[0] % len(value)
    copy[place] = spoiled(value[place], path[1:], junk)
    return copy


@agents
@given(
    path=st.lists(st.integers(0, 9), min_size=1, max_size=7),
    junk=st.sampled_from([None, 7, "x", [], [7], {}, True]),
)
def test_a_spoiled_request_is_read_as_text_or_is_the_callers_error(dialect, body, path, junk):
    with suppress(ApiError):
        view = read_request(dialect, spoiled(body, path, junk)).view
        assert all(isinstance(each, str) for said in (*view.messages, view.tools) for each in said)


@pytest.mark.parametrize(
    ("dialect", "fields", "headers", "session"),
    [
        (CHAT, {}, {}, None),
        (CHAT, {"hintgate": {"session": "body"}}, {}, "body"),
        (CHAT, {"hintgate": {"session": "body"}}, {"x-hintgate-session": "header"}, "header"),
        (MESSAGES, {}, {"x-claude-code-session-id": "s"}, "s"),
        (MESSAGES, {}, {"x-claude-code-session-id": "s", "x-claude-code-agent-id": "a"}, "s/a"),
        (MESSAGES, {"metadata": {"user_id": json.dumps({"session_id": "s"})}}, {}, "s"),
        (MESSAGES, {"metadata": {"user_id": "ann"}}, {}, None),
        (RESPONSES, {}, {"session-id": "s", "thread-id": "s"}, "s"),
        (RESPONSES, {"client_metadata": {"session_id": "s", "thread_id": "t"}}, {}, "s/t"),
    ],
)
def test_a_session_is_named_by_the_caller_or_by_its_agent(dialect, fields, headers, session):
    request = read_request(dialect, {"messages": HELLO, "input": HELLO} | fields)
    assert with_headers(request, list(headers.items()), "").session == session


def test_long_sessions_are_bounded_and_stay_apart():
    requests = (
        read_request(CHAT, {"messages": HELLO, "hintgate": {"session": "s" * 999 + end}}) for end in "ab"
    )
    first, second = (with_headers(request, [], "").session for request in requests)
    assert (first != second, len(first) <= MAX_SESSION_CHARS) == (True, True)
