from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from serve_app.api.keys import Key
from serve_app.api.reserving import most_usd
from serve_app.api.routing import Routes
from serve_app.config.keys import KeySettings
from serve_app.config.quirks import Quirks
from serve_app.config.settings import Settings
from serve_app.core.usage import Usage
from serve_app.dialects.chat import CHAT
from serve_app.dialects.chat.usage import read_usage, write_usage
from serve_app.dialects.messages.usage import is_free
from serve_app.dialects.reading import read_request
from serve_app.ledger.limits.spend import period_of
from serve_app.providers.failures import classify
from serve_app.providers.prices import Prices
from serve_app.providers.quirks import quirks_of, server_of
from tests.unit.test_dialects import usages

LISTED = [
    ("gpt-5.6-luna", "openai", "openai"),
    ("gpt-6.1-terra", "openai", "openai"),
    ("claude-opus-5", "anthropic", "anthropic"),
    ("claude-haiku-5-5", "anthropic", "anthropic"),
    ("llama-3.3-70b-versatile", "groq", "groq"),
    ("gemini-2.5-pro", "gemini", "google"),
]


@given(usages(), st.sampled_from(LISTED), st.sampled_from([None, "flex", "priority"]))
def test_our_rates_give_what_genai_prices_gives(usage, listed, tier):
    model, server, provider = listed
    names = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    theirs = genai_prices.Usage(**{f"{name}_tokens": getattr(usage, f"{name}_tokens") for name in names})
    expected = genai_prices.calc_price(
        theirs, model, provider_id=provider, price_context=tier and {"service_tier": tier}
    )
    assert Prices(model, server, None).cost_usd(usage, tier) == pytest.approx(
        float(expected.total_price), rel=1e-9
    )


