import pytest
import yaml
from ray.serve import config as serve_config
from ray.serve import schema

from bench.gateway import ROOT, shipped_config
from serve_app.config import serve_file as config_file
from serve_app.config.fields import merged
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


@pytest.mark.parametrize("name", ["prod", "anthropic", "local", "claude-code", "codex"])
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


def load_with(tmp_path, args):
    """A config as it was typed, with these lines of `args` merged in."""
    models = "{cheap: &m {api: openai, model: gpt-5.6-luna}, strong: *m}"
    usual = {"models": models, "kinds": "{default: {cheap: cheap, strong: strong}}", "allow_anonymous": "yes"}
    name, _, value = args.partition(": ")
    lines = "".join(f"      {name}: {value}\n" for name, value in (usual | {name: value}).items())
    (path := tmp_path / "typed.yaml").write_text(
        f"applications:\n  - import_path: serve_app:build\n    args:\n{lines}", encoding="utf-8"
    )
    return config_file.load(path)


def typed_kind(text):
    return f"kinds: {{default: {{cheap: cheap, strong: strong, {text}}}}}"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (
            "keys: {a: {key_env: K, requests_per_minute: 0100}}",
            "line 7: requests_per_minute: .*`0100` as octal",
        ),
        ("limits: {side_runs: 1:30}", "`1:30` in base 60"),
        (typed_kind("escalate_budget_s: 1:30.5"), "in base 60"),
        (typed_kind("schema: {enum: [yes, no]}"), "`no` as a boolean"),
        (typed_kind("schema: {const: 2024-01-01}"), "as a date"),
        (typed_kind("schema: {const: 1e3}"), "`1e3` as text"),
        ("aliases: {off: default}", "`off` as a boolean"),
    ],
)
def test_what_yaml_would_misread_is_named(tmp_path, args, message):
    with pytest.raises(UserError, match=message):
        load_with(tmp_path, args)


def test_what_yaml_reads_as_it_seems_is_accepted(tmp_path):
    schema = "{enum: ['yes', '0100', '1:30', 0, 0.5, 07, true, 1_000, l\u2019\u00e9t\u00e9 \u2013 2]}"
    found = load_with(tmp_path, typed_kind(f"learn: off, escalate_budget_s: 1e3, schema: {schema}")).kinds[
        "default"
    ]
    assert (found.learn, found.escalate_budget_s, found.answer_schema["enum"][:4]) == (
        False,
        1000,
        ["yes", "0100", "1:30", 0],
    )


def luna(**settings):
    return {"models": {"luna": {"price": {"input": 1, "output": 1}, **settings}}}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"keys": {"backend": {"budget": {"usd": True, "per": "day"}}}}, "budget.usd: must be a number"),
        (luna(retries=False), "luna.retries: must be a number"),
        (luna(quirks={"context_tokens": True}), "context_tokens: must be a number"),
        (kind(gates=[{"empty_or_hedged": {"min_chars": True}}]), "min_chars: must be a number"),
        (luna(model="\u201cgpt-5.6-luna\u201d"), "luna.model: .*left double quotation mark"),
        (luna(model="gpt\u20135.6"), "luna.model: .*en dash"),
        (luna(model="gpt-5.6\u200b-luna"), "zero width space"),
        (luna(model="gpt-5.6-luna\u00a0"), "no-break space"),
        (luna(model="gpt-5.6-luna "), r"U\+0020"),
        (luna(base_url="http://my\u2011host/v1"), "base_url: .*non-breaking hyphen"),
        (luna(params={"reasoning_effort": "\u2018low\u2019"}), "reasoning_effort: .*quotation mark"),
        ({"aliases": {"gpt\u20104o": "default"}}, r"aliases.* U\+2010"),
        (kind(schema={"required": ["\u201ctotal\u201d"]}), "schema.required: .*quotation mark"),
        (luna(base_url="http://host/v1/chat/completions"), "must end before `/chat/completions`"),
        (luna(base_url="http://host/d/Chat/Completions/?api-version=1"), "must end before"),
        (luna(base_url="http://host/v1/messages"), "must end before `/messages`"),
        (luna(base_url="http://host/v1/responses"), "must end before `/responses`"),
        (luna(base_url="http://host:80a/v1"), "base_url: Port"),
    ],
)
def test_a_slip_is_named_even_when_serve_parsed_the_file(args, message):
    with pytest.raises(UserError, match=message):
        config_file.parse_settings(merged(shipped_config()["applications"][0]["args"], args))


def test_slips_in_serves_own_settings_are_named():
    with pytest.raises(UserError, match="num_replicas: cannot be a boolean"):
        check(deployments=[{"name": "Router", "num_replicas": True}])
    with pytest.raises(UserError, match=r"route_prefix: .*zero width"):
        check(route_prefix="/llm\u200b")
    assert check({"aliases": {"Zu\u0308rich": "default"}}).aliases["Zu\u0308rich"] == "default"
    assert check(luna(base_url="https://name.example/models")).models["luna"].base_url.endswith("/models")
