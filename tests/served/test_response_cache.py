"""The response cache in a served Router."""

import openai

from bench.gateway import KEY


def test_a_repeat_is_served_from_the_cache_unless_it_is_forced(gateway, provider, rows):
    script = provider.script()
    sdk = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=KEY, max_retries=0)
    asked = {"model": "auto/cached", "messages": script.messages}

    first = sdk.chat.completions.create(**asked)
    chunks = list(sdk.chat.completions.create(**asked, stream=True))
    forced = sdk.chat.completions.create(**asked, extra_body={"hintgate": {"force_strong": True}})

    assert "".join(c.choices[0].delta.content or "" for c in chunks) == first.choices[0].message.content
    assert (len(script.cheap), forced.hintgate["outcome"]) == (1, "large")
    [row] = rows("SELECT * FROM requests WHERE id = :id", id=chunks[-1].hintgate["request_id"])
    assert (row["outcome"], row["cost_usd"]) == ("cached", 0)
    assert row["receipt"]["cached_from"] == first.hintgate["request_id"]
