"""Translating there and back keeps text, tool calls and usage."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.core.usage import Usage
from serve_app.dialects import sse
from serve_app.dialects.base import tool_call
from serve_app.dialects.chat.assembly import ChunkAssembler, new_chunk, new_completion
from serve_app.dialects.chat.usage import read_usage, write_usage
from serve_app.dialects.translation.blocks import Text, Thought, ToolCall, joined
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.chat import stream as chat_stream
from serve_app.dialects.translation.messages.schemas import enforceable
from serve_app.dialects.translation.replies import ReplyTranslator
from serve_app.dialects.translation.requests import from_chat, to_chat
from serve_app.dialects.translation.stops import StopCutter
from serve_app.dialects.translation.tools import CallRestorer, Toolbox

dialects = pytest.mark.parametrize("dialect", ["chat", "messages", "responses"])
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


def translator(source, target):
    return ReplyTranslator(source, target, {}, Toolbox(Changes(), only_functions=False))


def essence(completion):
    [choice] = completion["choices"]
    message = choice["message"]
    return (
        message["content"],
        message.get("tool_calls"),
        choice["finish_reason"],
        read_usage(completion["usage"]),
    )


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def call_chunk(index, arguments, **opening):
    function = {"arguments": arguments} | ({"name": opening["name"]} if "name" in opening else {})
    return new_chunk({"tool_calls": [{"index": index, "id": opening.get("id"), "function": function}]})


def assembled(chunks):
    assembler = ChunkAssembler("m")
    for chunk in chunks:
        assembler.add(chunk)
    return assembler.whole()


def edited(editor, steps):
    return joined([*(out for step in steps for out in editor.feed(step)), *editor.flush()])


@dialects
@given(request_=requests())
def test_a_request_survives(dialect, request_):
    back = to_chat(dialect, from_chat(dialect, request_, Changes()), Changes())
    assert (back["messages"], back["tool_choice"]) == (request_["messages"], request_["tool_choice"])
    assert back["tools"][0]["function"].items() >= request_["tools"][0]["function"].items()


@dialects
@given(completion=completions())
def test_a_reply_survives(dialect, completion):
    there = translator("chat", dialect).whole(completion)
    assert essence(translator(dialect, "chat").whole(there)) == essence(completion)


@dialects
@settings(max_examples=50)
@given(completion=completions(), size=st.integers(1, 20))
def test_a_stream_survives_however_it_is_cut(dialect, completion, size):
    message = completion["choices"][0]["message"]
    chunks = [new_chunk({"content": piece}) for piece in pieces(message["content"] or "", size)]
    for index, call in enumerate(message.get("tool_calls", ())):
        chunks.append(call_chunk(index, "", id=call["id"], name=call["function"]["name"]))
        chunks += [call_chunk(index, piece) for piece in pieces(call["function"]["arguments"], size)]
    there, back = translator("chat", dialect), translator(dialect, "chat")
    events = [event for chunk in chunks for event in there.events(chunk)] + there.finish(completion)
    returned = [chunk for event in events for chunk in back.events(event)] + back.finish(
        there.whole(completion)
    )
    assert essence(assembled(returned)) == essence(completion)


@given(text=st.text('a"\\\n\t'), size=st.integers(1, 5))
def test_raw_line_breaks_in_arguments_reach_a_messages_caller_escaped(text, size):
    arguments = '{\n"a": "' + text.replace("\\", "\\\\").replace('"', '\\"') + '"\n}'
    there = translator("chat", "messages")
    chunks = [call_chunk(0, "", id="x", name="f"), *(call_chunk(0, p) for p in pieces(arguments, size))]
    deltas = [event["delta"] for chunk in chunks for event in there.events(chunk) if "delta" in event]
    assert json.loads("".join(delta["partial_json"] for delta in deltas)) == {"a": text}


def test_a_call_with_no_arguments_has_an_empty_object():
    assert edited(restorer(), [ToolCall("a", "f", "")]) == [ToolCall("a", "f", "{}")]


def test_a_calls_name_may_follow_its_id():
    reader = chat_stream.Reader()
    chunks = [call_chunk(0, "", id="x"), call_chunk(0, "{}", name="f")]
    assert joined([step for chunk in chunks for step in reader.read(chunk)]) == [ToolCall("x", "f", "{}")]


def test_interleaved_calls_become_one_block_after_another():
    reader = chat_stream.Reader()
    chunks = [
        call_chunk(0, '{"a"', id="x", name="f"),
        call_chunk(1, '{"b"', id="y", name="g"),
        call_chunk(0, ":1}"),
        call_chunk(1, ":2}"),
    ]
    steps = [step for chunk in chunks for step in reader.read(chunk)] + reader.flush()
    assert joined(steps) == [ToolCall("x", "f", '{"a":1}'), ToolCall("y", "g", '{"b":2}')]


@given(
    text=st.text("ab\n"),
    stops=st.lists(st.text("ab\n", min_size=1, max_size=3), min_size=1),
    size=st.integers(1, 5),
)
def test_text_ends_where_a_model_would_have_stopped(text, stops, size):
    written = (text[:end] for end in range(len(text) + 1))
    ended = (
        said.removesuffix(stop)
        for said in written
        for stop in sorted(stops, key=len)[::-1]
        if said.endswith(stop)
    )
    assert edited(StopCutter(tuple(stops)), [Text(""), *pieces(text, size)]) == [Text(next(ended, text))]


def restorer():
    toolbox = Toolbox(Changes(), only_functions=True)
    toolbox.plain_request({"messages": [], "tools": [{"type": "custom", "custom": {"name": "run"}}]})
    return CallRestorer(toolbox, [])


@given(
    text=st.text(), size=st.integers(1, 9), is_ascii=st.booleans(), before=st.sampled_from([{}, {"why": "x"}])
)
def test_free_text_is_unwrapped_however_it_is_cut(text, size, is_ascii, before):
    arguments = json.dumps(before | {"input": text}, ensure_ascii=is_ascii)
    assert edited(restorer(), [ToolCall("a", "run", ""), *pieces(arguments, size)]) == [
        ToolCall("a", "run", text, True)
    ]


def test_free_text_is_passed_on_before_its_call_ends():
    assert restorer().feed(ToolCall("a", "run", '{"input": "ls\\n-l\\'))[1:] == ["ls\n-l"]


def phased(*said):
    parts = ((phase, [{"type": "output_text", "text": text}]) for phase, text in said)
    output = [
        {"type": "message", "role": "assistant", "phase": phase, "content": part} for phase, part in parts
    ]
    return {"id": "r", "model": "m", "status": "completed", "output": output}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_commentary_stays_apart_from_the_answer_and_goes_back_as_it_came(dialect, stream):
    said = [("commentary", "Let me see."), ("final_answer", "Paris")]
    there, response = translator("responses", dialect), phased(*said)
    reply = there.whole(response)
    if stream:
        done = [{"type": "response.output_item.done", "item": item} for item in response["output"]]
        events = [event for item in done for event in there.events(item)] + there.finish(response)
        assert sum(event.get("type") == "content_block_start" for event in events) == 2 * (dialect != "chat")
        reply = assembled(events) if dialect == "chat" else reply
    turn = reply["choices"][0]["message"] if dialect == "chat" else reply
    assert turn["content"] == (
        "Paris" if dialect == "chat" else [{"type": "text", "text": t} for _, t in said]
    )
    echoed = to_chat(dialect, {"messages": [turn, {"role": "user", "content": "Sure?"}]}, Changes())
    items = from_chat("responses", echoed, Changes())["input"]
    assert [(item["phase"], item["content"]) for item in items[:2]] == said


def test_state_that_a_caller_forges_cannot_name_a_stored_item():
    forged = Thought("responses", {"type": "item_reference", "id": "rs_theirs", "encrypted_content": "e"})
    thoughts = [{"type": "thinking", "signature": signature} for signature in (forged.sealed(), "hintgate:?")]
    turn = {"role": "assistant", "content": "Hi", "thinking_blocks": thoughts}
    sent = from_chat("responses", {"messages": [turn]}, Changes())["input"]
    assert sent[:-1] == [{"type": "reasoning", "summary": [], "encrypted_content": "e"}]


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
    sent = from_chat("messages", {"messages": [{"role": "user", "content": "Hi"}, said]}, Changes())
    assert [block["type"] for block in sent["messages"][1]["content"]] == ["tool_use"]


@pytest.mark.parametrize("marks", [{"index": 0, "id": ""}, {}])
def test_whole_calls_with_nothing_to_tell_them_by_stay_apart(marks):
    assembler = ChunkAssembler("m")
    for name in "fg":
        assembler.add(new_chunk({"tool_calls": [marks | {"function": {"name": name, "arguments": "{}"}}]}))
    assembler.add(new_chunk({}, "tool_calls"))
    calls = assembler.whole()["choices"][0]["message"]["tool_calls"]
    assert ([call["function"]["name"] for call in calls], len({call["id"] for call in calls})) == (
        ["f", "g"],
        2,
    )
