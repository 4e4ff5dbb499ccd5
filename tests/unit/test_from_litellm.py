"""`hintgate init --from-litellm`."""

from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from serve_app.api.keys import Key
from serve_app.api.routing import Routes
from serve_app.cli import commands
from serve_app.config.keys import KeyRights
from serve_app.config.serve_file import load
from serve_app.core.errors import UserError

SAMPLES = Path(__file__).parent.parent / "litellm_configs"
WRITTEN = Path("configs/from-litellm.yaml")
SECRET = "written-out-secret"
CHAT = {"model_name": "chat", "litellm_params": {"model": "gpt-5.6-terra"}}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def say(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).output


def convert(config):
    if not isinstance(config, Path):
        text = config if isinstance(config, str) else yaml.safe_dump(config)
        (config := Path("litellm.yaml")).write_text(text)
    return say("init", "--from-litellm", config), load(WRITTEN)


def model_reached_by(name, settings):
    route = Routes(settings).find(name, Key("anyone", KeyRights()))
    assert route.pinned or route.policy.settings.mode == "strong"
    return route.pinned or route.policy.strong


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_converted_config_passes_check_and_holds_no_key(sample, monkeypatch):
    said, settings = convert(sample)
    variables = [own.key_variable for _, own in settings.places()] + [
        k.key_env for k in settings.keys.values()
    ]
    for variable in filter(None, variables):
        monkeypatch.setenv(variable, f"value-of-{variable}")
    assert "is valid" in say("check", WRITTEN)
    assert SECRET not in said + WRITTEN.read_text()


def test_groups_aliases_and_fallbacks_lead_where_they_did():
    said, settings = convert(SAMPLES / "groups.yaml")
    chat, claude, quick = (model_reached_by(name, settings) for name in ("gpt-4o", "legacy", "quick"))
    assert [
        (e.settings.base_url, e.settings.key_variable, e.settings.timeout_s, e.weight) for e in chat.endpoints
    ] == [
        (None, "OPENAI_API_KEY", 90, 900),
        ("https://acme-sweden.openai.azure.com/openai/v1", "AZURE_SWEDEN_KEY", 45, 300),
    ]
    first_fallbacks = [model.fallbacks[0].known_as for model in (chat, claude, quick)]
    assert first_fallbacks == ["claude-opus-5", "gpt-5.6-terra", "gpt-5.6-terra"]
    assert (claude.settings.params, settings.models["vectors"].fallback) == ({"max_tokens": 2048}, ())
    assert settings.keys["master"].key_env == "LITELLM_MASTER_KEY"
    assert "router_settings.routing_strategy" in said


def test_what_is_left_out_is_listed():
    said, settings = convert(SAMPLES / "self_hosted.yaml")
    own, standby = model_reached_by("Team Llama", settings).endpoints
    assert (own.settings.price.input, own.settings.price.output, standby.weight) == (0.2, 0.6, 1e-6)
    for part in ("(openai/*)", "(pictures)", "extra_headers", "success_callback", "database", "GROQ_KEY_2"):
        assert part in said


def test_each_cloud_keeps_its_region_and_signs_in_by_itself():
    said, settings = convert(SAMPLES / "clouds.yaml")
    claude, gpt = settings.models["claude"], settings.models["gpt"]
    assert [(own.api, own.model, own.region, own.project, own.weight) for own in claude.endpoints] == [
        ("bedrock", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "us-east-1", None, 3),
        ("vertex", "claude-haiku-4-5@20251001", "europe-west1", "acme-prod", 1),
    ]
    assert (gpt.sign_in, gpt.base_url) == ("azure", "https://acme.openai.azure.com/openai/v1")
    assert [own.fallback for own in settings.models.values()] == [("gpt",), ("claude",), ()]
    assert "aws_secret_access_key" in said


