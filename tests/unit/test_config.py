import pytest
import yaml
from ray.serve import config as serve_config
from ray.serve import schema

from bench.gateway import ROOT, shipped_config
from serve_app.config import serve_file as config_file
from serve_app.config.settings import merged
from serve_app.core.errors import UserError
from serve_app.deployments.preflight import preflight


@pytest.fixture(autouse=True)
def _secrets(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "HINTGATE_KEY"):
        monkeypatch.setenv(name, "secret")


def check(args=None, **application):
    config = shipped_config()
    config["applications"][0] = merged(config["applications"][0], {"args": args or {}, **application})
    preflight(settings := config_file.settings_in(config))
    return settings


def kind(**settings):
    return {"kinds": {"job": settings}}


@pytest.mark.parametrize("name", ["prod", "anthropic", "local"])
def test_the_starter_configs_are_valid_for_us_and_for_serve(name):
    preflight(config_file.load(ROOT / "configs" / f"{name}.yaml"))
    assert schema.ServeDeploySchema.model_validate(shipped_config(name)).applications[0].name == "hintgate"


def test_our_list_of_serves_keys_is_serves_own():
    theirs = {
        "": schema.ServeDeploySchema,
        "http_options": schema.HTTPOptionsSchema,
        "applications": schema.ServeApplicationSchema,
        "deployments": schema.DeploymentSchema,
        "autoscaling_config": serve_config.AutoscalingConfig,
        "ray_actor_options": schema.RayActorOptionsSchema,
    }
    assert {n: set(keys.split()) for n, keys in config_file.SERVE_KEYS.items()} == {
        n: set(m.model_fields) for n, m in theirs.items()
    }


def test_maps_merge_lists_replace_and_two_gates_are_implied():
    default = {"hint": {"share": 0.3}, "gates": ["arithmetic"]}
    job = check(
        {"kinds": {"default": default, "job": {"hint": {"enabled": False}, "gates": ["truncated"]}}}
    ).kinds["job"]
    assert (job.cheap, job.hint.share, job.hint.enabled) == ("luna", 0.3, False)
    assert list(job.gates) == ["schema", "tool_args", "truncated"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"modles": {}}, "modles: no such setting"),
        (kind(mode="fast"), "kinds.job.mode"),
        (kind(cheap="lunar"), "kinds.job.cheap: `lunar` is not under `models`"),
        (kind(hint={"share": 2}), "kinds.job.hint.share"),
        (kind(gates=["trunkated"]), "kinds.job.gates: trunkated: no such gate"),
        (kind(gates=[{"empty_or_hedged": {"min_char": 2}}]), "empty_or_hedged.min_char: no such setting"),
        (kind(gates=[{"rules": {"require": ["a =="]}}]), "does not parse"),
        (kind(gates=[{"agreement": {"model": "nobody"}}]), "kinds.job.gates.agreement.model"),
        (kind(gates=["no_such_module:gate"]), "kinds.job.gates.no_such_module:gate: cannot load it"),
        (kind(gates=[{"risk": {"weights": "gone.json", "threshold": 0.5}}]), "kinds.job.risk.weights"),
        (kind(schema={"type": "dict"}), "kinds.job.gates: schema.document"),
        ({"aliases": {"gpt": "nothing"}}, "aliases.gpt"),
        ({"aliases": {"luna": "default"}}, "a model has the same name"),
        ({"models": {"luna": {"model": "my-model"}}}, "models.luna.price: no price is known for `my-model`"),
        (
            {"models": {"luna": {"api_key_env": "UNSET"}}},
            "models.luna.api_key_env: the variable UNSET is not set",
        ),
        ({"models": {"luna": {"quirks": {"visoin": False}}}}, "models.luna.quirks.visoin"),
        ({"ledger": {"url": "postgresql://me:hunter2@db/x"}}, "ledger.url: Ray logs this"),
        ({"ledger": {"url": "sqlite:////no/such/folder/x.db"}}, "ledger.url"),
        ({"keys": None}, "keys"),
    ],
)
def test_a_mistake_names_its_setting(args, message):
    with pytest.raises(UserError) as raised:
        check(args)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("deployment", "message"),
    [
        ({"name": "Ruter"}, "deployments.Ruter"),
        (
            {"name": "Router", "autoscaling_config": {"max_replica": 2}},
            "Router.autoscaling_config.max_replica",
        ),
        ({"name": "Router", "autoscaling_config": {"min_replicas": 3, "max_replicas": 2}}, "min_replicas"),
        ({"name": "Router", "user_config": {"force_strong": ["nothing"]}}, "`nothing` is not a kind"),
    ],
)
def test_a_mistake_that_serve_would_ignore_is_named(deployment, message):
    with pytest.raises(UserError, match=message):
        check(deployments=[deployment])


def test_a_zero_price_is_a_price_and_no_keys_is_a_choice():
    assert (
        check({"models": {"luna": {"model": "mine", "price": {"input": 0, "output": 0}}}})
        .models["luna"]
        .price.input
        == 0
    )
    args = shipped_config()["applications"][0]["args"] | {"keys": {}}
    with pytest.raises(UserError, match="allow_anonymous"):
        config_file.parse_settings(args)


@pytest.mark.parametrize("pasted", ["sk-proj-abc123", "gsk_abc123"])
def test_a_key_pasted_in_place_of_its_variable_is_not_repeated(pasted):
    with pytest.raises(UserError, match="api_key_env") as raised:
        check({"models": {"luna": {"api_key_env": pasted}}})
    assert pasted not in str(raised.value)


def test_the_tests_gate_refuses_to_start_without_a_sandbox(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match=r"kinds\.job\.gates\.tests: the sandbox needs `bwrap`"):
        check(kind(gates=["tests"]))


def test_a_file_as_windows_saves_it_reads_the_same_and_a_repeated_key_is_named(tmp_path):
    text, path = (ROOT / "configs/prod.yaml").read_text(), tmp_path / "config.yaml"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert config_file.read_yaml(path) == yaml.safe_load(text)
    path.write_text(text + "http_options: {}\n")
    with pytest.raises(UserError, match="`http_options` is set twice"):
        config_file.load(path)
