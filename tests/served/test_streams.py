"""What only the graph can show of the wire: live streams, callers who leave, and the largest body."""

import asyncio
import json
import time

import httpx
import pytest

from bench.gateway import KEY, eventually
from tests.support.provider import GOOD, HANG, HEDGE, Raw, Say
from tests.support.wire import chunk


def open_stream(ask, script, kind="default", **fields):
    body = {"model": f"auto/{kind}", "messages": script.messages, "stream": True, **fields}
    return ask.http.stream("POST", "/v1/chat/completions", json=body)


@pytest.mark.parametrize(("kind", "side"), [("default", "cheap"), ("pin", "cheap"), ("forced", "strong")])
def test_text_arrives_while_the_model_is_still_writing(ask, provider, kind, side):
    endless = Raw([chunk(content=GOOD), 600])
    script = provider.script(endless, endless)
    with open_stream(ask, script, kind) as response:
        assert GOOD in next(response.iter_lines())
        assert "x-hintgate-outcome" not in response.headers
    eventually(lambda: script.calls[side][0].hung_up)


def test_a_request_just_under_the_limits_goes_through_the_graph(ask, provider):
    script = provider.script(Say('{"vendor": "nobody"}'))
    padding = "x" * (32 * 2**20 - 1000)
    messages = [*script.messages, {"role": "user", "content": padding}]
    reply = ask(script, "invoice", messages=messages, deep=json.loads("[" * 99 + "]" * 99))
    assert (reply.stages, reply.attempts[0]["gate"]) == (["cheap", "strong"], "rules")
    assert script.strong[0].body["messages"][1]["content"] == padding


OPENING = Say("The capital", finish="length")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("cheap", "strong", "stages"),
    [
        ([HANG], [Say()], ["cheap"]),
        ([Say("")], [HANG], ["cheap", "hint"]),
        ([Say(""), HANG], [OPENING], ["cheap", "hint", "retry"]),
        ([Say("")], [OPENING, HANG], ["cheap", "hint", "retry", "strong"]),
    ],
)
async def test_a_caller_who_leaves_stops_the_call_and_is_billed_an_estimate(
    ask, provider, rows, stream, cheap, strong, stages
):
    if stages[-1] == "strong":
        cheap = [Say(""), Say(HEDGE)]
    script, trace_id = provider.script(cheap, strong), f"{time.time_ns():032x}"
    headers = {"authorization": f"Bearer {KEY}", "traceparent": f"00-{trace_id}-{1:016x}-01"}
    async with httpx.AsyncClient(headers=headers) as client:
        body = {"model": "auto/hinted", "messages": script.messages, "stream": stream}
        request = asyncio.create_task(client.post(f"{ask.url}/v1/chat/completions", json=body))
        await asyncio.to_thread(eventually, lambda: len(script.cheap + script.strong) == len(stages))
        request.cancel()
    [row] = await asyncio.to_thread(rows, "SELECT * FROM requests WHERE trace_id = :id", id=trace_id)
    attempts = row["receipt"]["attempts"]
    assert (row["outcome"], [attempt["stage"] for attempt in attempts]) == ("cancelled", stages)
    assert (attempts[-1]["estimated"], attempts[-1]["cost_usd"] > 0) == (True, True)
    eventually(lambda: [call.step for call in script.cheap + script.strong if call.hung_up] == [HANG])
    assert len(script.cheap + script.strong) == len(stages)


async def test_callers_who_share_a_call_between_stages_neither_wait_for_nor_cancel_each_other(ask, provider):
    leaving, slow, quick = provider.script(HANG), provider.script(Say(delay_s=4)), provider.script()
    async with httpx.AsyncClient(headers={"authorization": f"Bearer {KEY}"}, timeout=30) as client:
        tasks = [
            asyncio.create_task(
                client.post(f"{ask.url}/v1/chat/completions", json={"messages": script.messages})
            )
            for script in [leaving, slow, quick] * 25
        ]
        await asyncio.gather(*tasks[2::3])
        await asyncio.to_thread(eventually, lambda: len(leaving.cheap) == 25)
        for task in tasks[0::3]:
            task.cancel()
        await asyncio.to_thread(eventually, lambda: all(call.hung_up for call in leaving.cheap))
        assert not any(call.finished for call in slow.cheap)
        assert {reply.headers["x-hintgate-outcome"] for reply in await asyncio.gather(*tasks[1::3])} == {
            "small"
        }
