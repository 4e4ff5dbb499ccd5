"""The scripted vendors' own rules, since the tests of the gateway lean on them."""

import anthropic
import openai
import pytest

from tests.support import vendors
from tests.support.client import WEATHER, tool
from tests.support.vendors import Call, Price, Tokens, Turn

MESSAGES, RESPONSES, CHAT = "/v1/messages", "/v1/responses", "/v1/chat/completions"
HAIKU, TERRA = "claude-haiku-4-5", "gpt-5.6-terra"
USER = {"role": "user", "content": "What is the weather?"}
SYSTEM = {"role": "system", "content": "Be brief."}
MARK = {"cache_control": {"type": "ephemeral"}}
ROUTES = {
    "claude": (
        vendors.Anthropic,
        MESSAGES,
        {"model": "claude-opus-5", "max_tokens": 2000, "messages": [USER]},
    ),
    "responses": (vendors.OpenAI, RESPONSES, {"model": TERRA, "store": False, "input": [USER]}),
    "chat": (vendors.OpenAI, CHAT, {"model": "gpt-5.5", "messages": [USER]}),
    "gemini": (vendors.Gemini, CHAT, {"model": "gemini-3-flash", "messages": [USER]}),
    "deepseek": (vendors.DeepSeek, CHAT, {"model": "deepseek-v4-pro", "messages": [USER]}),
    "groq": (vendors.Groq, CHAT, {"model": "openai/gpt-oss-20b", "messages": [USER]}),
    "vllm": (vendors.Vllm, CHAT, {"model": "Qwen/Qwen3.5-9B", "messages": [USER]}),
}


def forecaster(prompt):
    return (
        Turn(prompt.results[0])
        if prompt.results
        else Turn("Let me look.", [Call("weather", {"city": "Oslo"})])
    )


@pytest.fixture
def ask(request):
    make, path, body = ROUTES[request.param]
    with make(forecaster) as vendor:

        def answer(headers=None, **fields):
            return vendor.answer(path, body | fields, headers)

        answer.vendor, answer.body = vendor, body
        yield answer


def asking(*routes):
    return pytest.mark.parametrize("ask", routes, indirect=True)


def text(tokens, word="a", **more):
    """A block of just so many tokens."""
    return {"type": "text", "text": word.ljust(4 * tokens - 28, "."), **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def tool_use(call_id):
    return [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": call_id, "name": "weather", "input": {}}],
        },
        user({"type": "tool_result", "tool_use_id": call_id, "content": "Mild."}),
    ]


def tool_call(call_id="call_1", **more):
    call = {"id": call_id, "type": "function", "function": {"name": "weather", "arguments": "{}"}, **more}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": "Mild."},
    ]


