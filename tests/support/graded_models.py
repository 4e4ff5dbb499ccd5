"""Models on loopback that write essays of known quality, and a judge who can tell them apart."""

import asyncio
import json
import re
import time
from collections import Counter

from aiohttp import web

from tests.support.loopback import LoopbackServer
from tests.support.pairs import write_config


def question(topic):
    return [{"role": "user", "content": f"Write about topic {topic}."}]


def essay(model, topic):
    """Topics whose name begins with `hard` are beyond every model but the strong one."""
    is_poor = str(topic).startswith("hard") and model != "strong"
    return f"On {topic}, {model} has much to say, and says it at length. It ends {'poorly' if is_poor else 'well'}."


class GradedModels(LoopbackServer):
    def __init__(self):
        self.calls = []
        """The model, or `judge`, with the body and the time."""
        self.billed_usd = 0
        self.judge_says = None
        self.interfere = lambda asked, body: None
        """May return a response to give in place of the answer."""
        self.delay_s = self.under_way = self.most_under_way = 0
        super().__init__(web.post("/chat/completions", self._answer))

    def config(self, folder, **kind):
        kinds = {"default": {"cheap": "cheap", "strong": "strong"} | kind}
        served = {"base_url": self.url, "retries": 0}
        return write_config(folder, kinds, cheap=served, strong=served, other=served)

    def counts(self):
        return Counter(asked for asked, _, _ in self.calls)

    def _verdict(self, text):
        first, second = (
            2 * answer.endswith("well.") + answer.endswith("poorly.")
            for answer in re.findall(r"-answer-\w+>\n(.+)\n</", text)
        )
        better = "neither" if first == second else "first" if first > second else "second"
        return json.dumps({"better": self.judge_says or better})

    async def _answer(self, request):
        body = await request.json()
        asked = "judge" if "better" in json.dumps(body.get("response_format")) else body["model"]
        self.calls.append((asked, body, time.monotonic()))
        if (response := self.interfere(asked, body)) is not None:
            return response
        self.under_way += 1
        self.most_under_way = max(self.most_under_way, self.under_way)
        await asyncio.sleep(self.delay_s)
        self.under_way -= 1
        text = body["messages"][-1]["content"]
        said = self._verdict(text) if asked == "judge" else essay(asked, re.search(r"topic (\w+)", text)[1])
        read, written = {"cheap": (0.2, 1.2), "strong": (2, 12), "other": (0.1, 0.4)}[body["model"]]
        usage = {"prompt_tokens": len(json.dumps(body["messages"])) // 4, "completion_tokens": len(said) // 4}
        self.billed_usd += (usage["prompt_tokens"] * read + usage["completion_tokens"] * written) / 1e6
        choice = {"message": {"role": "assistant", "content": said}, "finish_reason": "stop"}
        return web.json_response({"model": body["model"], "choices": [choice], "usage": usage})
