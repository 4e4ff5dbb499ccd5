"""Translating there and back keeps text, tool calls and usage."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from serve_app.core.usage import Usage
from serve_app.dialects import sse
from serve_app.dialects.base import tool_call
from serve_app.dialects.chat import CHAT
from serve_app.dialects.chat.assembly import Assembler, chunks_of, new_chunk, new_completion
from serve_app.dialects.chat.reply import read_choice
from serve_app.dialects.chat.usage import read_usage, write_usage
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.messages.schemas import enforceable
from serve_app.dialects.responses import RESPONSES

dialects = pytest.mark.parametrize("dialect", [CHAT, MESSAGES, RESPONSES], ids=lambda dialect: dialect.path)
texts = st.text(min_size=1)
names = st.from_regex(r"[a-z_]{1,8}", fullmatch=True)
arguments = st.dictionaries(st.text(), st.text() | st.integers(), max_size=3).map(
    lambda value: json.dumps(value, separators=(",", ":"), ensure_ascii=False)
)


@st.composite
def usages(draw):
    plain, read, written, kept, visible, thought = (draw(st.integers(0, 10**6)) for _ in range(6))
    return Usage(1 + plain + read + written + kept, visible + thought, read, written + kept, kept, thought)


@st.composite
def assistant_turns(draw, texts=texts):
    ids = draw(st.lists(names, unique=True, max_size=3))
    calls = [tool_call(id_, draw(names), draw(arguments)) for id_ in ids]
    content = draw(st.none() | texts if calls else texts)
    return {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})


@st.composite
def completions(draw):
    message = draw(assistant_turns())
    finish = draw(
        st.sampled_from(["tool_calls" if "tool_calls" in message else "stop", "length", "content_filter"])
    )
    return new_completion("m", message, finish, usage=write_usage(draw(usages())))


@st.composite
def requests(draw):
    texts = st.text().filter(str.strip)  # Anthropic takes no blank turn.
    messages = [{"role": "system", "content": draw(texts)}, {"role": "user", "content": draw(texts)}]
    for turn in draw(st.lists(assistant_turns(texts), max_size=3)):
        results = [
            {"role": "tool", "tool_call_id": c["id"], "content": draw(texts)}
            for c in turn.get("tool_calls", ())
        ]
        messages += [turn, *(results or [{"role": "user", "content": draw(texts)}])]
    parameters = {"type": "object", "properties": {"a": {"type": "string"}}}
    tools = [
        {
            "type": "function",
            "function": {"name": draw(names), "description": draw(texts), "parameters": parameters},
        }
    ]
    choice = draw(
        st.sampled_from(["auto", "none", "required", {"type": "function", "function": {"name": "f"}}])
    )
    return {"model": "m", "messages": messages, "tools": tools, "tool_choice": choice}


def essence(completion):
    [choice] = completion["choices"]
    ids = [call["id"] for call in choice["message"].get("tool_calls") or ()]
    return read_choice(choice), ids, read_usage(completion["usage"])


@dialects
@given(request_=requests())
def test_a_request_survives(dialect, request_):
    back = dialect.request_to_chat(dialect.request_from_chat(request_))
    assert (back["messages"], back["tool_choice"]) == (request_["messages"], request_["tool_choice"])
    assert back["tools"][0]["function"].items() >= request_["tools"][0]["function"].items()


@dialects
@given(completion=completions())
def test_a_reply_survives(dialect, completion):
    assert essence(dialect.reply_to_chat(dialect.reply_from_chat(completion, {}))) == essence(completion)


@dialects
@given(completion=completions(), read_size=st.integers(1, 200))
def test_a_stream_survives_however_it_is_cut(dialect, completion, read_size):
    writer = dialect.stream_writer({"stream_options": {"include_usage": True}})
    sent = writer.write(chunks_of(completion)) + writer.finish(completion, {})
    decoder, read, assembler = sse.EventDecoder(), dialect.stream_reader(), Assembler("m")
    for start in range(0, len(sent), read_size):
        for data in decoder.feed(sent[start : start + read_size]):
            if data != sse.DONE and (chunk := read(json.loads(data))):
                assembler.add(chunk)
    assert essence(assembler.completion()) == essence(completion)


def test_events_may_have_comments_crlf_and_several_data_lines():
    decoder = sse.EventDecoder()
    assert decoder.feed(b": ping\r\n\r\nevent: x\r\ndata: a\r\ndata:b\r\n\r\ndata: c") + decoder.close() == [
        b"a\nb",
        b"c",
    ]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": {}},
        {"type": "object", "properties": {"a": {"type": "string"}}, "allOf": [{"required": ["b"]}]},
        {"type": "array", "items": {"$ref": "#"}},
        {"$ref": "#/$defs/a", "$defs": {"a": {"type": "array", "items": {"$ref": "#/$defs/a"}}}},
    ],
)
def test_open_or_recursive_schemas_are_not_forced_on_anthropic(schema):
    assert enforceable(schema) is None


def test_anthropic_gets_the_formats_that_it_knows_and_other_keywords_in_words():
    due, count = {"type": "string", "format": "date"}, {"type": "integer", "description": "Items."}
    reduced = enforceable({"type": "object", "properties": {"due": due, "count": count | {"minimum": 1}}})
    assert reduced["properties"] == {"due": due, "count": count | {"description": 'Items. {"minimum":1}'}}


def test_anthropic_gets_no_blank_text():
    said = {"role": "assistant", "content": "\n\n", "tool_calls": [tool_call("a", "f", "{}")]}
    sent = MESSAGES.request_from_chat({"messages": [{"role": "user", "content": "Hi"}, said]})
    assert [block["type"] for block in sent["messages"][1]["content"]] == ["tool_use"]


def test_openais_sdk_joins_several_thinking_blocks_and_they_go_back_as_they_came():
    thoughts = [
        {"type": "thinking", "thinking": "Hm", "signature": "s"},
        {"type": "redacted_thinking", "data": "d"},
    ]
    assembler, writer, state = Assembler("m"), CHAT.stream_writer({}), ChatCompletionStreamState()
    for thought in thoughts:
        event = writer.write([assembler.add(new_chunk({"thinking_blocks": [thought]}))])
        state.handle_chunk(ChatCompletionChunk.model_validate_json(event.removeprefix(b"data: ")))
    said = state.current_completion_snapshot.choices[0].message.model_dump(exclude_none=True)
    assert MESSAGES.request_from_chat({"messages": [said]})["messages"][1]["content"] == thoughts


@pytest.mark.parametrize("marks", [{"index": 0, "id": ""}, {}])
def test_whole_calls_with_nothing_to_tell_them_by_stay_apart(marks):
    assembler = Assembler("m")
    for name in "fg":
        assembler.add(new_chunk({"tool_calls": [marks | {"function": {"name": name, "arguments": "{}"}}]}))
    calls = assembler.completion()["choices"][0]["message"]["tool_calls"]
    assert ([call["function"]["name"] for call in calls], len({call["id"] for call in calls})) == (
        ["f", "g"],
        2,
    )


def test_a_stop_sequence_survives_between_anthropics_models_and_callers():
    ending = {"stop_reason": "stop_sequence", "stop_sequence": "END"}
    reply = {"id": "m", "model": "m", "content": [], "usage": {"input_tokens": 1}, **ending}
    assert MESSAGES.reply_from_chat(MESSAGES.reply_to_chat(reply), {}).items() >= ending.items()
