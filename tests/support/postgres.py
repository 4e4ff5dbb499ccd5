"""A PostgreSQL server of the test's own, which it can stop and start."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from bench.gateway import free_port
from tests.support import needs


class Postgres:
    def __init__(self):
        self._programs = (
            Path(needs.program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        )
        self._folder = Path(tempfile.mkdtemp(prefix="hg-pg"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._port = free_port()
        self._databases = 0
        self._run("initdb", "-D", "data", "-U", "hintgate", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self):
        self._databases += 1
        name = f"ledger{self._databases}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self._port), "-U", "hintgate", name)
        return f"postgresql://hintgate@127.0.0.1:{self._port}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)
