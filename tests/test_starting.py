"""Starting the gateway the ways that users do."""

import os
import signal
import subprocess
import sys

import httpx
import openai
import pytest
import yaml

from bench.gateway import (
    BIN,
    ROOT,
    eventually,
    free_port,
    ray_environment,
    running,
    serving,
    shipped_config,
    started,
)
from serve_app.cli.launch import is_listening, is_serving
from serve_app.providers.embedded import download
from tests.support import needs
from tests.support.client import Client, json_schema
from tests.support.provider import GOOD, Say

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


def test_a_wrong_config_is_named_in_the_terminal_and_nothing_is_served():
    with started(shipped_config(), {"OPENAI_API_KEY": ""}) as gateway:
        eventually(
            lambda: "models.luna.api_key_env: the variable OPENAI_API_KEY is not set" in gateway.terminal, 120
        )
        assert not is_serving(gateway.url)


@pytest.mark.models
def test_the_local_config_answers_with_real_models_and_stops_cleanly(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("r"), shipped_config("local")
    args = config["applications"][0]["args"]
    # No answer is this long, so the hint, the prefilled retry and the strong model all run.
    hint = {"rescue_prior": 1, "expected_output_tokens": 60, "share": 0.05, "min_answer_tokens": 0}
    args["kinds"]["picky"] = {"gates": [{"empty_or_hedged": {"min_chars": 9999}}], "hint": hint}
    (folder / "local.yaml").write_text(yaml.safe_dump(config))
    environment = ray_environment(folder, {"RAY_TMPDIR": "/tmp"})
    with running(
        [BIN / "hintgate", "run", "local.yaml"],
        folder / "log",
        cwd=folder,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),  # As after `&` in a script.
    ) as process:
        eventually(
            lambda: "hintgate is serving" in (folder / "log").read_text() or process.poll() is not None, 900
        )
        api = openai.OpenAI(
            base_url=f"http://127.0.0.1:{config['http_options']['port']}/v1", api_key="any"
        ).chat.completions
        request = {"messages": QUESTION, "temperature": 0, "max_tokens": 60}
        reply = api.create(model="auto", **request)
        assert ("Paris" in reply.choices[0].message.content, reply.hintgate["outcome"]) == (True, "small")
        assert "Paris" in "".join(
            chunk.choices[0].delta.content or "" for chunk in api.create(model="auto", stream=True, **request)
        )
        schema = {
            "type": "object",
            "properties": {"city": {"enum": ["Paris", "Rome"]}},
            "required": ["city"],
            "additionalProperties": False,
        }
        assert (
            "gate"
            not in api.create(model="auto", response_format=json_schema(schema), **request).hintgate[
                "attempts"
            ][-1]
        )
        attempts = api.create(model="auto/picky", **request).hintgate["attempts"]
        assert [(a["stage"], a.get("error")) for a in attempts] == [
            (stage, None) for stage in ("cheap", "hint", "retry", "strong")
        ]
        command = [BIN / "hintgate", "force-strong", "default"]
        assert subprocess.run(command, env=environment).returncode == 0
        eventually(lambda: api.create(model="auto", **request).model == "HuggingFaceTB/SmolLM2-1.7B-Instruct")
        process.send_signal(signal.SIGINT)
        assert process.wait(90) == 0


@pytest.mark.models
def test_a_real_ollama_works_behind_the_gateway(tmp_path, provider):
    ollama, port = needs.program("ollama"), free_port()
    weights = tmp_path / "weights"
    subprocess.run(["cp", "-rL", download("HuggingFaceTB/SmolLM2-135M-Instruct"), weights], check=True)
    (tmp_path / "Modelfile").write_text(
        (ROOT / "bench/Modelfile").read_text().replace("./smollm2.gguf", str(weights))
    )
    environment = os.environ | {
        "HOME": str(tmp_path),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
    }
    config, price = shipped_config(), {"input": 1, "output": 1}
    hint = {"rescue_prior": 1, "expected_output_tokens": 900, "when": "proactive"}
    config["applications"][0]["args"] |= {
        "models": {
            "smol": {
                "api": "openai",
                "model": "smol",
                "server": "ollama",
                "base_url": f"http://127.0.0.1:{port}/v1",
                "price": price,
            },
            "strong": {"api": "openai", "model": "strong", "base_url": provider.url, "price": price},
        },
        "kinds": {"default": {"cheap": "smol", "strong": "strong"}, "hinted": {"hint": hint, "gates": []}},
        "aliases": {},
    }
    with running([ollama, "serve"], tmp_path / "log", env=environment), serving(config, {}) as gateway:
        eventually(lambda: is_listening(port))
        subprocess.run(
            [ollama, "create", "smol"], cwd=tmp_path, env=environment, check=True, capture_output=True
        )
        ask, script = (Client(gateway.url), provider.script(strong=Say("The capital of", finish="length")))
        fields = {"messages": [{"role": "system", "content": script.marker}, *QUESTION], "temperature": 0}
        for stream in (False, True):
            reply = ask(script, model="smol", stream=stream, max_completion_tokens=7, **fields)
            assert (reply.attempts[0]["usage"]["output_tokens"], reply.receipt["estimated"]) == (7, False)
        hinted = ask(script, "hinted", **fields)
        assert (hinted.outcome, hinted.text.startswith("The capital of France")) == ("shepherded", True)


@pytest.mark.models
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_serves(tmp_path, provider, source):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(BIN / "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    run(BIN / "uv", "venv", "--quiet", "--python", sys.executable, "env")
    run(
        BIN / "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        "env",
        "--constraint",
        ROOT / "constraints.txt",
        package,
    )
    run(tmp_path / "env/bin/hintgate", "init")
    config = yaml.safe_load((tmp_path / "configs/prod.yaml").read_text()) | {
        "http_options": shipped_config()["http_options"]
    }
    for model in config["applications"][0]["args"]["models"].values():
        model["base_url"] = provider.url
    variables = {"OPENAI_API_KEY": "sk-unused", "HINTGATE_ADMIN_KEY": "admin"}
    with serving(config, variables, programs=tmp_path / "env/bin") as gateway:
        assert Client(gateway.url)(provider.script()).text == GOOD
        assert httpx.get(f"{gateway.url}/dashboard", auth=("", "admin"), timeout=60).status_code == 200
