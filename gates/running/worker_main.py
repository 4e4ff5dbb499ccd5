"""The loop inside a helper process. See `gates.running.workers`."""

import importlib
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection


class _OutOfTime(BaseException):
    """Not an Exception, so that the interrupted code cannot swallow it."""


def _interrupt(*_: object) -> None:
    raise _OutOfTime


def _exit_with_parent(parent: int) -> None:
    # A function stuck in a loop would never notice its pipe closing.
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


def main(descriptor: int, preload: str) -> None:
    pipe = Connection(descriptor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPROF, _interrupt)
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    importlib.import_module(preload)
    pipe.send(("ready", None))
    while True:
        try:
            function, args, cpu_s = pipe.recv()
        except EOFError:
            return
        try:
            signal.setitimer(signal.ITIMER_PROF, cpu_s)
            try:
                reply = ("returned", function(*args))
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except _OutOfTime:
            reply = ("interrupted", None)
        except Exception as error:
            reply = ("raised", type(error).__name__)
        pipe.send(reply)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
