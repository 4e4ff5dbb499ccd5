"""Choosing among a model's endpoints, on a clock that the test moves."""

import heapq
from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from serve_app.cascade.model_calls import call_for
from serve_app.cascade.policy import models_of, policy_of
from serve_app.config.serve_file import parse_settings
from serve_app.core.call import Failure
from serve_app.core.errors import UserError
from serve_app.deployments.preflight import preflight
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from serve_app.providers import breaker, failures, silence
from serve_app.providers.endpoints import passed_over, ranked, to_try
from serve_app.providers.health import Watch
from tests.support.fake_stages import DOWN, LOCKED_OUT, Cascade, Write, settings_of

A, B, C = ({"name": name, "base_url": f"http://{name}.test/v1"} for name in "abc")
LIMITED = Failure("unavailable", 429, "rate_limit_exceeded", "Wait.", temporary=True)


class Clock:
    now = 1000.0


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    for module in (breaker, silence):
        monkeypatch.setattr(module, "monotonic", lambda: clock.now)
    return clock


def model_at(*endpoints):
    return models_of(settings_of({}, strong={"endpoints": list(endpoints)}))["strong"]


def request(*turns, **fields):
    roles = ("user", "assistant")
    messages = [{"role": roles[number % 2], "content": str(text)} for number, text in enumerate(turns)]
    return read_request(CHAT, {"messages": messages, **fields})


def first_choices(model, count=3000):
    return [ranked(model, request(number))[0].endpoint for number in range(count)]


def names(endpoints):
    return [endpoint.endpoint for endpoint in endpoints]


def send(endpoint, asked):
    watch = Watch(endpoint.health, call_for(asked, "strong", endpoint), has_a_stand_in=True)
    watch.sent()
    return watch


def load(clock, model, behave, seconds, per_s=100):
    """When each request came, and its first endpoint. `behave` gives a call's duration and its failure."""
    start, ends, sent = clock.now, [], []
    for number in range(seconds * per_s):
        while ends and ends[0][0] <= start + number / per_s:
            clock.now, _, watch, failure = heapq.heappop(ends)
            watch.ended(failure)
        clock.now, asked = start + number / per_s, request(start, number)
        asked = replace(asked, session=f"{start} {number}")
        endpoint = next(to_try(model, asked, is_last_hope=True))
        duration_s, failure = behave(endpoint.endpoint)
        heapq.heappush(ends, (clock.now + duration_s, number, send(endpoint, asked), failure))
        sent.append((clock.now - start, endpoint.endpoint))
    return sent


def share_of_a(sent, after_s):
    later = [name for at, name in sent if at >= after_s]
    return later.count("a") / len(later)


def test_traffic_follows_the_weights():
    counts = Counter(first_choices(model_at(A | {"weight": 2}, B, C)))
    assert [counts[name] / 3000 for name in "abc"] == pytest.approx([0.5, 0.25, 0.25], abs=0.03)


def test_a_new_endpoint_takes_conversations_and_moves_no_others():
    before, after = first_choices(model_at(A, B), 300), first_choices(model_at(C, B, A), 300)
    assert {new for old, new in zip(before, after, strict=True) if new != old} == {"c"}


def test_a_conversation_or_session_has_one_order_on_every_router():
    one, other = model_at(A, B, C), model_at(A, B, C)
    for number in range(30):
        assert names(ranked(one, request(number))) == names(ranked(other, request(number, "Yes.", "More?")))
    session = {"hintgate": {"session": "s"}}
    in_session = (replace(request(number, **session), session="s") for number in range(30))
    assert len({ranked(one, asked)[0].endpoint for asked in in_session}) == 1


def test_an_endpoint_that_lacks_something_is_left_out():
    model = model_at(A | {"quirks": {"context_tokens": 5}}, B)
    assert (names(ranked(model, request("word " * 50))), model.lacks(request("word " * 50))) == (["b"], None)


