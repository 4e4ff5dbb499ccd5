"""One gateway, in this process, before a model of every strict vendor."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from bench.gateway import KEY
from tests.support.fitting import PATHS
from tests.support.in_process import in_process
from tests.support.provider import PROVIDER_KEY
from tests.support.vendors import Anthropic, DeepSeek, Gemini, Groq, OpenAI, Vllm


class OtherAnthropic(Anthropic):
    """Speaks Messages, and signs with another key."""


class OtherOpenAI(OpenAI):
    """Speaks Responses, and encrypts with another key."""


MODELS = {
    "opus": (Anthropic, "claude-opus-5", {}),
    "opus-5-6": (Anthropic, "claude-opus-5-6", {}),
    "sonnet": (Anthropic, "claude-sonnet-5", {}),
    "haiku": (Anthropic, "claude-haiku-4-5", {}),
    "other-opus": (OtherAnthropic, "claude-opus-5", {}),
    "terra": (OpenAI, "gpt-5.6-terra", {}),
    "other-terra": (OtherOpenAI, "gpt-5.6-terra", {}),
    "gpt-chat": (OpenAI, "gpt-5.5", {"api": "openai"}),
    "gpt-4.1": (OpenAI, "gpt-4.1", {}),
    "gpt-4o": (OpenAI, "gpt-4o", {"api": "openai"}),
    "gemini": (Gemini, "gemini-3-flash", {}),
    "deepseek": (DeepSeek, "deepseek-v4-pro", {}),
    "groq": (Groq, "openai/gpt-oss-120b", {}),
    "groq-qwen": (Groq, "qwen/qwen3-32b", {}),
    "groq-llama": (Groq, "llama-4-scout", {}),
    "vllm": (Vllm, "Qwen/Qwen3.5-9B", {}),
}
DIALECTS = list(PATHS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture(scope="package")
def running(tmp_path_factory, provider):
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROVIDER_KEY", PROVIDER_KEY)
        patch.setenv("HINTGATE_KEY", KEY)
        started = {kind: stack.enter_context(kind()) for kind in {kind for kind, _, _ in MODELS.values()}}
        models = {name: started[kind].model(model, **more) for name, (kind, model, more) in MODELS.items()}
        elsewhere = {"api": "openai", "model": "deepseek-v4-pro", "api_key_env": "PROVIDER_KEY"}
        scripted = {"model": "cheap-1", "base_url": f"{provider.url}/v1", "retries": 1}
        models["scripted"] = models["terra"] | scripted
        args = {
            "models": models | {"unknown-host": elsewhere | {"base_url": f"{started[DeepSeek].url}/v1"}},
            "kinds": {"default": {"cheap": "haiku", "strong": "opus"}},
            "keys": {"backend": {"key_env": "HINTGATE_KEY"}},
        }
        gateway = stack.enter_context(in_process(args, tmp_path_factory.mktemp("fitting")))
        yield SimpleNamespace(
            gateway=gateway, vendors={name: started[row[0]] for name, row in MODELS.items()}
        )


@pytest.fixture
def gateway(running):
    return running.gateway


@pytest.fixture
def vendors(running):
    """By the name of a model that each serves."""
    for vendor in running.vendors.values():
        vendor.reset()
    return running.vendors


@pytest.fixture
def send(gateway, vendors):
    """Posts a body for one model. Gives the reply, with the provider's body as `sent` and the `changes` made."""

    def post(model, dialect="chat", headers=None, **body):
        turns = {"input" if dialect == "responses" else "messages": [{"role": "user", "content": "Hello"}]}
        cap = {"max_tokens": 4000} if dialect == "messages" else {}
        reply = gateway.post(PATHS[dialect], json={"model": model} | turns | cap | body, headers=headers)
        assert (reply.status, vendors[model].refusals) == (200, []), reply.raw
        receipt = next(event["hintgate"] for event in (reply.body, *reply.events) if "hintgate" in event)
        reply.sent, reply.changes = (
            vendors[model].requests[-1].body,
            receipt["attempts"][0].get("changes", []),
        )
        return reply

    return post
