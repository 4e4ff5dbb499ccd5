"""Imitations of the two clients, which send requests of the same shapes and sizes and need no install.

Their words are filler. `test_direct.py` holds their shapes to those of the real clients. For a conversation's
bodies, run one against a vendor and read `vendor.requests`.
"""

import json
import re
import uuid
from pathlib import Path

import httpx

from bench.gateway import KEY
from tests.agents import task
from tests.agents.clients import ClaudeCode, Codex
from tests.support.client import Reply

MARK = {"cache_control": {"type": "ephemeral"}}
BETAS = """claude-code-20250219 interleaved-thinking-2025-05-14 context-management-2025-06-27
    mid-conversation-tool-changes-2026-07-01 thinking-token-count-2026-05-13 advanced-tool-use-2025-11-20
    effort-2025-11-24"""


def _filler(subject, characters):
    sentence = f"This sentence stands in for {subject}. "
    return sentence * (characters // len(sentence))


def _schema(required, optional=""):
    properties = {name: {"type": "string"} for name in f"{required} {optional}".split()}
    return {
        "type": "object",
        "properties": properties,
        "required": required.split(),
        "additionalProperties": False,
    }


def _replace(path, old, new):
    path = Path(path)
    path.write_text(path.read_text().replace(old, new, 1))
    return f"Changed {path}."


class _StandIn:
    def run(self, url, model, request, workspace):
        session, history = str(uuid.uuid4()), self.opening(request, workspace)
        with httpx.Client(base_url=url, headers=self.headers(session), timeout=90) as http:
            for _ in range(2 * task.TURNS):
                reply = Reply(http.post(self.path, json=self.body(model, session, history)))
                if reply.status != 200 or reply.error:
                    return reply.raw.decode()[-1000:]
                if (last_words := self.take(reply.events, history)) is not None:
                    return last_words
        return "The model never finished."


class ClaudeCodeStandIn(_StandIn, ClaudeCode):
    name, path = "claude-stand-in", "/v1/messages?beta=true"

    def headers(self, session):
        api = {"anthropic-version": "2023-06-01", "anthropic-beta": ",".join(BETAS.split())}
        return api | {"x-api-key": KEY, "x-claude-code-session-id": session}

    def opening(self, request, workspace):
        content = [{"type": "text", "text": text} for text in (_filler("a reminder", 600), request)]
        return [{"role": "user", "content": content}, {"role": "system", "content": _filler(workspace, 9000)}]

    def body(self, model, session, history):
        schemas = {
            "Edit": _schema("file_path old_string new_string"),
            "Read": _schema("file_path", "offset limit"),
            **{f"Other{number}": _schema("first", "second third") for number in range(9)},
        }
        tools = [
            {"name": name, "description": _filler(name, 2600), "input_schema": schema}
            for name, schema in schemas.items()
        ]
        # Only the newest system turn is a list, since only it has a breakpoint.
        newest = {"role": "system", "content": [{"type": "text", "text": history[-1]["content"], **MARK}]}
        return {
            "model": model,
            "messages": [*history[:-1], newest],
            "system": [
                {"type": "text", "text": _filler("a version", 80)},
                {"type": "text", "text": _filler("a name", 80), **MARK},
                {"type": "text", "text": _filler(f"the instructions of {session}", 10_000), **MARK},
            ],
            "tools": [*tools[:-1], tools[-1] | {"defer_loading": True}],
            "metadata": {
                "user_id": json.dumps({"device_id": "d" * 64, "account_uuid": "", "session_id": session})
            },
            "max_tokens": 64000,
            "thinking": {"type": "adaptive", "display": "omitted"},
            "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
            "output_config": {"effort": "high"},
            "stream": True,
        }

    def take(self, events, history):
        """Runs a reply's calls. Returns its text if it has none."""
        blocks = [event["content_block"] for event in events if event["type"] == "content_block_start"]
        for event in events:
            if event["type"] == "content_block_delta":
                [(field, piece)] = [pair for pair in event["delta"].items() if pair[0] != "type"]
                blocks[event["index"]][field] = blocks[event["index"]].get(field, "") + piece
        calls = [block for block in blocks if block["type"] == "tool_use"]
        if not calls:
            return "".join(block.get("text", "") for block in blocks)
        for call in calls:
            call["input"] = json.loads(call.pop("partial_json", "") or "{}")
        results = [
            {"tool_use_id": call["id"], "type": "tool_result", "content": self._use(call)} for call in calls
        ]
        history += [
            {"role": "assistant", "content": blocks},
            {"role": "user", "content": results},
            {"role": "system", "content": f"{len(history)} messages so far."},
        ]
        return None

    def _use(self, call):
        match call:
            case {"name": "Edit", "input": {"file_path": path, "old_string": old, "new_string": new}}:
                return _replace(path, old, new)
            case {"name": "Read", "input": {"file_path": path}}:
                lines = Path(path).read_text().splitlines()
                return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
        return "This call cannot be run."


def _message(role, *texts):
    content = [{"type": "input_text", "text": text} for text in texts]
    return {"type": "message", "id": f"msg_{uuid.uuid4()}", "role": role, "content": content}


def _function(name, schema):
    return {
        "type": "function",
        "name": name,
        "description": _filler(name, 700),
        "strict": False,
        "parameters": schema,
    }


class CodexStandIn(_StandIn, Codex):
    name, path = "codex-stand-in", "/v1/responses"

    def headers(self, session):
        return dict.fromkeys(("session-id", "thread-id"), session) | {
            "authorization": f"Bearer {KEY}",
            "x-openai-internal-codex-responses-lite": "true",
            "x-codex-turn-metadata": json.dumps({"session_id": session, "request_kind": "turn"}),
        }

    def opening(self, request, workspace):
        grammar = {"type": "grammar", "syntax": "lark", "definition": r"start: /[\s\S]+/"}
        script = {"type": "custom", "name": "exec", "description": _filler("exec", 10_000), "format": grammar}
        secret = _schema("message") | {"properties": {"message": {"type": "string", "encrypted": True}}}
        groups = {
            "functions": [script, _function("wait", _schema("cell_id"))],
            "collaboration": [_function(f"other_{number}", secret) for number in range(6)],
        }
        tools = [
            {"type": "namespace", "name": name, "description": _filler(name, 60), "tools": members}
            for name, members in groups.items()
        ]
        return [
            {"type": "additional_tools", "id": f"at_{uuid.uuid4()}", "role": "developer", "tools": tools},
            _message("developer", _filler("the instructions", 18_000)),
            _message("developer", _filler("the skills", 3000), _filler(workspace, 4000)),
            _message("user", _filler("the environment", 900)),
            _message("user", request),
        ]

    def body(self, model, session, history):
        return {
            "model": model,
            "stream": True,
            "input": history,
            "tool_choice": "auto",
            "parallel_tool_calls": False,
            "reasoning": {"effort": "medium", "context": "all_turns"},
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": session,
            "text": {"verbosity": "low"},
            "client_metadata": {"session_id": session, "thread_id": session},
        }

    def take(self, events, history):
        """Runs a reply's calls. Returns its text if it has none."""
        items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        calls = [item for item in items if "call_id" in item]
        if not calls:
            return "".join(
                part["text"] for item in items if item["type"] == "message" for part in item["content"]
            )
        history += [{"content": None} | item if item["type"] == "reasoning" else item for item in items]
        for call in calls:
            output = [{"type": "input_text", "text": text} for text in ("Done.\n", self._use(call))]
            kind = f"{call['type']}_output"
            history.append(
                {"type": kind, "id": f"ctco_{uuid.uuid4()}", "call_id": call["call_id"], "output": output}
            )
        return None

    def _use(self, call):
        if (call["type"], call.get("namespace"), call["name"]) != ("custom_tool_call", "functions", "exec"):
            return "This call cannot be run."
        if read := re.search(r'"cat (\S+)"', call["input"]):
            return Path(read[1]).read_text()
        return _replace(*re.search(r"Update File: (.+?)\\n@@\\n-(.+?)\\n\+(.+?)\\n", call["input"]).groups())
