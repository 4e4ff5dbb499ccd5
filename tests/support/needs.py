"""What some tests need from outside. Without it they are skipped, and under `.ci/run` they fail."""

import os
import shutil
from pathlib import Path

import pytest


def _missing(what):
    (pytest.fail if os.environ.get("HINTGATE_NEEDS_ALL") else pytest.skip)(f"needs {what}")


def data(name):
    path = Path(os.environ.get("HINTGATE_DATA", ""), name)
    if "HINTGATE_DATA" not in os.environ or not path.exists():
        pytest.skip(f"needs {name} under HINTGATE_DATA")
    return path.absolute()


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    return shutil.which(name, path=path) or _missing(f"`{name}` on the PATH")