@given(st.lists(st.none() | st.integers(-5, 10**6), min_size=7, max_size=7))
def test_whatever_a_provider_reports_the_parts_fit_their_wholes(counts):
    prompt, written, total, cached, cache_write, kept, thought = counts
    usage = read_usage(
        {
            "prompt_tokens": prompt,
            "completion_tokens": written,
            "total_tokens": total,
            "prompt_tokens_details": {
                "cached_tokens": cached,
                "cache_write_tokens": cache_write,
                "cache_write_1h_tokens": kept,
            },
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
    )
    assert (
        0
        <= usage.cache_write_1h_tokens
        <= usage.cache_write_tokens
        <= usage.input_tokens - usage.cache_read_tokens
    )
    assert 0 <= usage.reasoning_tokens <= usage.output_tokens
    assert read_usage(write_usage(usage)) == usage


def test_openrouters_own_charge_is_taken_and_a_free_refusal_is_free():
    assert (
        Prices("openai/gpt-5.6-luna", "openrouter", None).billed_usd(Usage(9, 9), {"cost": 0.5}, None) == 0.5
    )
    refusals = [{"stop_reason": "refusal", "stop_details": {"category": name}} for name in (None, "bio")]
    assert [is_free(refusal, Usage(9)) for refusal in refusals] == [True, False]


@given(st.integers(0, 4 * 10**9), st.sampled_from(["day", "month"]))
def test_budget_periods_tile_time(now, per):
    start, end = period_of(per, now)
    assert start <= now < end == period_of(per, end)[0]
    assert per == "day" or datetime.fromtimestamp(end, UTC).day == 1


def _reserved_usd(kind=None, **body):
    model = {"api": "openai", "base_url": "http://127.0.0.1:1"}
    models = {
        "cheap": model | {"model": "c", "price": {"input": 1, "output": 2}},
        "strong": model | {"model": "s", "price": {"input": 10, "output": 20}},
        "thinker": model | {"model": "t", "price": {"input": 0, "output": 1}, "quirks": {"thinks": True}},
        "capped": model | {"model": "t", "price": {"input": 0, "output": 1}, "params": {"max_tokens": 7}},
    }
    default = {"cheap": "cheap", "strong": "strong", "mode": "cascade", "hint": {"enabled": False}}
    routes = Routes(Settings(models=models, kinds={"default": default | (kind or {})}, allow_anonymous=True))
    thousand_tokens = [{"role": "user", "content": "x" * 4 * 996}]
    request = read_request(CHAT, {"model": "auto", "messages": thousand_tokens, **body}, 0)
    return most_usd(routes.find(request.model, Key("team", KeySettings(key_env="K"))), request)


@pytest.mark.parametrize(
    ("kind", "body", "millionths"),
    [
        ({}, {"model": "cheap", "max_tokens": 100}, 1200),
        ({}, {"model": "cheap"}, 1000 + 2 * 4096),
        ({}, {"model": "thinker"}, 16_384),
        ({}, {"model": "capped"}, 7),
        ({"mode": "strong"}, {"max_tokens": 100}, 12_000),
        ({}, {"max_tokens": 100}, 1200 + 12_000),
        ({"mode": "shadow"}, {"max_tokens": 100}, 1200 + 12_000),
        ({}, {"max_tokens": 100, "n": 3}, 1600 + 16_000),
        ({"gates": [{"agreement": {"samples": 2}}]}, {"max_tokens": 100}, 3 * 1200 + 12_000),
        ({"hint": {"enabled": True}}, {"max_tokens": 100}, 1200 + 11_200 + 1260 + 12_000),
    ],
)
def test_a_request_reserves_by_its_own_size_and_models(kind, body, millionths):
    assert _reserved_usd(kind, **body) == pytest.approx(millionths / 1e6)


@pytest.mark.parametrize(
    ("status", "error", "fault", "temporary"),
    [
        (400, {"code": "context_length_exceeded"}, "caller", False),
        (400, {"message": "Invalid schema for function get_credit_balance"}, "caller", False),
        (400, {"code": "json_validate_failed"}, "generation", False),
        (
            400,
            {"message": "Could not finish because max_tokens or model output limit was reached."},
            "generation",
            False,
        ),
        (
            400,
            {"type": "invalid_request_error", "message": "You have reached your specified API usage limits."},
            "unavailable",
            False,
        ),
        (404, {"code": "DeploymentNotFound"}, "unavailable", False),
        (429, {"code": "slow_down"}, "unavailable", True),
        (
            429,
            {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
            "unavailable",
            False,
        ),
        (503, {"code": 503, "message": "Loading model"}, "unavailable", True),
        (200, {"type": "overloaded_error"}, "unavailable", True),
    ],
)
def test_provider_errors_are_sorted(status, error, fault, temporary):
    failure = classify(status, {"error": error}, {})
    assert (failure.fault, failure.temporary) == (fault, temporary)


@pytest.mark.parametrize(
    ("api", "url", "model", "expected"),
    [
        (
            "openai",
            "http://10.test/v1",
            "mine",
            {"thinks": False, "cap_field": "max_tokens", "prefill": False},
        ),
        (
            "openai",
            "http://box:11434/v1",
            "qwen3:8b",
            {"cap_field": "max_tokens", "prefill": True, "thinking_off": {"reasoning_effort": "none"}},
        ),
        (
            "openai",
            "https://api.groq.com/openai/v1",
            "openai/gpt-oss-120b",
            {"thinking_off": None, "many_choices": False},
        ),
        (
            "openai",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "gemini-3-pro",
            {"thinks": True, "thinking_off": None},
        ),
        (
            "openai",
            "https://openrouter.ai/api/v1",
            "anthropic/claude-opus-5",
            {"thinking_off": {"reasoning": {"effort": "none"}}},
        ),
        (
            "openai",
            "https://x.openai.azure.com/openai/v1",
            "gpt-5.4-mini",
            {"key_header": "api-key", "thinks": False},
        ),
        (
            "anthropic",
            None,
            "claude-opus-5-5",
            {"thinking_off": None, "forced_tool_choice": False, "prefill": False},
        ),
        ("anthropic", None, "claude-sonnet-5-5", {"thinking_off": {"thinking": {"type": "between_tools"}}}),
        ("anthropic", None, "claude-haiku-4-5-20251001", {"thinks": False, "prefill": True}),
    ],
)
def test_profiles_follow_the_server_and_the_model(api, url, model, expected):
    assert quirks_of(server_of(api, url), model, Quirks()).model_dump().items() >= expected.items()
    assert quirks_of(server_of(api, url), model, Quirks(thinking_off={"mine": 1})).thinking_off == {"mine": 1}
