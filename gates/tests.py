"""Refuses Python code that fails the request's or the kind's tests, run in a sandbox."""

import asyncio
import json
import os
import re
import secrets
from functools import cached_property

from pydantic import PositiveFloat, PositiveInt

from gates.base import PASS, Answer, CodeTests, Gate, Request, Verdict
from gates.running.sandbox import Sandbox

_FENCED = re.compile(r"^```(\w*+)[^\n]*+\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)

# Success is a token printed at the end, since the answer's code can exit with any status it likes.
_HARNESS = """
import json, os, sys
def main():
    token, steps = json.load(sys.stdin)
    report, quiet = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(quiet, 1), os.dup2(quiet, 2)
    scope = {"__name__": "answer"}
    for step in steps:
        exec(step, scope)
        os.write(report, b".")
    os.write(report, token.encode())
    os._exit(0)
main()
"""


def code_in(text: str) -> str:
    """The Python blocks of an answer, or all of it if it has no blocks."""
    blocks = _FENCED.findall(text)
    python = [code for language, code in blocks if language.lower().startswith("py")]
    return "\n".join(python or [code for _, code in blocks] or [text])


class Tests(Gate):
    effort = 4
    checks_correctness = True

    setup: str = ""
    tests: tuple[str, ...] = ()
    """Statements run after the answer's code, beside those the request brings."""
    timeout_s: PositiveFloat = 5
    memory_mb: PositiveInt = 256
    processes: PositiveInt = 8
    concurrency: PositiveInt = min(os.cpu_count() or 1, 4)

    @cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox(timeout_s=self.timeout_s, memory_mb=self.memory_mb, processes=self.processes)

    @cached_property
    def _slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self.concurrency)

    def is_binding(self, request: Request) -> bool:
        return True

    async def start(self) -> None:
        printed = await self._sandbox.run("print('ready')", b"")
        if printed.strip() != b"ready":
            raise ValueError(f"the sandbox does not work here: {printed.decode(errors='replace')}")

    async def check(self, request: Request, answer: Answer) -> Verdict:
        brought = request.tests or CodeTests()
        tests = (*self.tests, *brought.visible)
        if not tests or answer.tool_calls:
            return PASS
        token = secrets.token_hex(8)
        steps = [f"{self.setup}\n{brought.setup}", code_in(answer.text), "\n".join(tests)]
        try:
            async with self._slots:
                printed = await self._sandbox.run(_HARNESS, json.dumps([token, steps]).encode())
        except TimeoutError:
            return Verdict(f"the tests ran past {self.timeout_s:g} s")
        if printed.endswith(token.encode()):
            return PASS
        stopped_at = {b"": "the setup failed", b".": "the code does not run"}
        return Verdict(stopped_at.get(printed, "a test failed"))
