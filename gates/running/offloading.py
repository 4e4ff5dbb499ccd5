"""Running a gate's long computations in helper processes, so that they hold up no other request."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from gates.base import Answer, Gate, Request, Verdict
from gates.running.workers import WorkerError, WorkerPool

_HELPERS = 4
_CPU_S_PER_CHAR = 5e-6
_WALL_S_PER_CPU_S = 10

Result = TypeVar("Result")


@cache
def _helpers(module: str) -> WorkerPool:
    """Each gate has its own, so that it never waits behind another gate's work."""
    return WorkerPool(module, _HELPERS)


async def offload(gate: Gate, chars: int, function: Callable[..., Result], *args: object) -> Result:
    """Call `function` in one of the gate's helpers. Raises TimeoutError or WorkerError."""
    cpu_s = gate.cpu_s + chars * _CPU_S_PER_CHAR
    helpers = _helpers(type(gate).__module__)
    result: Result = await helpers.run(function, *args, cpu_s=cpu_s, timeout_s=_WALL_S_PER_CPU_S * cpu_s)
    return result


def _check(gate: Gate, request: Request, answer: Answer) -> Verdict:
    return asyncio.run(gate.check(request, answer))


async def verdict_of(gate: Gate, request: Request, answer: Answer) -> Verdict:
    """Run a gate: here if that is quick, and else in a helper. One that fails refuses the answer."""
    try:
        if gate.is_quick(request, answer):
            return await gate.check(request, answer)
        return await offload(gate, gate.chars_to_read(request, answer), _check, gate, request, answer)
    except TimeoutError:
        return Verdict("could not be validated in time")
    except WorkerError as error:
        return Verdict(f"could not be validated: {error}")
    except Exception as error:
        return Verdict(f"the gate crashed: {type(error).__name__}")
