"""The real Claude Code and Codex, each run with an empty home, a made-up key and its outside calls off."""

import json
import os
import subprocess

from bench.gateway import KEY, ROOT, free_port
from tests.support.vendors import Anthropic, OpenAI

PROGRAMS = ROOT / ".clients" / "node_modules" / ".bin"


def _run(program, arguments, workspace, variables):
    home = workspace.with_name("home")
    home.mkdir(exist_ok=True)
    # Whatever still tries to leave the machine is sent to a closed port.
    closed = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{free_port()}")
    environment = (
        {"PATH": os.environ["PATH"], "HOME": str(home), "NO_PROXY": "127.0.0.1"} | closed | variables
    )
    finished = subprocess.run(
        [PROGRAMS / program, *arguments],
        cwd=workspace,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    return finished.stdout.strip() or finished.stderr[-1000:]


class ClaudeCode:
    name, vendor = "claude", Anthropic
    strong, cheap = "claude-opus-5", "claude-haiku-4-5"

    def run(self, url, model, request, workspace):
        """Returns the client's last words. It shapes its requests for `strong`, and sends the name `model`."""
        settings = json.dumps({"modelOverrides": {self.strong: model}})
        arguments = [
            "-p",
            request,
            "--model",
            self.strong,
            "--permission-mode",
            "acceptEdits",
            "--settings",
            settings,
        ]
        off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY} | dict.fromkeys(off, "1")
        return _run("claude", arguments, workspace, variables)


class Codex:
    name, vendor = "codex", OpenAI
    strong, cheap = "gpt-5.6-terra", "gpt-5.6-luna"

    def run(self, url, model, request, workspace):
        """Returns the client's last words. It shapes its requests for the known name that `model` begins with."""
        settings = [
            "model_provider=g",
            f'model_providers.g={{name="g",base_url="{url}/v1",env_key="KEY",wire_api="responses"}}',
            "web_search=disabled",
            "analytics.enabled=false",
            "features.plugins=false",  # Or it asks GitHub and ChatGPT for plugins as it starts.
            "check_for_update_on_startup=false",
        ]
        arguments = ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write", "--model", model]
        arguments += [word for setting in settings for word in ("-c", setting)]
        return _run("codex", [*arguments, request], workspace, {"KEY": KEY})