def strict_tools(count, **properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return [{"name": f"t{n}", "input_schema": schema, "strict": True} for n in range(count)]


LETTERS = tool("name", names={"type": "array", "items": {"type": "string", "pattern": r"\p{L}+"}})
FUNCTION_CALL = {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"}
REFUSED = [
    ("claude", {"store": False}, "unknown field"),
    ("claude", {"model": TERRA}, "no model"),
    ("claude", {"messages": [{"role": "user"}]}, "malformed"),
    ("claude", {"context_management": {"edits": []}}, "beta context-management"),
    ("claude", {"messages": [USER, *tool_use("call_0"), *tool_use("call_0")]}, "unique"),
    ("claude", {"messages": [USER, *tool_use("functions.weather:0")]}, "well formed"),
    ("claude", {"messages": [USER, tool_use("a")[0], USER]}, "needs one tool_result"),
    ("claude", {"messages": [USER, tool_use("a")[0], USER, tool_use("a")[1]]}, "come first"),
    ("claude", {"messages": [SYSTEM, USER]}, "must follow a user turn"),
    ("claude", {"messages": [USER, SYSTEM, USER]}, "must follow a user turn"),
    ("claude", {"messages": [USER, SYSTEM], "model": HAIKU}, "no system turn"),
    ("claude", {"messages": [USER, {"role": "assistant", "content": "It"}]}, "prefill"),
    ("claude", {"thinking": {"type": "adaptive"}, "model": HAIKU}, "thinking.type"),
    ("claude", {"thinking": {"type": "enabled", "budget_tokens": 1024}}, "thinking.type"),
    ("claude", {"thinking": {"type": "enabled", "budget_tokens": 2000}, "model": HAIKU}, "budget_tokens"),
    ("claude", {"thinking": {"type": "disabled"}, "model": "claude-opus-5-6"}, "thinking.type"),
    ("claude", {"output_config": {"effort": "low"}, "model": HAIKU}, "effort"),
    ("claude", {"max_tokens": 64001, "model": HAIKU}, "max_tokens"),
    ("claude", {"tool_choice": {"type": "any"}, "model": "claude-opus-5-6"}, "force"),
    ("claude", {"temperature": 0}, "temperature"),
    ("claude", {"stop_sequences": ["\n"]}, "white space"),
    ("claude", {"metadata": {"user_id": "ada@example.com"}}, "user_id"),
    ("claude", {"tools": strict_tools(21)}, "too many strict"),
    ("claude", {"tools": strict_tools(13, a={}, b={})}, "too many strict"),
    ("claude", {"tools": strict_tools(17, a={"type": ["string", "null"]})}, "too many strict"),
    ("claude", {"system": [text(10, **MARK)] * 5}, "at most 4"),
    ("responses", {"max_tokens": 5}, "unknown field"),
    ("responses", {"model": "gpt-4.1", "reasoning": {"effort": "low"}}, "effort low"),
    ("responses", {"input": [{"type": "reasoning", "summary": [], "encrypted_content": "x"}]}, "verified"),
    ("responses", {"input": [{"type": "reasoning", "summary": [], "id": "rs_1"}]}, "not found"),
    ("responses", {"input": [USER, FUNCTION_CALL]}, "no tool output"),
    ("responses", {"input": [USER, FUNCTION_CALL | {"id": "toolu_1"}]}, "begin with fc"),
    (
        "responses",
        {"input": [{"type": "function_call_output", "call_id": "c", "output": ""}]},
        "no tool call",
    ),
    ("responses", {"input": [user(text(10))]}, "unknown part"),
    ("responses", {"tools": [{"type": "function", "name": "a.b"}]}, "tool name"),
    ("responses", {"tools": [{"type": "function", **LETTERS["function"]}]}, "regex"),
    ("responses", {"previous_response_id": "resp_1"}, "not found"),
    ("chat", {"thinking": {}}, "unknown field"),
    ("chat", {"model": "gpt-4o", "reasoning_effort": "low"}, "effort low"),
    ("chat", {"model": TERRA, "tools": [WEATHER]}, "while reasoning"),
    ("chat", {"tools": [LETTERS]}, "regex"),
    ("chat", {"tools": [tool("a" * 65)]}, "tool name"),
    ("chat", {"messages": [USER, tool_call()[0], USER, tool_call()[1]]}, "directly follow"),
    ("chat", {"messages": [USER, *tool_call("c" * 41)]}, "longer than 40"),
    ("chat", {"messages": [user(text(10, **MARK))]}, "cache_control"),
    ("gemini", {"store": False}, "unknown field"),
    ("gemini", {"messages": [USER, *tool_call()]}, "missing a thought_signature"),
    (
        "gemini",
        {"messages": [USER, *tool_call(extra_content={"google": {"thought_signature": "x"}})]},
        "corrupt",
    ),
    ("deepseek", {"messages": [USER, *tool_call()]}, "reasoning_content"),
    ("deepseek", {"messages": [SYSTEM | {"role": "developer"}, USER]}, "unknown role"),
    ("deepseek", {"response_format": {"type": "json_schema"}}, "unavailable"),
    ("deepseek", {"response_format": {"type": "json_object"}}, "the word JSON"),
    ("deepseek", {"tools": [WEATHER], "tool_choice": "required"}, "force"),
    ("groq", {"prompt_cache_key": "k"}, "unknown field"),
    ("groq", {"service_tier": "default"}, "service_tier"),
    ("vllm", {"messages": [SYSTEM, SYSTEM, USER]}, "at the beginning"),
]
SKIP = {"google": {"thought_signature": "skip_thought_signature_validator"}}
ACCEPTED = [
    ("claude", {"messages": [USER, SYSTEM, *tool_use("a"), SYSTEM], "tools": strict_tools(20)}),
    (
        "claude",
        {"context_management": {"edits": []}, "headers": {"anthropic-beta": "context-management-2025-06-27"}},
    ),
    ("chat", {"model": TERRA, "tools": [WEATHER], "reasoning_effort": "none"}),
    ("gemini", {"messages": [USER, *tool_call(), USER, *tool_call(extra_content=SKIP)]}),
    ("deepseek", {"messages": [USER, *tool_call()], "thinking": {"type": "disabled"}}),
]


@pytest.mark.parametrize(("ask", "fields", "reason"), REFUSED, indirect=["ask"])
def test_a_refusal_names_its_reason_and_is_free(ask, fields, reason):
    assert reason in ask(**fields).refusal
    assert (len(ask.vendor.refusals), ask.vendor.bill_usd) == (1, 0)


@pytest.mark.parametrize(("ask", "fields"), ACCEPTED, indirect=["ask"])
def test_what_is_allowed_is_answered(ask, fields):
    assert ask(**fields).refusal is None


@asking("claude")
def test_claudes_stream_adds_up_and_its_thoughts_must_return_as_they_left(ask):
    with anthropic.Anthropic(base_url=ask.vendor.url, api_key="k").messages.stream(**ask.body) as stream:
        blocks = [block.to_dict(exclude_none=True) for block in stream.get_final_message().content]
    assert blocks == ask.vendor.requests[0].reply["content"]
    first, said, second, call = blocks

    def refusal(*content):
        result = user({"type": "tool_result", "tool_use_id": call["id"], "content": "Mild."})
        return ask(messages=[USER, {"role": "assistant", "content": content}, result]).refusal

    assert refusal(first, said, second, call) is None
    assert "modified" in refusal(first, second, said, call)
    assert "modified" in refusal(first | {"thinking": "Hm."}, said, second, call)
    assert "invalid signature" in refusal(first | {"signature": "forged"}, said, second, call)


@asking("responses")
def test_a_streamed_response_can_be_sent_back(ask):
    client = openai.OpenAI(base_url=f"{ask.vendor.url}/v1", api_key="k")
    with client.responses.stream(**ask.body, include=["reasoning.encrypted_content"]) as stream:
        output = [event.item.to_dict() for event in stream if event.type == "response.output_item.done"]
    assert [item["type"] for item in output] == ["reasoning", "message", "function_call"]
    result = {"type": "function_call_output", "call_id": output[-1]["call_id"], "output": "Mild."}
    assert ask(input=[USER, *output, result]).turn.text == "Mild."


@asking("chat", "gemini", "deepseek", "groq", "vllm")
def test_a_chat_stream_adds_up_and_its_message_can_be_sent_back(ask):
    client = openai.OpenAI(base_url=f"{ask.vendor.url}/v1", api_key="k")
    with client.chat.completions.stream(**ask.body, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    [exchange] = ask.vendor.requests
    assert streamed.choices[0].message.tool_calls[0].function.arguments == '{"city": "Oslo"}'
    assert streamed.usage.total_tokens == exchange.tokens.input + exchange.tokens.output
    message = exchange.reply["choices"][0]["message"]
    assert ask(messages=[USER, message, tool_call(message["tool_calls"][0]["id"])[1]]).turn.text == "Mild."


def split(exchange):
    return exchange.tokens.plain, exchange.tokens.read, exchange.tokens.written


@asking("claude")
def test_claude_caches_up_to_a_breakpoint_for_one_model_and_five_minutes(ask):
    messages = [user(text(1000, **MARK), text(50))]
    assert split(ask(messages=[user(text(1000), text(50))])) == (1050, 0, 0)
    assert split(ask(messages=messages)) == (50, 0, 1000)
    assert split(ask(messages=messages)) == (50, 1000, 0)
    assert split(ask(messages=messages, model="claude-opus-5-6")) == (50, 0, 1000)
    assert split(ask(messages=messages, model=HAIKU)) == (1050, 0, 0)
    assert split(ask(messages=[user(text(1000, "b", **MARK))])) == (0, 0, 1000)
    ask.vendor.now_s += 301
    assert split(ask(messages=messages)) == (50, 0, 1000)


@asking("claude")
@pytest.mark.parametrize(("added", "read"), [(19, 1000), (20, 0)])
def test_a_breakpoint_looks_back_twenty_blocks(ask, added, read):
    ask(messages=[user(text(1000, **MARK))])
    assert ask(messages=[user(text(1000), *[text(10)] * (added - 1), text(10, **MARK))]).tokens.read == read


@asking("claude")
def test_switching_thinking_loses_only_the_messages(ask):
    prompt = {
        "system": [text(600, cache_control={"type": "ephemeral", "ttl": "1h"})],
        "messages": [user(text(400))],
    }
    assert ask(**prompt, **MARK).tokens.written_1h == 600
    assert split(ask(**prompt, **MARK, thinking={"type": "disabled"})) == (0, 600, 400)


@asking("claude")
def test_counting_is_free(ask):
    counted = ask.vendor.answer(
        f"{MESSAGES}/count_tokens?beta=true", {"model": HAIKU, "messages": [user(text(70))]}
    )
    assert (counted.reply, ask.vendor.bill_usd) == ({"input_tokens": 70}, 0)


@asking("responses")
def test_openai_caches_any_long_prefix_unasked(ask):
    long = USER | {"content": "a" * 5000}
    assert ask().tokens.written == ask().tokens.read == 0
    first = ask(input=[long]).tokens
    assert first.written == first.input
    assert ask(input=[long, USER]).tokens.read == first.input
    assert ask(input=[USER, long]).tokens.read == 0
    assert split(ask(input=[long], model="gpt-5.5")) == (first.input, 0, 0)
    assert split(ask(input=[long], prompt_cache_options={"mode": "explicit"})) == (first.input, 0, 0)


def test_each_kind_of_token_has_its_price():
    tokens = Tokens(plain=1000, read=10_000, written=3000, written_1h=1000, output=200)
    assert Price(5, 25).cost_usd(tokens) == pytest.approx(0.005 + 0.005 + 0.0125 + 0.01 + 0.005)
