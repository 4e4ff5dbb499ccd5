"""Settings, addresses, quirks, prices and credentials of models on the clouds."""

import asyncio
import sys
import threading
from types import SimpleNamespace

import pytest

from serve_app.config.models import ModelSettings
from serve_app.config.serve_file import parse_settings
from serve_app.core.call import ProviderError
from serve_app.core.errors import UserError
from serve_app.deployments.preflight import preflight_models
from serve_app.providers.addresses import usual_address
from serve_app.providers.clouds import credentials
from serve_app.providers.clouds.converse_requests import to_converse
from serve_app.providers.model import Model

BEDROCK = {"api": "bedrock", "model": "us.amazon.nova-pro-v1:0", "region": "us-east-1"}
VERTEX = {"api": "vertex", "model": "gemini-2.5-flash", "region": "global", "project": 1234}
AZURE = {
    "api": "openai",
    "model": "gpt-4o",
    "sign_in": "azure",
    "base_url": "https://a.openai.azure.com/openai/v1",
}


def model(settings, **more):
    return Model("m", ModelSettings(**settings | more))


def check(settings):
    kinds = {"default": {"cheap": "m", "strong": "m"}}
    preflight_models(
        parse_settings({"models": {"m": settings}, "kinds": kinds, "allow_anonymous": True}), {"m"}
    )


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (BEDROCK | {"region": None}, "needs a `region`"),
        (BEDROCK | {"region": "us-east-1.example/"}, "models.m.region: must be a region's name"),
        (BEDROCK | {"project": "p"}, "`project` goes only with `api: vertex`"),
        (BEDROCK | {"sign_in": "azure"}, "does not go with"),
        (BEDROCK | {"model": "arn:aws:bedrock:us-east-1:1:application-inference-profile/x"}, "no price"),
        (VERTEX | {"project": None}, "needs a `project`"),
        (VERTEX | {"api_key_env": "KEY"}, "no `api_key_env`"),
        (AZURE | {"base_url": None}, "needs a `base_url`"),
    ],
)
def test_check_names_a_wrong_setting(settings, said):
    with pytest.raises(UserError, match=said):
        check(settings)


@pytest.mark.parametrize(
    ("settings", "module", "extra"),
    [(BEDROCK, "botocore", "bedrock"), (VERTEX, "google.auth", "vertex"), (AZURE, "azure.identity", "azure")],
)
def test_check_needs_the_extra_and_no_credentials(monkeypatch, settings, module, extra):
    check(settings)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=f"needs the `{extra}` extra"):
        check(settings)


@pytest.mark.parametrize(
    ("settings", "host"),
    [
        (BEDROCK, "bedrock-runtime.us-east-1.amazonaws.com"),
        (VERTEX, "aiplatform.googleapis.com"),
        (VERTEX | {"region": "eu"}, "aiplatform.eu.rep.googleapis.com"),
        (VERTEX | {"region": "us-east5"}, "us-east5-aiplatform.googleapis.com"),
    ],
)
def test_the_address_follows_the_region(settings, host):
    assert usual_address(ModelSettings(**settings)) == f"https://{host}"


@pytest.mark.parametrize(
    ("cloud", "name", "makers_name", "input_usd"),
    [
        (BEDROCK, "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5", 3.3),
        (BEDROCK, "global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 5),
        (BEDROCK, "anthropic.claude-opus-5", "claude-opus-5", 5.5),
        (VERTEX, "claude-sonnet-4-5@20250929", "claude-sonnet-4-5", 3),
        (VERTEX | {"region": "us-east5"}, "claude-opus-5@default", "claude-opus-5", 5.5),
        (VERTEX | {"region": "us-east5"}, "claude-opus-4-1@20250805", "claude-opus-4-1", 15),
    ],
)
def test_claude_keeps_its_quirks_under_a_clouds_name(cloud, name, makers_name, input_usd):
    hosted, own = model(cloud, model=name), model({"api": "anthropic", "model": makers_name})
    of_the_cloud = {"refused", "known_betas", "renamed_betas", "key_header"}
    assert hosted.quirks.model_dump(exclude=of_the_cloud) == own.quirks.model_dump(exclude=of_the_cloud)
    assert set(hosted.quirks.refused) > set(own.quirks.refused)
    assert (hosted.dialect, hosted.prices.rates(0).input) == ("messages", pytest.approx(input_usd))


def test_gemini_is_known_with_its_publisher():
    assert model(VERTEX, model="google/gemini-2.5-flash").prices.rates(0).input == 0.3
    assert model(VERTEX, model="google/gemini-3-flash-preview").quirks.call_state == "thought_signature"


def test_endpoints_are_named_for_their_regions():
    both = model(BEDROCK, endpoints=[{}, {"region": "us-west-2"}])
    assert [each.endpoint for each in both.endpoints] == ["bedrock-us-east-1", "bedrock-us-west-2"]


async def test_credentials_are_renewed_in_a_thread_once_for_all_and_outlast_a_failure(monkeypatch):
    clock, answers, threads = SimpleNamespace(now=0), ["first", OSError(), OSError(), "second"], []
    monkeypatch.setattr(credentials, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def fetch():
        threads.append(threading.current_thread())
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    held = credentials.Credentials(model(BEDROCK), fetch)
    assert await asyncio.gather(*(held.get() for _ in range(20))) == ["first"] * 20
    clock.now = 100
    assert await held.get() == "first"
    await held._renewal
    assert await held.get() == "first"
    clock.now = 200
    with pytest.raises(ProviderError):
        await held.get()
    clock.now = 202
    assert await held.get() == "second"
    assert threading.current_thread() not in threads


def test_converse_gets_a_user_turn_first_and_no_two_documents_of_one_name():
    pdf = {
        "role": "user",
        "content": [{"type": "file", "file": {"file_data": "data:application/pdf;base64,AA=="}}],
    }
    greeting = {"role": "assistant", "content": "Hello."}
    turns = to_converse({"messages": [greeting, pdf, greeting, pdf]})["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user", "assistant", "user"]
    assert turns[2]["content"][0]["document"]["name"] != turns[4]["content"][0]["document"]["name"]
