"""A key made while the graph runs, used through the official SDKs, and its spend by user and tag."""

import json

import anthropic
import httpx
import openai
import pytest

from bench.gateway import eventually


def test_a_made_key_is_served_held_to_its_settings_recorded_and_revoked(gateway, provider, rows):
    admin = httpx.Client(base_url=gateway.url, headers={"authorization": "Bearer admin-key"})
    settings = {"kinds": ["default"], "aliases": {"house": "default"}, "requests_per_minute": 4}
    secret = admin.post("/admin/keys", json={"name": "made", **settings}).json()["key"]
    headers = {"x-hintgate-tags": "team=search", "x-hintgate-session": "s1"}
    options = {"api_key": secret, "default_headers": headers, "max_retries": 0}
    gpt, claude = (
        openai.OpenAI(base_url=f"{gateway.url}/v1", **options),
        anthropic.Anthropic(base_url=gateway.url, **options),
    )
    messages = provider.script().messages

    with pytest.raises(openai.PermissionDeniedError):
        gpt.chat.completions.create(model="strong", messages=messages)
    reply = gpt.chat.completions.create(model="house", messages=messages, user="ada")
    list(gpt.responses.create(model="house", input=messages, user="ada", stream=True))
    claude.messages.create(model="house", messages=messages, max_tokens=99, metadata={"user_id": "ada"})
    with pytest.raises(openai.RateLimitError):
        gpt.chat.completions.create(model="house", messages=messages)

    found = eventually(
        lambda: len(made := rows("SELECT * FROM requests WHERE key_name = 'made'")) == 3 and made
    )
    assert [(r["end_user"], r["session"], json.loads(r["tags"])) for r in found] == [
        ("ada", "s1", {"team": "search"})
    ] * 3
    [root] = eventually(
        lambda: [
            span["attributes"]
            for span in provider.trace(reply.hintgate["trace_id"])
            if span["name"].startswith("POST")
        ]
    )
    assert [root[f"hintgate.{name}"] for name in ("user", "session", "tag.team")] == ["ada", "s1", "search"]

    admin.delete("/admin/keys/made").raise_for_status()
    with pytest.raises(anthropic.AuthenticationError, match="revoked"):
        claude.messages.create(model="house", messages=messages, max_tokens=99)
