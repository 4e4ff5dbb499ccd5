"""Embeddings through the graph, in a reply larger than gRPC's usual limit."""

import json

import openai
import pytest

from bench.gateway import KEY, eventually
from tests.support.provider import Raw


def test_vectors_come_through_a_model_stage_with_a_row_and_a_trace(gateway, provider, rows):
    vector = [0.123456789] * 1536
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(300)]
    whole = {"object": "list", "data": data, "usage": {"prompt_tokens": 5000, "total_tokens": 5000}}
    script = provider.script(Raw([json.dumps(whole).encode()], "application/json"))
    sdk = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=KEY, max_retries=0)

    raw = sdk.embeddings.with_raw_response.create(
        model="vectors", input=[script.marker] * 300, encoding_format="float"
    )

    reply = json.loads(raw.content)
    receipt = reply.pop("hintgate")
    assert reply == whole
    [row] = rows("SELECT * FROM requests WHERE id = :id", id=receipt["request_id"])
    assert row["cost_usd"] == row["baseline_usd"] == pytest.approx(5000 * 0.02 / 1e6)
    [span] = eventually(
        lambda: [
            s for s in provider.trace(receipt["trace_id"]) if s["name"] == "embeddings text-embedding-3-small"
        ]
    )
    assert span["attributes"]["gen_ai.operation.name"] == "embeddings"
    assert span["attributes"]["gen_ai.usage.input_tokens"] == 5000
