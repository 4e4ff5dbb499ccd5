"""A proxy that keeps a slow model's answers, so that every policy is judged on the same ones."""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web

from bench.gateway import free_port

_UNANSWERED = {"choices": [{"message": {"role": "assistant", "content": ""}, "finish_reason": "length"}]}


@asynccontextmanager
async def caching(upstream: str | None, path: Path) -> AsyncIterator[str]:
    """Yields a base URL. Use a file of its own for each model.

    With no `upstream`, what was not kept is answered with no text, cut short, which gates refuse.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    kept = {row["key"]: row["reply"] for row in map(json.loads, path.read_text().splitlines())}

    async def answer(request: web.Request) -> web.Response:
        body = await request.json()
        key = hashlib.sha256(
            json.dumps([body["messages"], body["temperature"]], sort_keys=True).encode()
        ).hexdigest()
        if upstream and key not in kept:
            async with session.post(
                f"{upstream}/chat/completions", json=body, raise_for_status=True
            ) as reply:
                kept[key] = await reply.json()
            with path.open("a") as file:
                print(json.dumps({"key": key, "reply": kept[key]}), file=file)
        return web.json_response(kept.get(key, _UNANSWERED))

    app = web.Application()
    app.router.add_post("/chat/completions", answer)
    runner, port = web.AppRunner(app), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
        yield f"http://127.0.0.1:{port}"
    await runner.cleanup()
