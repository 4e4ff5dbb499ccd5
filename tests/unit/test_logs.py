"""The logs that `trial` and `estimate` read."""

import csv
import gzip
import io
import json
from random import Random

import pytest

from serve_app.core.errors import UserError
from serve_app.learning.logs import Log
from tests.unit.test_cli import ask

SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why, then?"}
CHAT = {"model": "alias", "messages": [SYSTEM, USER]}
SAID = {"role": "assistant", "content": "Because."}
USAGE = {"prompt_tokens": 30, "completion_tokens": 5}
COMPLETION = {"model": "big", "choices": [{"message": SAID, "finish_reason": "stop"}], "usage": USAGE}
COUNTS = {"input_tokens": 30, "output_tokens": 5}
MESSAGE = {
    "type": "message",
    "role": "assistant",
    "id": "m",
    "model": "big",
    "stop_reason": "end_turn",
    "usage": COUNTS,
    "content": [{"type": "text", "text": "Because."}],
}
ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Because."}]}
RESPONSE = {
    "object": "response",
    "id": "r",
    "created_at": 1,
    "model": "big",
    "status": "completed",
    "output": [ITEM],
    "usage": COUNTS,
}
BATCH_IN = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": CHAT}
BATCH_OUT = {"id": "b", "custom_id": "a", "response": {"status_code": 200, "body": COMPLETION}, "error": None}
PAYLOAD = {
    "id": "c",
    "call_type": "acompletion",
    "status": "success",
    **CHAT,
    "model_parameters": {"stream": True},
    "response": COMPLETION,
}
SPEND_LOG = {
    "request_id": "c",
    "call_type": "acompletion",
    "messages": "{}",
    "proxy_server_request": json.dumps(CHAT),
    "response": json.dumps(COMPLETION),
}
OBSERVATION = {
    "traceId": "t",
    "type": "GENERATION",
    "model": "big",
    "input": [SYSTEM, USER],
    "output": SAID,
    "modelParameters": {"max_tokens": "Infinity", "temperature": 1},
}
EXPORTED = {
    "trace_id": "t",
    "type": "GENERATION",
    "provided_model_name": "big",
    "input": json.dumps({"messages": [SYSTEM, USER]}),
    "output": "Because.",
    "model_parameters": "",
}
ANSWERED = {
    "chat": [CHAT | {"response": COMPLETION}],
    "wrapped": [{"request": CHAT, "response": COMPLETION}],
    "messages": [{"system": "Be brief.", "messages": [USER], "max_tokens": 9, "response": MESSAGE}],
    "responses": [{"instructions": "Be brief.", "input": "Why, then?", "response": RESPONSE}],
    "batch": [BATCH_OUT, BATCH_IN],
    "fine-tuning": [{"messages": [SYSTEM, USER, SAID], "model": "big"}],
    "litellm payload": [PAYLOAD],
    "litellm spend log": [SPEND_LOG],
    "langfuse": [OBSERVATION],
    "langfuse export": [EXPORTED],
    "instructions": [
        {"instruction": "Be brief.", "input": "Why, then?", "output": "Because.", "model": "big"}
    ],
    "prompts": [{"system": "Be brief.", "prompt": "Why, then?", "answer": "Because.", "model": "big"}],
}


