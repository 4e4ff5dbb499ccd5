"""Traffic whose quality is known, and a provider that plays its two models and a judge who knows the labels."""

import asyncio
import json
import re
import string
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from aiohttp import ClientSession, web
from msgspec.structs import replace

from bench.gateway import free_port
from serve_app.core.call import Form
from serve_app.providers.pairs import Pair, Recorded, RecordedHint

PRICES: dict[str, dict[str, float]] = {
    "cheap": {"input": 0.2, "output": 1.2},
    "strong": {"input": 2, "output": 12},
}
_TICKET = re.compile(r"Ticket (\w+)-([a-z]+)\.")
_REFUSAL = "I cannot help with that."
_LETTERS = str.maketrans(string.digits, string.ascii_lowercase[:10])


def prose(count: int, worse: float, better: float, seed: int) -> list[Pair]:
    """Nothing in the words tells a worse answer from a better one."""
    random = Random(seed)
    words = ["".join(random.choices(string.ascii_lowercase, k=random.randint(3, 9))) for _ in range(2000)]

    def paragraph(sentences: int) -> str:
        return " ".join(" ".join(random.choices(words, k=12)).capitalize() + "." for _ in range(sentences))

    def pair(number: int) -> Pair:
        luck = random.random()
        return Pair(
            id=number,
            messages=[{"role": "user", "content": paragraph(5)}],
            cheap=Recorded(text=paragraph(random.randint(8, 16)), correct=luck >= worse),
            strong=Recorded(
                text=paragraph(random.randint(8, 16)), correct=not worse <= luck < worse + better
            ),
        )

    return list(map(pair, range(count)))