@pytest.mark.parametrize("was_healthy", [False, True])
@pytest.mark.parametrize("per_s", [30, 300])
@pytest.mark.parametrize(
    "fault",
    [
        (0.001, failures.UNREACHABLE),
        (0.01, DOWN),
        (0.01, LIMITED),
        (0.01, replace(LIMITED, retry_after_s=1)),
        (0.05, failures.BROKEN_OFF),
        (300, failures.TIMED_OUT),
    ],
    ids=lambda fault: fault[1].code,
)
def test_a_failing_endpoint_gets_under_a_twentieth_after_a_second(clock, fault, per_s, was_healthy):
    model = model_at(A, B)
    if was_healthy:
        load(clock, model, lambda _: (0.1, None), 2, per_s)
    sent = load(clock, model, lambda name: fault if name == "a" else (0.1, None), 7, per_s)
    assert share_of_a(sent, after_s=1) < 0.05


@pytest.mark.parametrize("fault", [(0.01, DOWN), (3, failures.TIMED_OUT)])
def test_an_endpoint_that_recovers_gets_its_share_back(clock, fault):
    model = model_at(A, B)
    load(clock, model, lambda name: fault if name == "a" else (0.1, None), 5)
    assert share_of_a(load(clock, model, lambda _: (0.1, None), 12), after_s=6) > 0.45


@pytest.mark.parametrize(
    "duration_s",
    [
        lambda name, random: 8,
        lambda name, random: 20 if random.random() < 0.3 else 0.1,
        lambda name, random: random.lognormvariate(1, 1),
    ],
    ids=["all long", "some long", "widely spread"],
)
def test_long_answers_cost_an_endpoint_none_of_its_traffic(clock, duration_s):
    random, model = Random(0), model_at(A, B)
    sent = load(clock, model, lambda name: (duration_s(name, random), None), 60, per_s=20)
    homes = [ranked(model, replace(request(0), session=f"1000.0 {n}"))[0].endpoint for n in range(len(sent))]
    assert [name for _, name in sent] == homes


def test_an_endpoint_that_is_always_slower_keeps_its_share_once_it_has_answered(clock):
    sent = load(clock, model_at(A, B), lambda name: (3 if name == "a" else 0.1, None), 15)
    assert share_of_a(sent, after_s=3.5) > 0.45


def test_retry_after_is_honoured_for_one_endpoint_even_as_the_last_hope(clock):
    model, asked = model_at(A, B), request("Why?")
    first, second = ranked(model, asked)
    begun_earlier = send(first, asked)
    send(first, asked).ended(replace(LIMITED, retry_after_s=30))
    begun_earlier.ended(None)
    assert list(to_try(model, asked, is_last_hope=True)) == [second]
    send(second, asked).ended(replace(LIMITED, retry_after_s=10))
    assert list(to_try(model, asked, is_last_hope=True)) == []
    assert passed_over(model, asked) == (second, replace(failures.TOLD_TO_WAIT, retry_after_s=10))
    clock.now += 30
    assert list(to_try(model, asked, is_last_hope=False)) == [first, second]


def test_an_open_breaker_is_ignored_only_when_nothing_else_can_answer():
    model, asked = model_at(A, B), request("Why?")
    for endpoint in model.endpoints * 5:
        send(endpoint, asked).ended(failures.UNREACHABLE)
    assert [len(list(to_try(model, asked, is_last_hope=last))) for last in (False, True)] == [0, 2]


