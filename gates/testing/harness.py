"""The program that runs in the sandbox, under the system's Python. It is sent as text, and never imported.

It prints a dot for each step that it gets through, and then a secret token if the tests pass.
An exit status would prove nothing, since the answer's code can exit with any that it likes.
"""

from __future__ import annotations

import json
import os
import sys
import types

TYPE_CHECKING = False  # Importing `typing` would slow every plain assert.
if TYPE_CHECKING:
    from typing import Any


class Outcomes:
    """A pytest plugin that runs the suite's own tests, not the answer's, and sees that each one passed."""

    def __init__(self, names: list[str], may_skip: bool) -> None:
        self._names = names
        self._may_skip = may_skip
        self._unfinished: set[str] = set()

    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> list[Any] | None:
        return [] if isinstance(collector.obj, types.ModuleType) and name not in self._names else None

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool:
        import inspect

        wanted = inspect.signature(pyfuncitem.obj).parameters
        result = pyfuncitem.obj(
            **{name: value for name, value in pyfuncitem.funcargs.items() if name in wanted}
        )
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
        assert result is not False, "a test returned its verdict"
        return True

    def pytest_itemcollected(self, item: Any) -> None:
        self._unfinished.add(item.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if (report.passed and report.when == "call") or (report.skipped and self._may_skip):
            self._unfinished.discard(report.nodeid)

    def run(self) -> bool:
        import pytest

        with open("test_answer.py", "w") as file:  # noqa: PTH123
            file.write("import answer\nglobals().update(i for i in vars(answer).items() if i[0][:2] != '__')")
        unused = (
            "cacheprovider",
            "faulthandler",
            "junitxml",
            "doctest",
            "pastebin",
            "stepwise",
            "legacypath",
        )
        options = [
            "-x",
            "--assert=plain",
            "--tb=no",
            "--capture=sys",
            "--disable-plugin-autoload",
            "--noconftest",
        ]
        options += ["-o", "python_classes=*", *(f"-pno:{name}" for name in unused)]
        return pytest.main([*options, "test_answer.py"], [self]) == 0 and not self._unfinished


def main() -> None:
    job = json.load(sys.stdin)
    report, quiet = os.dup(1), os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):  # The input holds the token, and could be read again.
        os.dup2(quiet, descriptor)
    sys.path += sys.argv[1:]
    del sys.argv[1:]

    assertions: set[None] = set()
    # A real module, because dataclasses, pickle and typing look theirs up by name.
    answer = sys.modules["answer"] = sys.modules["solution"] = types.ModuleType("answer")
    vars(answer)["__asserted__"] = lambda: assertions.add(None)
    for number, step in enumerate(job["steps"]):
        if number == len(job["steps"]) - 1:
            assertions.clear()
        for source in step:
            exec(compile(source, "<answer>", "exec", dont_inherit=True), vars(answer))
        os.write(report, b".")
    if not job["collected"] or Outcomes(job["collected"], job["may_skip"]).run():
        os.write(report, job["token"].encode() if assertions else b"?")
    os._exit(0)


if __name__ == "__main__":
    main()
