"""One of two endpoints fails under steady load, through the served graph. Run as `python -m bench.failover`."""

import asyncio
import json
import time
import uuid
from typing import Any

import aiohttp
from aiohttp import web

from bench.gateway import KEY, free_port, serving, shipped_config

REQUESTS_PER_S = 100
HEALTHY_S, FAILING_S = 1, 4
ANSWER_S = 0.05
TIMEOUT_S = FAILING_S + 1
"""No hanging call times out while requests are still being sent."""
FAULTS = ("none", "refusing", "5xx", "429", "hanging", "cut off", "both down")
_USAGE = {"prompt_tokens": 10, "completion_tokens": 1}


def _event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return (
        f"data: {json.dumps({'choices': [choice], 'usage': _USAGE if finish_reason else None})}\n\n".encode()
    )


async def _provide(request: web.Request) -> web.StreamResponse:
    """The prompt names the fault, so that it begins with a known request."""
    body, endpoint = await request.json(), request.match_info["endpoint"]
    fault = body["messages"][0]["content"].partition(":")[0]
    if endpoint != "spare" and fault == "both down":
        fault = "5xx"
    elif endpoint != "faulty":
        fault = "none"
    if fault in ("5xx", "429"):
        return web.json_response({}, status=503 if fault == "5xx" else 429)
    await asyncio.sleep(3600 if fault == "hanging" else ANSWER_S)
    if not body.get("stream") and fault != "cut off":
        choice = {"index": 0, "message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": _USAGE})
    await (response := web.StreamResponse(headers={"content-type": "text/event-stream"})).prepare(request)
    await response.write(_event({"role": "assistant"}))
    if fault != "cut off":
        await response.write(_event({"content": "Yes."}) + _event({}, "stop") + b"data: [DONE]\n\n")
    return response


def _name(fault: str, stream: bool) -> str:
    """Each case has a model of its own, so that it starts with closed breakers."""
    return f"{fault.replace(' ', '-')}-{'streamed' if stream else 'whole'}"


def _config(port: int) -> Any:
    def at(name: str, port: int = port) -> dict[str, str]:
        return {"base_url": f"http://127.0.0.1:{port}/{name}/v1"}

    model = {"api": "openai", "model": "bench", "price": {"input": 1, "output": 1}, "timeout_s": TIMEOUT_S}
    models = {"spare": model | at("spare")}
    for fault in FAULTS:
        faulty = at("faulty", free_port() if fault == "refusing" else port) | {"name": "faulty"}
        own = model | {"endpoints": [faulty, at("healthy") | {"name": "healthy"}], "fallback": ["spare"]}
        models |= {_name(fault, stream): own for stream in (False, True)}
    config = shipped_config()
    kinds = {"default": {"cheap": "spare", "strong": "spare", "mode": "strong"}}
    config["applications"][0]["args"] |= {"models": models, "kinds": kinds, "aliases": {}}
    return config


async def _ask(session: aiohttp.ClientSession, model: str, fault: str, stream: bool) -> Any:
    """The receipt, or None if there was no answer."""
    messages = [{"role": "user", "content": f"{fault}: {uuid.uuid4()}"}]
    body = {"model": model, "messages": messages, "stream": stream}
    async with session.post("/v1/chat/completions", json=body) as reply:
        text = await reply.text()
    if reply.status != 200 or "Yes." not in text:
        return None
    last = next(line for line in reversed(text.splitlines()) if '"hintgate"' in line)
    return json.loads(last.removeprefix("data: "))["hintgate"]


async def _case(session: aiohttp.ClientSession, fault: str, stream: bool) -> str:
    started, tasks = time.monotonic(), []
    for number in range((HEALTHY_S + FAILING_S) * REQUESTS_PER_S):
        await asyncio.sleep(started + number / REQUESTS_PER_S - time.monotonic())
        now = fault if number >= HEALTHY_S * REQUESTS_PER_S else "none"
        tasks.append(asyncio.create_task(_ask(session, _name(fault, stream), now, stream)))
    receipts = await asyncio.gather(*tasks)
    later = list(filter(None, receipts[(HEALTHY_S + 1) * REQUESTS_PER_S :]))
    calls = [call for receipt in later for call in receipt["attempts"] if call.get("error") != "circuit_open"]
    share = sum(call.get("endpoint") == "faulty" for call in calls) / len(calls)
    fell_back = sum(receipt["served_by"] == "spare" for receipt in later) / len(later)
    return f"| {_name(fault, stream)} | {receipts.count(None)} of {len(receipts)} | {share:.1%} | {fell_back:.0%} |"


async def _measure(url: str, port: int) -> None:
    (app := web.Application()).router.add_post("/{endpoint}/v1/chat/completions", _provide)
    await (runner := web.AppRunner(app, handler_cancellation=True, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    headers, connector = {"authorization": f"Bearer {KEY}"}, aiohttp.TCPConnector(limit=0)
    print("| Fault | Failed requests | Calls to it after a second | Fallback's share |\n|---|---|---|---|")
    async with aiohttp.ClientSession(url, headers=headers, connector=connector) as session:
        for fault in FAULTS:
            for stream in (False, True):
                print(await _case(session, fault, stream), flush=True)
    await runner.cleanup()


def main() -> None:
    with serving(_config(port := free_port()), {}) as gateway:
        asyncio.run(_measure(gateway.url, port))


if __name__ == "__main__":
    main()