def test_an_azure_deployment_loses_litellms_route():
    params = {"model": "azure/gpt5_series/mine", "api_base": "https://acme.openai.azure.com"}
    _, settings = convert({"model_list": [{"model_name": "gpt-5.6-terra", "litellm_params": params}]})
    assert settings.models["gpt-5.6-terra"].model == "mine"


def test_what_embeddings_cannot_keep_is_listed():
    vectors = [
        {"model_name": name, "litellm_params": {"model": "text-embedding-3-small"}} for name in ("a", "b c")
    ]
    said, settings = convert({"model_list": vectors, "router_settings": {"fallbacks": [{"a": ["b c"]}]}})
    assert (settings.models["a"].fallback, settings.aliases) == ((), {})
    assert ("the fallbacks of `a`" in said, "it is now `b-c`" in said) == (True, True)


def test_included_files_are_read_once():
    Path("more.yaml").write_text(yaml.safe_dump({"model_list": [CHAT], "include": ["litellm.yaml"]}))
    _, settings = convert({"include": ["more.yaml", "./more.yaml"], "model_list": [CHAT]})
    assert len(settings.models["chat"].endpoints) == 2


@pytest.mark.parametrize(
    ("params", "why"),
    [
        ({"api_base": "os.environ/UNSET_ADDRESS"}, "UNSET_ADDRESS, which is not set"),
        ({"api_base": f"https://x.test/{SECRET}/v1", "api_key": SECRET}, "holds its key"),
        ({"model": "sagemaker/x"}, "its provider"),
        ({"rpm": SECRET}, "`rpm` is not a number"),
        ({"model": "bedrock/amazon.titan-embed-text-v2:0"}, "embeddings are served only"),
        ({"timeout": -1}, "timeout_s"),
    ],
)
def test_a_deployment_that_cannot_be_served_costs_no_other(params, why):
    broken = {"model_name": "broken", "litellm_params": CHAT["litellm_params"] | params}
    said, settings = convert({"model_list": [broken, CHAT]})
    assert (list(settings.models), why in said, SECRET in said) == (["chat"], True, False)


def test_a_key_run_into_its_settings_name_is_not_shown():
    said, _ = convert(
        f"model_list: [{{model_name: a, litellm_params: {{model: gpt-5.6-luna, api_key:{SECRET}}}}}]"
    )
    assert ("odd name" in said, SECRET in said) == (True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"a: 1\nmaster_key: *{SECRET}", "line 2: is not valid YAML"),
        ("- a list", "is not a LiteLLM config"),
        ("model_list: {}", "model_list: must be a list"),
        ("model_list: [chat]", "model_list.0: must be a map"),
        ("general_settings: {}", "no model that can be converted"),
    ],
)
def test_a_file_that_cannot_be_converted_writes_nothing(text, message):
    with pytest.raises(UserError, match=message) as refusal:
        convert(text)
    assert (SECRET in str(refusal.value), WRITTEN.exists()) == (False, False)


def test_nothing_is_overwritten():
    Path("mine.yaml").write_text("mine")
    with pytest.raises(UserError, match="is kept"):
        say("init", "--from-litellm", SAMPLES / "groups.yaml", "--out", "mine.yaml")
    assert Path("mine.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("params", "setting", "value"),
    [
        (
            {"reasoning_effort": {"effort": "high", "summary": "detailed"}},
            "params",
            {"reasoning_effort": "high"},
        ),
        ({"input_cost_per_token": 1e-6}, "price", None),
        (
            {"model": "bedrock/converse/arn:aws:bedrock:eu-west-1:1:inference-profile/a"},
            "region",
            "eu-west-1",
        ),
        ({"model": "fireworks_ai/llama"}, "model", "accounts/fireworks/models/llama"),
    ],
)
def test_a_setting_means_what_it_meant_to_litellm(params, setting, value):
    _, settings = convert({"model_list": [CHAT | {"litellm_params": CHAT["litellm_params"] | params}]})
    assert getattr(settings.models["chat"], setting) == value
