"""Running untrusted Python under bubblewrap: no network, no host files, bounded resources."""

import asyncio
import fcntl
import os
import shutil
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

_SYSTEM_PATH = "/usr/local/bin:/usr/bin"
_NOBODY = 65534
_SCRATCH_BYTES = 16 * 2**20
_MAX_OUTPUT_BYTES = 4096
_LIBRARY = "/library.zip"


def _find(program: str, path: str | None) -> str:
    if found := shutil.which(program, path=path):
        return found
    raise ValueError(f"the sandbox needs `{program}` (Debian: bubblewrap, util-linux, python3)")


class Sandbox:
    def __init__(self, *, timeout_s: float, memory_mb: int, processes: int) -> None:
        self._timeout_s = timeout_s
        links = [name for name in ("lib", "lib64", "bin") if Path("/usr", name).exists()]
        self._bubblewrap = _find("bwrap", None)
        self._arguments = [
            *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
            *("--die-with-parent", "--new-session", "--clearenv"),
            *("--uid", str(_NOBODY), "--gid", str(_NOBODY), "--ro-bind", "/usr", "/usr"),
            *(word for name in links for word in ("--symlink", f"usr/{name}", f"/{name}")),
            *("--dev", "/dev", "--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"),
            # Both are unbounded memory file systems otherwise.
            *("--remount-ro", "/dev", "--remount-ro", "/"),
            _find("prlimit", _SYSTEM_PATH),
            *(f"--as={memory_mb * 2**20}", f"--nproc={processes + 1}", "--nofile=64", "--core=0"),
            f"--fsize={_SCRATCH_BYTES}",
            *(_find("python3", _SYSTEM_PATH), "-I", "-S", "-c"),
        ]

    def _start(self, program: str, stdin: bytes, library: int | None) -> subprocess.Popen[bytes]:
        # Not the event loop's own subprocesses: to pass a file, uvloop forks the whole replica, threads and all.
        with ExitStack() as files:
            given = files.enter_context(
                os.fdopen(os.memfd_create("stdin", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC), "w+b")
            )
            given.write(stdin)
            given.seek(0)
            # The program could otherwise fill memory by writing to its input.
            fcntl.fcntl(given, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW)
            descriptors = []
            if library is not None:
                # Opened anew, since each reader needs its own position in the file.
                descriptors.append(files.enter_context(Path(f"/proc/self/fd/{library}").open("rb")).fileno())
            command = [
                *self._as_unprivileged_user(),
                self._bubblewrap,
                *(word for number in descriptors for word in ("--ro-bind-data", str(number), _LIBRARY)),
                *self._arguments,
                program,
                *(_LIBRARY for _ in descriptors),
            ]
            return subprocess.Popen(
                command,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                cwd="/",
                env={},
            )

    async def run(self, program: str, stdin: bytes, library: int | None = None) -> bytes:
        """The start of what the program prints, errors included. Raises TimeoutError.

        `library` is the descriptor of a zip file, whose path in the sandbox is the program's argument.
        """
        process, output = self._start(program, stdin, library), asyncio.StreamReader()
        try:
            protocol = asyncio.StreamReaderProtocol(output)
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, process.stdout)
            with closing(pipe):
                async with asyncio.timeout(self._timeout_s):
                    return await output.readexactly(_MAX_OUTPUT_BYTES)
        except asyncio.IncompleteReadError as ended:
            return ended.partial
        finally:
            process.kill()
            await asyncio.to_thread(process.wait)

    @staticmethod
    def _as_unprivileged_user() -> list[str]:
        # The kernel exempts root from the limit on processes, even inside a user namespace.
        if os.geteuid() != 0:
            return []
        identity = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        return [_find("setpriv", _SYSTEM_PATH), *identity]
