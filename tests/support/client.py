"""Asking a served gateway, as a caller would."""

import json

import httpx

from bench.gateway import KEY


def json_schema(schema, strict=False):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": strict}}


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


WEATHER = tool("weather", city={"type": "string"})


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.raw = (response.status_code, response.headers, response.content)
        self.events = []
        if "event-stream" in response.headers["content-type"]:
            lines = [line[6:] for line in self.raw.split(b"\n") if line.startswith(b"data: ")]
            self.events = [json.loads(line) for line in lines if line != b"[DONE]"]
        is_json = response.headers["content-type"] == "application/json"
        self.body = self.events[-1] if self.events else response.json() if is_json else {}
        self.receipt = self.body.get("hintgate")
        self.error = self.body.get("error")

    outcome = property(lambda self: self.receipt["outcome"])
    attempts = property(lambda self: self.receipt["attempts"])
    stages = property(lambda self: [attempt["stage"] for attempt in self.attempts])
    message = property(lambda self: self.body["choices"][0]["message"])
    pieces = property(lambda self: [choice for event in self.events for choice in event.get("choices", ())])

    @property
    def text(self):
        if self.events:
            return "".join(piece["delta"].get("content") or "" for piece in self.pieces)
        return self.message["content"]


class Client:
    def __init__(self, url):
        self.url = url
        self.http = httpx.Client(base_url=url, headers={"authorization": f"Bearer {KEY}"}, timeout=90)

    def post(self, path, **options):
        return Reply(self.http.post(path, **options))

    def __call__(self, script, kind=None, *, headers=None, **fields):
        body = {"model": f"auto/{kind}" if kind else "auto", "messages": script.messages, **fields}
        return self.post("/v1/chat/completions", json=body, headers=headers)
