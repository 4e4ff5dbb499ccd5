"""Helper processes for checks that may never finish. Unlike a thread, a process can be stopped."""

import asyncio
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Any

_START_TIMEOUT_S = 60


class WorkerError(Exception):
    """The function raised, or its process died. The message is only the exception's type."""


class _Worker:
    def __init__(self, preload: str) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "gates.running.worker_main", str(theirs.fileno()), preload],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self.stop = weakref.finalize(self, _kill, process)
        self._receive(_START_TIMEOUT_S)

    def call(self, job: tuple[Any, ...], timeout_s: float) -> tuple[str, Any]:
        self._pipe.send(job)
        return self._receive(timeout_s)

    def _receive(self, timeout_s: float) -> tuple[str, Any]:
        if not self._pipe.poll(timeout_s):
            raise TimeoutError
        reply: tuple[str, Any] = self._pipe.recv()
        return reply


def _kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


class WorkerPool:
    """Up to `size` processes, started as needed. Each imports the module `preload` first."""

    def __init__(self, preload: str, size: int) -> None:
        self._preload = preload
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="gate-worker")
        self._local = threading.local()

    async def run(self, function: Callable[..., Any], *args: Any, timeout_s: float, cpu_s: float = 0) -> Any:
        """Call `function` in a worker. Raises TimeoutError or WorkerError.

        Passing `cpu_s` interrupts the function and keeps the worker; passing `timeout_s` kills it.
        """
        return await asyncio.wrap_future(self._threads.submit(self._run, (function, args, cpu_s), timeout_s))

    def _run(self, job: tuple[Any, ...], timeout_s: float) -> Any:
        try:
            if getattr(self._local, "worker", None) is None:
                self._local.worker = _Worker(self._preload)
            status, value = self._local.worker.call(job, timeout_s)
        except (OSError, EOFError) as error:
            if worker := self._local.__dict__.pop("worker", None):
                worker.stop()
            if isinstance(error, TimeoutError):
                raise
            raise WorkerError("its process died") from error
        if status == "interrupted":
            raise TimeoutError
        if status == "raised":
            raise WorkerError(value)
        return value
