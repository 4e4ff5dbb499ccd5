"""A model's endpoints, through the graph."""

import httpx
import openai

from bench.gateway import KEY, eventually
from tests.served.conftest import METRICS_PORT
from tests.support.provider import GOOD, Fail, Say


def test_the_sdk_sees_no_failure_and_each_endpoint_is_named_everywhere(gateway, provider):
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=KEY, max_retries=0)
    script = provider.script(strong=[Fail(503), Say()])
    chunks = list(client.chat.completions.create(model="spread", messages=script.messages, stream=True))
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == GOOD

    receipt = chunks[-1].hintgate
    asked = [received.path.split("/")[1] for received in script.strong]
    assert [attempt["endpoint"] for attempt in receipt["attempts"]] == asked
    assert sorted(asked) == ["east", "west"]

    def in_spans():
        return {span["attributes"].get("hintgate.endpoint") for span in provider.trace(receipt["trace_id"])}

    def in_metrics():
        page = httpx.get(f"http://127.0.0.1:{METRICS_PORT}/metrics", headers=gateway.ray_headers).text
        return all(f'model_endpoint="{name}"' in page for name in asked)

    assert eventually(lambda: in_spans() >= set(asked) and in_metrics())