def with_hints(pairs: list[Pair], rescues: float, harms: float, seed: int, form: Form = "text") -> list[Pair]:
    """Answers get four times as long, and the cheap model refuses half of the requests.

    A hint leads to an answer that is as good, or to a worse one that the gates pass, or to another refusal.
    """
    random = Random(f"hints {seed}")

    def hinted(pair: Pair) -> Pair:
        cheap, strong = (" ".join([side.text or ""] * 4) for side in (pair.cheap, pair.strong))
        luck, is_refused = random.random(), random.random() < 0.5
        text = f"Hinted, {cheap.swapcase()}" if luck < rescues + harms else _REFUSAL
        hint = RecordedHint(form, 0.2, strong[: len(strong) // 5], text, correct=luck < rescues)
        first = Recorded(text=_REFUSAL, correct=False) if is_refused else replace(pair.cheap, text=cheap)
        return replace(pair, cheap=first, strong=replace(pair.strong, text=strong), hints=[hint])

    return list(map(hinted, pairs))


def loss_of(pair: Pair, outcome: str) -> int:
    served = pair.hints[0] if outcome == "shepherded" else pair.strong if outcome == "large" else pair.cheap
    return bool(pair.strong.correct) - bool(served.correct)


class LabelledProvider:
    """It shares no code with the gateway's judge: it finds the answers by their text."""

    def __init__(self) -> None:
        self.url = f"http://127.0.0.1:{free_port()}"
        self.billed_usd: dict[str, float] = defaultdict(float)
        self.strong_alone_usd: dict[tuple[str, str], float] = {}
        self.cost_usd: dict[tuple[str, str], float] = defaultdict(float)
        """By ticket: everything that one request led to."""
        self.judges: dict[str, str] = {}
        """By kind: `first` always says so, and `down` gives a 500. Any other is honest."""
        self._pairs: dict[tuple[str, str], Pair] = {}

    def requests(self, kind: str, pairs: Iterable[Pair]) -> list[dict[str, Any]]:
        """Each gets a ticket, which also makes its prompt a new one."""
        bodies = []
        for pair in pairs:
            ticket = str(len(self._pairs)).translate(_LETTERS)
            self._pairs[kind, ticket] = pair
            messages = [{"role": "system", "content": f"Ticket {kind}-{ticket}."}, *pair.messages]
            bodies.append(pair.request() | {"model": f"auto/{kind}", "messages": messages})
        return bodies

    def tickets(self, kind: str) -> list[tuple[str, str]]:
        return [ticket for ticket in self._pairs if ticket[0] == kind]

    def _verdict(self, kind: str, pair: Pair, text: str) -> str:
        if self.judges.get(kind) == "first":
            return "first"
        is_hinted = any(hint.text in text for hint in pair.hints)
        other = pair.hints[0].answer() if is_hinted else pair.cheap
        # The gateway takes JSON out of its fence.
        strong, cheap = (
            (side.text or "").strip().removeprefix("```json").removesuffix("```").strip()
            for side in (pair.strong, other)
        )
        strong_at, other_at, loss = (
            text.find(strong),
            text.find(cheap),
            loss_of(pair, "shepherded" if is_hinted else "small"),
        )
        if other_at < 0:  # A control: the other answer is a part of the strong one.
            opening = strong[: len(strong) // 4]
            other_at, loss = text.rfind(opening) if text.find(opening) == strong_at else text.find(opening), 1
        return ("neither", "first", "second")[loss if strong_at < other_at else -loss]

    async def _answer(self, request: web.Request) -> web.Response:
        body = await request.json()
        text = "\n".join(message["content"] for message in body["messages"])
        kind, name = _TICKET.findall(text)[0]
        pair = self._pairs[kind, name]
        is_judge = "better" in json.dumps(body.get("response_format"))
        if is_judge and self.judges.get(kind) == "down":
            return web.json_response(
                {"error": {"message": "It broke."}}, status=500, headers={"x-should-retry": "false"}
            )
        said, finish = getattr(pair, body["model"]).text, "stop"
        if is_judge:
            said = json.dumps({"better": self._verdict(kind, pair, text)})
        elif "<opening>" in text or "<plan>" in text:
            fitting = (hint.text for hint in pair.hints if ("<plan>" in text) == (hint.form == "plan"))
            said = next(fitting, _REFUSAL)
        elif cap := body.get("max_completion_tokens") or body.get("max_tokens"):
            is_plan = "write a plan" in text and pair.hints
            said, finish = (pair.hints[0].hint, "stop") if is_plan else (said[: 4 * cap], "length")

        def priced(model: str, answer: str) -> float:
            return (
                len(text) // 4 * PRICES[model]["input"] + len(answer) // 4 * PRICES[model]["output"]
            ) / 1e6

        self.billed_usd[kind] += priced(body["model"], said)
        self.cost_usd[kind, name] += priced(body["model"], said)
        self.strong_alone_usd.setdefault((kind, name), priced("strong", pair.strong.text or ""))
        choice = {"index": 0, "message": {"role": "assistant", "content": said}, "finish_reason": finish}
        usage = {"prompt_tokens": len(text) // 4, "completion_tokens": len(said) // 4}
        return web.json_response(
            {"id": "c", "created": 1, "model": body["model"], "choices": [choice], "usage": usage}
        )

    def models(self) -> dict[str, Any]:
        return {
            name: {"api": "openai", "model": name, "base_url": self.url, "price": price}
            for name, price in PRICES.items()
        }

    @contextmanager
    def serving(self) -> Iterator[None]:
        app, loop = web.Application(), asyncio.new_event_loop()
        app.router.add_post("/chat/completions", self._answer)
        loop.run_until_complete((runner := web.AppRunner(app, access_log=None)).setup())
        loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", int(self.url.rpartition(":")[2])).start())
        threading.Thread(target=loop.run_forever, daemon=True).start()
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)


async def send(url: str, key: str, bodies: list[dict[str, Any]], callers: int = 8) -> list[dict[str, Any]]:
    """The receipts, in the order of the requests."""
    receipts: dict[int, dict[str, Any]] = {}
    numbered = iter(enumerate(bodies))

    async def call(session: ClientSession) -> None:
        for number, body in numbered:
            async with session.post(
                f"{url}/v1/chat/completions", json=body, raise_for_status=True
            ) as response:
                receipts[number] = (await response.json())["hintgate"]

    async with ClientSession(headers={"authorization": f"Bearer {key}"}) as session:
        await asyncio.gather(*(call(session) for _ in range(callers)))
    return [receipts[number] for number in range(len(bodies))]
