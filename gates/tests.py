"""Refuses Python code that fails the request's or the kind's tests, run in a sandbox."""

import asyncio
import json
import os
import re
import secrets
from functools import cache, cached_property
from importlib.resources import files
from typing import IO, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from gates.base import NOT_CHECKED, PASS, QUICK_CHARS, Answer, CodeTests, Gate, Request, Verdict
from gates.reading.code import python_blocks
from gates.running.offloading import offload
from gates.running.sandbox import Sandbox
from gates.testing import library, suite

_IMPORTS_PYTEST = re.compile(r"\b(?:import|from) +pytest\b")
_SKIPS = re.compile(
    r"(?:pytest|mark|unittest|self)\.(?:skip|xfail|importorskip|expectedFailure)|@skip|SkipTest"
)
_STOPPED_AT = {b"": "the setup failed", b".": "the code does not run", b"...?": suite.ASSERT_NOTHING}


@cache
def _harness() -> str:
    return files("gates.testing").joinpath("harness.py").read_text()


def _job(setup: tuple[str, ...], tests: tuple[str, ...], text: str, token: str) -> tuple[bytes, bool] | str:
    """The harness's input and whether it needs pytest; or else what is wrong with the tests."""
    try:
        read = suite.read(setup, tests)
    except ValueError as error:
        return str(error)
    steps = [[read.setup], python_blocks(text, read.names), [read.tests]]
    job = {
        "token": token,
        "steps": steps,
        "collected": read.collected,
        "may_skip": bool(_SKIPS.search(read.tests)),
    }
    uses_pytest = any(_IMPORTS_PYTEST.search(source) for step in steps for source in step)
    return json.dumps(job).encode(), uses_pytest or bool(read.collected)


class Tests(Gate):
    effort = 4
    checks_correctness = True

    setup: str = ""
    tests: tuple[str, ...] = ()
    """Statements, pytest functions or test classes, run after the answer's code beside the request's."""
    timeout_s: PositiveFloat = 5
    memory_mb: PositiveInt = 256
    processes: PositiveInt = 8
    concurrency: PositiveInt = min(os.cpu_count() or 1, 4)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        suite.read((self.setup,), self.tests or ("assert answer",))
        return self

    @cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox(timeout_s=self.timeout_s, memory_mb=self.memory_mb, processes=self.processes)

    @cached_property
    def _slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self.concurrency)

    @cached_property
    def _pytest(self) -> IO[bytes]:
        """A file in memory, empty until a test first needs pytest."""
        return os.fdopen(os.memfd_create("pytest.zip"), "wb", buffering=0)

    def is_binding(self, request: Request) -> bool:
        return True

    def is_quick(self, request: Request, answer: Answer) -> bool:
        return True  # It waits for the sandbox, and has a helper read what is long.

    async def start(self) -> None:
        printed = await self._sandbox.run("print('ready')", b"")
        if printed.strip() != b"ready":
            raise ValueError(f"the sandbox does not work here: {printed.decode(errors='replace')}")

    async def _library(self) -> int:
        if not self._pytest.tell():
            archive = await offload(self, 0, library.archive)
            if not self._pytest.tell():
                self._pytest.write(archive)
        return self._pytest.fileno()

    async def check(self, request: Request, answer: Answer) -> Verdict:
        brought = request.tests or CodeTests()
        setup, tests = (self.setup, brought.setup), (*self.tests, *brought.visible)
        if not tests or answer.tool_calls:
            return NOT_CHECKED
        token = secrets.token_hex(8)
        parts, chars = (setup, tests, answer.text, token), sum(map(len, (*setup, *tests, answer.text)))
        # Parsing Python takes several times as long as what other gates do with a text.
        job = _job(*parts) if 4 * chars <= QUICK_CHARS else await offload(self, 4 * chars, _job, *parts)
        if isinstance(job, str):
            return Verdict(job)
        stdin, needs_pytest = job
        try:
            async with self._slots:
                printed = await self._sandbox.run(
                    _harness(), stdin, await self._library() if needs_pytest else None
                )
        except TimeoutError:
            return Verdict(f"the tests ran past {self.timeout_s:g} s")
        return (
            PASS if printed.endswith(token.encode()) else Verdict(_STOPPED_AT.get(printed, "a test failed"))
        )