def test_an_endpoint_is_named_by_its_host_alone():
    secret = {"base_url": "https://x.test/sk-1/v1?key=sk-2"}
    assert names(model_at(secret, secret, {}, A).endpoints) == ["x.test", "x.test-2", "openai", "a"]


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [
        ({}, {"endpoints": [A, {"weight": 3}], "fallback": ["cheap"]}, True),
        ({"base_url": A["base_url"]}, {"endpoints": [A, B]}, True),
        ({"endpoints": [A, B]}, {"endpoints": [A | {"weight": 5}, C, B]}, True),
        ({"endpoints": [A, B]}, {"endpoints": [A, B], "model": "another"}, False),
    ],
)
def test_evidence_outlasts_a_change_of_endpoints(before, after, is_kept):
    old, new = (policy_of(settings_of({}, strong=own), "default") for own in (before, after))
    assert (old.terms == new.terms) == is_kept


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"fallback": ["nobody"]}, "models.m.fallback: `nobody` is not under `models` (m, n)"),
        ({"fallback": ["m"]}, "models.m.fallback: is a cycle: m -> m"),
        ({"fallback": ["n"]}, "models.m.fallback: is a cycle: m -> n -> m"),
        ({"endpoints": []}, "models.m.endpoints: must list at least one"),
        ({"endpoints": [A, A]}, "models.m.endpoints: two have the same `name`"),
        ({"endpoints": [A, {"weight": 0}]}, "models.m.endpoints.1.weight: Input should be greater than 0"),
        ({"endpoints": [{"weight": True}]}, "models.m.endpoints.0.weight: must be a number"),
        ({"endpoints": [{"wieght": 1}]}, "models.m.endpoints.0.wieght: no such setting"),
        ({"endpoints": [{"fallback": ["n"]}]}, "models.m.endpoints.0: `fallback` belongs to the model"),
        ({"endpoints": [A, {"server": "vllm"}]}, "models.m.endpoints.1: `server: vllm` needs a `base_url`"),
        ({"endpoints": [A, B], "timeout_s": 0}, "models.m.timeout_s: Input should be greater than 0"),
        ({"endpoints": [A, {"api_key_env": "UNSET_KEY"}]}, "models.m.endpoints.1.api_key_env: the variable"),
        ({"endpoints": [A, B | {"model": "mine"}]}, "models.m.endpoints.1.price: no price is known"),
    ],
)
def test_a_bad_setting_is_named_once(own, message):
    model = {"api": "openai", "model": "gpt-5.6-terra"}
    models = {"m": model | own, "n": model | {"base_url": C["base_url"], "fallback": ["m"]}}
    args = {"models": models, "kinds": {"default": {"cheap": "m", "strong": "n"}}, "allow_anonymous": True}
    with pytest.raises(UserError) as refusal:
        preflight(parse_settings(args))
    [line] = str(refusal.value).splitlines()
    assert line.startswith(message)


def with_fallbacks(strong, **others):
    return Cascade(
        strong=strong, kind={"mode": "strong"}, models={"strong": {"fallback": list(others)}}, others=others
    )


async def test_a_model_that_was_skipped_for_its_fallback_is_asked_when_that_fails_too():
    cascade = with_fallbacks(Write(), spare=LOCKED_OUT)
    cascade.policy.strong.endpoints[0].health.breaker.trip()
    assert ((await cascade.ask())[0], cascade.receipt.served_by) == ("large", "strong")


async def test_a_passing_fault_is_retried_although_the_fallbacks_fault_is_lasting():
    cascade = with_fallbacks([replace(DOWN, retry_after_s=None), Write()], spare=LOCKED_OUT)
    assert ((await cascade.ask())[0], cascade.receipt.served_by) == ("large", "strong")


async def test_a_fallback_that_refuses_the_request_is_passed_over_and_is_not_what_the_caller_hears():
    too_long = Failure("caller", 400, "context_length_exceeded", "Too long.")
    cascade = with_fallbacks(LOCKED_OUT, short=too_long, spare=Write())
    assert ((await cascade.ask())[0], cascade.receipt.served_by) == ("large", "spare")
    cascade = with_fallbacks(LOCKED_OUT, short=too_long)
    assert ((await cascade.ask())[0], cascade.situation.drafts[-1].last_word) == ("failed", LOCKED_OUT)


def test_an_endpoint_at_another_vendor_does_not_inherit_the_key():
    entries = [{"api": "openai_responses"}, {"api": "anthropic"}, {"api": "bedrock", "region": "us-east-1"}]
    model = settings_of({}, strong={"api_key_env": "OURS", "endpoints": entries}).models["strong"]
    assert [each.key_variable for each in model.endpoints] == ["OURS", "ANTHROPIC_API_KEY", None]
    shared = {"api_key_env": "OURS", "base_url": "http://a.test/v1"}
    entries = [{"api": "anthropic"}, {"api": "anthropic", "base_url": "http://b.test"}]
    model = settings_of({}, strong=shared | {"endpoints": entries}).models["strong"]
    assert [each.key_variable for each in model.endpoints] == ["OURS", None]


async def test_a_fallback_that_timed_out_is_not_paid_for_twice():
    cascade = with_fallbacks(replace(DOWN, retry_after_s=None), spare=failures.TIMED_OUT)
    assert await cascade.ask() == ("failed", ["strong", "strong"])
