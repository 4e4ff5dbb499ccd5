"""Starting and stopping the gateway the ways that users do."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import openai
import psutil
import pytest
import yaml

from bench.gateway import (
    BIN,
    ROOT,
    Gateway,
    eventually,
    family,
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
from tests.support.provider import GOOD, HANG, HEDGE, Say

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.mark.long
def test_a_wrong_config_is_named_in_the_terminal_and_nothing_is_served():
    with started(shipped_config(), {"OPENAI_API_KEY": ""}) as gateway:
        eventually(
            lambda: "models.luna.api_key_env: the variable OPENAI_API_KEY is not set" in gateway.terminal, 120
        )
        assert not is_serving(gateway.url)


def config_for(provider):
    config = shipped_config()
    model = {"api": "openai", "base_url": provider.url, "price": {"input": 1, "output": 1}}
    config["applications"][0]["args"] = {
        "models": {name: model | {"model": name} for name in ("cheap", "strong")},
        "kinds": {
            "default": {"cheap": "cheap", "strong": "strong", "mode": "cascade", "hint": {"enabled": False}},
            "shadowed": {"mode": "shadow"},
        },
        "keys": {"backend": {"key_env": "HINTGATE_KEY"}},
    }
    return config


@contextmanager
def hintgate_run(config, **variables):
    with tempfile.TemporaryDirectory(prefix="hg", dir="/tmp", ignore_cleanup_errors=True) as name:
        (folder := Path(name)).joinpath("config.yaml").write_text(yaml.safe_dump(config))
        environment, command = ray_environment(folder, variables), [BIN / "hintgate", "run", "config.yaml"]
        with running(command, folder / "terminal.log", cwd=folder, env=environment) as process:
            gateway = Gateway(config, folder, environment, process)
            eventually(lambda: "Ctrl-C" in gateway.terminal or process.poll() is not None, 180)
            yield gateway


def recorded(gateway, query):
    with closing(sqlite3.connect(gateway.folder / "hintgate.db")) as ledger:
        return ledger.execute(query).fetchall()


def assert_one_call_is_on_record_as_estimated(gateway):
    [(row,)] = recorded(gateway, "select receipt from requests")
    assert (json.loads(row)["estimated"], json.loads(row)["cost_usd"] > 0) == (True, True)


def test_a_signal_lets_requests_streams_and_shadows_finish_and_records_them(provider):
    with hintgate_run(config_for(provider)) as gateway, ThreadPoolExecutor() as pool:
        assert f"curl {gateway.url}/v1/chat/completions" in gateway.terminal
        ask, processes = Client(gateway.url), family(gateway.process)
        escalated = provider.script(Say(HEDGE, delay_s=4))
        streamed = provider.script(Say(pause_s=0.5))
        shadowed = provider.script(Say(delay_s=8))
        assert ask(shadowed, "shadowed").outcome == "large"
        replies = [pool.submit(ask, escalated), pool.submit(ask, streamed, stream=True)]
        eventually(lambda: escalated.cheap and streamed.cheap and shadowed.cheap)
        gateway.process.terminate()
        eventually(lambda: ask.post("/v1/chat/completions", json={}).status == 503)
        assert [reply.result().text for reply in replies] == [f"Strong: {GOOD}", GOOD]
        assert (gateway.process.wait(120), shadowed.cheap[0].finished) == (0, True)
        assert recorded(gateway, "select count(*) from requests") == [(3,)]
        assert recorded(gateway, "select purpose from side_runs") == [("shadow",)]
        assert len(gateway.terminal.splitlines()) < 15, gateway.terminal
        assert psutil.wait_procs(processes, 30)[1] == []


@contextmanager
def serving_cluster(**replicas):
    """The address of a stand-in for another cluster's dashboard."""
    deployments = {name: {"target_num_replicas": count} for name, count in replicas.items()}

    class Dashboard(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/api/serve/applications/" else 404)
            self.end_headers()
            self.wfile.write(
                json.dumps({"applications": {"hintgate": {"deployments": deployments}}}).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Dashboard) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.long
def test_it_is_ready_only_at_the_serving_clusters_size_and_a_second_signal_cuts_on_record(provider):
    config = config_for(provider)
    del config["controller_options"], config["applications"][0]["runtime_env"]  # Serve's other proxy.
    with (
        serving_cluster(Router=1, Bucketer=40) as address,
        hintgate_run(config, HINTGATE_SERVING_CLUSTER=address) as gateway,
        ThreadPoolExecutor() as pool,
    ):
        processes = family(gateway.process)
        titles = [
            process.info["cmdline"] for process in psutil.process_iter(["cmdline"]) if process in processes
        ]
        assert sum(":Bucketer" in str(title) for title in titles) == 2  # Its `max_replicas`.
        stuck = provider.script(HANG)
        reply = pool.submit(Client(gateway.url), stuck)
        eventually(lambda: stuck.cheap)
        gateway.process.send_signal(signal.SIGINT)
        eventually(lambda: Client(gateway.url).post("/v1/chat/completions", json={}).status == 503)
        time.sleep(0.3)  # Any sooner, it is taken for an echo of the first.
        gateway.process.send_signal(signal.SIGINT)
        assert gateway.process.wait(120) == 0
        assert reply.exception() or reply.result().status >= 500
        assert_one_call_is_on_record_as_estimated(gateway)
        assert psutil.wait_procs(processes, 30)[1] == []


@pytest.mark.long
def test_what_a_plain_serve_run_cuts_is_on_record(provider):
    with serving(config_for(provider), {}) as gateway, ThreadPoolExecutor() as pool:
        stuck, processes = provider.script(HANG), family(gateway.process)
        pool.submit(Client(gateway.url), stuck)
        eventually(lambda: stuck.cheap)
        gateway.process.terminate()
        assert psutil.wait_procs(processes, 120)[1] == []
        gateway.hintgate("flush", "--config", "config.yaml")
        assert_one_call_is_on_record_as_estimated(gateway)
        report = json.loads(gateway.hintgate("report", "--config", "config.yaml", "--json"))
        assert (report["requests"], report["estimated_usd"]) == (1, report["cost_usd"])


@pytest.mark.long
def test_a_start_that_fails_inside_ray_ends_with_its_cause(provider):
    config = config_for(provider)
    config["applications"][0]["runtime_env"]["env_vars"]["HINTGATE_KEY"] = ""
    with hintgate_run(config) as gateway:
        assert gateway.process.wait(60) == 1
        assert "the variable HINTGATE_KEY is not set" in gateway.terminal
        assert len(gateway.terminal.splitlines()) < 8, gateway.terminal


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
        "kinds": {
            "default": {"cheap": "smol", "strong": "strong", "mode": "cascade"},
            "hinted": {"hint": hint, "gates": []},
        },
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
        "--compile-bytecode",  # As pip would. Ray gives up on a start that must compile it.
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
        assert Client(gateway.url)(provider.script()).text == f"Strong: {GOOD}"  # Nothing is proven yet.
        assert httpx.get(f"{gateway.url}/dashboard", auth=("", "admin"), timeout=60).status_code == 200
