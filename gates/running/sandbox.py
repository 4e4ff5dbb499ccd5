"""Running untrusted Python under bubblewrap: no network, no host files, bounded resources."""

import asyncio
import os
import shutil
from contextlib import ExitStack, suppress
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

    async def _start(self, program: str, library: int | None) -> asyncio.subprocess.Process:
        with ExitStack() as stack:
            descriptors = []
            if library is not None:
                # Opened anew, since each reader needs its own position in the file.
                descriptors.append(os.open(f"/proc/self/fd/{library}", os.O_RDONLY))
                stack.callback(os.close, descriptors[0])
            return await asyncio.create_subprocess_exec(
                *self._as_unprivileged_user(),
                self._bubblewrap,
                *(word for number in descriptors for word in ("--ro-bind-data", str(number), _LIBRARY)),
                *self._arguments,
                program,
                *(_LIBRARY for _ in descriptors),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                pass_fds=descriptors,
                cwd="/",
                env={},
            )

    async def run(self, program: str, stdin: bytes, library: int | None = None) -> bytes:
        """The start of what the program prints, errors included. Raises TimeoutError.

        `library` is the descriptor of a zip file, whose path in the sandbox is the program's argument.
        """
        process = await self._start(program, library)
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            async with asyncio.timeout(self._timeout_s):
                process.stdin.write(stdin)
                process.stdin.close()
                return await process.stdout.readexactly(_MAX_OUTPUT_BYTES)
        except asyncio.IncompleteReadError as ended:
            return ended.partial
        finally:
            # bubblewrap holds the pipe, so at its end the sandbox is gone already.
            if not process.stdout.at_eof():
                with suppress(ProcessLookupError):
                    process.kill()
            await process.communicate()

    @staticmethod
    def _as_unprivileged_user() -> list[str]:
        # The kernel exempts root from the limit on processes, even inside a user namespace.
        if os.geteuid() != 0:
            return []
        identity = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        return [_find("setpriv", _SYSTEM_PATH), *identity]
