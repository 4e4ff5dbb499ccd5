"""Knowing a server by its address, and what is said of a fit outside the receipt."""

import pytest
import yaml

from bench.gateway import shipped_config
from serve_app.cli.check import check
from serve_app.config.models import ModelSettings
from serve_app.core.call import Reply
from serve_app.core.usage import Usage
from serve_app.providers.model import Model
from serve_app.telemetry.attributes import of_reply
from tests.support.fitting import fitted, model

HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 100}
FIREWORKS = "https://api.fireworks.ai/inference/v1"


def deepseek_at(base_url):
    folder = "accounts/fireworks/models/" if base_url == FIREWORKS else ""
    return {"api": "openai", "model": f"{folder}deepseek-v4-pro", "base_url": base_url}


def test_an_open_model_is_priced_by_its_host():
    maker, host = (
        Model("m", ModelSettings(**deepseek_at(url))) for url in ("https://api.deepseek.com", FIREWORKS)
    )
    assert (maker.server, maker.prices.are_guessed, host.prices.are_guessed) == ("deepseek", False, True)
    assert host.prices.rates(1) != maker.prices.rates(1)


def test_check_asks_for_the_price_at_an_unknown_host(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HINTGATE_KEY", "a-key-for-this-test-alone")
    config = shipped_config()
    config["applications"][0]["args"] = {
        "models": {"far": deepseek_at(FIREWORKS), "own": deepseek_at("https://api.deepseek.com")},
        "kinds": {"default": {"cheap": "own", "strong": "far"}},
        "keys": {"backend": {"key_env": "HINTGATE_KEY"}},
        "ledger": {"url": f"sqlite:///{tmp_path}/hintgate.db"},
    }
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    check(path)
    assert [line.partition(":")[0] for line in capsys.readouterr().err.splitlines()] == ["models.far.price"]


@pytest.mark.parametrize(
    ("name", "sent"), [("claude-opus-5", "a,context-1m-2025-08-07"), ("claude-haiku-4-5", "a")]
)
def test_only_a_beta_that_the_model_refuses_is_left_out(name, sent):
    assert fitted(model(name, "anthropic"), "messages", HELLO).betas("a, context-1m-2025-08-07") == sent


def test_a_models_params_are_defaults_in_any_dialect():
    settings = ModelSettings(
        api="anthropic", model="claude-opus-5", params={"reasoning_effort": "low", "max_tokens": 9}
    )
    opus = Model("opus", settings)
    sent = fitted(opus, "messages", HELLO).body
    assert (sent["output_config"], sent["max_tokens"]) == ({"effort": "low"}, 100)
    assert fitted(opus, "messages", HELLO | {"output_config": {"effort": "max"}}).body["output_config"] == {
        "effort": "max"
    }


def test_changes_are_on_the_calls_span():
    changes = fitted(model("claude-opus-5", "anthropic"), "chat", HELLO | {"seed": 7}).changes
    assert of_reply(Reply(None, None, Usage(), 0, changes=changes))["hintgate.changes"] == ("dropped:seed",)
