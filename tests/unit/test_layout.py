"""The layers are in pyproject.toml, under `tool.importlinter`."""

import subprocess

from bench.gateway import BIN, ROOT
from gates.running.chain import gate_class


def test_each_package_keeps_to_its_layer():
    linted = subprocess.run([BIN / "lint-imports", "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def test_only_gates_stand_at_the_top_of_their_package():
    names = {path.stem for path in (ROOT / "gates").glob("*.py")} - {"__init__", "base"}
    assert {gate_class(name).__module__ for name in names} == {f"gates.{name}" for name in names}
