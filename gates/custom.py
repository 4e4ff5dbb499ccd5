"""A user's own gate: a function, sync or async, named by import path.

It runs in helper processes, so it can crash, block or loop without stalling other requests.
"""

import asyncio
import inspect
import pkgutil
from functools import cache, cached_property
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from gates.base import Answer, Gate, Request, Verdict
from gates.running.workers import WorkerError, WorkerPool

_MAX_REASON_CHARS = 200
_QUEUE_S = 5


@cache
def _runner() -> asyncio.Runner:
    """One loop for a helper's lifetime, so that an async gate can keep its connections."""
    return asyncio.Runner()


def _find_problem(path: str) -> str | None:
    try:
        return None if callable(pkgutil.resolve_name(path)) else "it is not a function"
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _call(path: str, options: dict[str, Any], request: Request, answer: Answer) -> str | None:
    result = pkgutil.resolve_name(path)(request, answer, **options)
    if inspect.iscoroutine(result):
        result = _runner().run(result)
    if result is None or result is True:
        return None
    if result is False or isinstance(result, str):
        return (result or "refused")[:_MAX_REASON_CHARS]
    raise TypeError


class Custom(Gate):
    effort = 3
    reads_prompt = True
    checks_correctness = True

    path: str
    """`package.module:function`, called as `function(request, answer, **options)`."""
    options: dict[str, Any] = {}
    timeout_s: PositiveFloat = 5
    workers: PositiveInt = 4
    binding: bool = False

    @cached_property
    def _workers(self) -> WorkerPool:
        return WorkerPool(__name__, self.workers)

    def is_binding(self, request: Request) -> bool:
        return self.binding

    def is_quick(self, request: Request, answer: Answer) -> bool:
        return True  # It only waits for its own helpers.

    async def start(self) -> None:
        if problem := await self._workers.run(_find_problem, self.path, timeout_s=60):
            raise ValueError(f"cannot load it: {problem}")

    async def check(self, request: Request, answer: Answer) -> Verdict:
        try:
            async with asyncio.timeout(self.timeout_s + _QUEUE_S):
                job = (self.path, self.options, request, answer)
                return Verdict(await self._workers.run(_call, *job, timeout_s=self.timeout_s))
        except TimeoutError:
            return Verdict(f"the gate did not finish in {self.timeout_s:g} s")
        except WorkerError as error:
            return Verdict(f"the gate crashed: {error}")