def as_csv(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], **dialect)
    writer.writeheader()
    writer.writerows({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()} for row in rows)
    return text.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.jsonl"):
        data = (content if isinstance(content, str) else "\n".join(map(json.dumps, content))).encode()
        (path := tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return save


def gist(path):
    return [(e.request.view.messages, e.answer.model, e.answer.text) for e in Log([path])]


GIST = [((("system", "Be brief."), ("user", "Why, then?")), "big", "Because.")]


@pytest.mark.parametrize("rows", ANSWERED.values(), ids=ANSWERED)
def test_each_format_gives_the_same_request_and_answer(saved, rows):
    assert gist(saved(rows)) == gist(saved(json.dumps(rows, indent=2), "log.json.gz")) == GIST


@pytest.mark.parametrize("name", ["litellm spend log", "langfuse", "langfuse export", "prompts"])
def test_exports_read_the_same_as_tables_and_as_pages_of_an_api(saved, name):
    rows = ANSWERED[name]
    assert gist(saved(as_csv(rows), "log.CSV")) == gist(saved([{"data": rows}], "log.json")) == GIST


def test_any_prompt_survives_a_table(saved):
    random = Random(0)
    for delimiter in ",;\t":
        prompts = ["a" + "".join(random.choices(',;\t"\n é[{', k=8)) + "z" for _ in range(50)]
        table = as_csv([{"ID": "1", " Prompt ": prompt} for prompt in prompts], delimiter=delimiter)
        found = Log([saved(f"\ufeffOur prompts\r\n\r\n{table}\r\n", "log.csv")])
        assert [entry.request.view.question for entry in found] == prompts


def test_no_other_column_stands_in_for_a_missing_prompt(saved):
    log = Log([saved("prompt,text\nWhy?,A note\n,Another note", "log.csv")])
    assert ([e.request.view.question for e in log], log.left_out) == (["Why?"], {"the prompt is empty": 1})


def test_a_table_gives_its_prompt_before_its_input_and_keeps_either_ones_cap(saved):
    [both], [capped] = (
        Log([saved(t, f"{len(t)}.csv")]) for t in ("prompt,input\nWhy?,x", "input,max_tokens\nWhy?,9")
    )
    assert (both.request.view.question, capped.request.output_cap) == ("Why?", 9)


def test_a_request_with_a_custom_id_of_its_own_is_no_batchs_output(saved):
    [entry] = Log([saved([{"custom_id": "a", "request": CHAT, "response": "Because."}])])
    assert entry.answer.text == "Because."


def test_a_request_keeps_its_settings_and_a_prefill_is_no_answer(saved):
    body = {"messages": [USER, SAID], "max_tokens": 9, "temperature": 0}
    [entry] = Log(
        [saved([body | {"stream": True, "user": "someone", "max_tokens": 9.0, "temperature": "0"}])]
    )
    assert (entry.request.body, entry.answer.has_answer) == (body, False)


def test_an_answer_that_may_not_be_the_requests_own_is_not_used(saved):
    failed = BATCH_OUT | {"response": None, "error": {"code": "batch_expired"}}
    shortened = PAYLOAD | {"response": "Be... (litellm_truncated skipped 9 chars)"}
    for rows in (
        [BATCH_IN, failed],
        [BATCH_IN, BATCH_IN, BATCH_OUT],
        [shortened],
        [OBSERVATION | {"level": "ERROR"}],
    ):
        assert {text for _, _, text in gist(saved(rows))} == {None}


@pytest.mark.parametrize(
    ("row", "why"),
    [
        (BATCH_OUT, "input file"),
        (BATCH_IN | {"url": "/v1/embeddings"}, "not a chat request"),
        (PAYLOAD | {"call_type": "aembedding"}, "not a chat request"),
        (PAYLOAD | {"messages": [USER | {"content": "redacted-by-litellm"}]}, "redacted"),
        (SPEND_LOG | {"proxy_server_request": {}}, "store_prompts_in_spend_logs"),
        (OBSERVATION | {"type": "SPAN"}, "not a generation"),
        ({"input": "And then?", "previous_response_id": "r"}, "earlier turns"),
    ],
)
def test_rows_with_nothing_to_ask_are_counted_and_a_log_of_them_is_refused(saved, row, why):
    log = Log([saved([row, CHAT])])
    assert (len(list(log)), [why in reason for reason in log.left_out]) == (1, [True])
    with pytest.raises(UserError, match=why):
        gist(saved([row]))


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("prompt\nHello\nWhy, then?", "log.csv", "line 3: more cells than columns"),
        ('prompt\n"Hello\nWhy?', "log.csv", "line 2: unexpected end"),
        ("Hello\nWhy?", "log.csv", "no header names a column"),
        ("prompt\n", "log.csv", "no rows"),
        ('{"prompt": "Hello"}\n{"note": 1}', "log.jsonl", "line 2: `messages` is missing"),
        ('{"input": "Hello", "temperature": "n/a"}', "log.jsonl", "`temperature` must be a number"),
        ("prompt,temperature\nHello,NaN", "log.csv", "`temperature` must be a number"),
        (json.dumps(CHAT | {"response": MESSAGE | {"usage": {"input_tokens": "n/a"}}}), "log", "be a count"),
        (
            json.dumps(CHAT | {"usage": {"prompt_tokens": 5, "prompt_tokens_details": "None"}}),
            "log",
            "an object",
        ),
        ('{"input": "Hello", "score": NaN}', "log.jsonl", "no NaN"),
        ('[{"prompt": "Hello"}', "log.json", "truncated"),
    ],
)
def test_what_cannot_be_read_is_named(saved, text, name, cause):
    with pytest.raises(UserError, match=cause):
        gist(saved(text, name))


def test_estimate_takes_its_counts_from_any_log(saved):
    found = ask("estimate", saved([BATCH_IN]), saved([BATCH_OUT], "output.jsonl"))
    assert (found["input_tokens"], found["output_tokens"]) == (30, 5)
    details = {
        "input": 10,
        "input_cached_tokens": 90,
        "output": 5,
        "output_reasoning_tokens": 2,
        "total": 107,
    }
    found = ask("estimate", saved([OBSERVATION | {"usageDetails": details}]))
    assert (found["input_tokens"], found["cache_share"], found["output_tokens"]) == (100, 0.9, 7)
