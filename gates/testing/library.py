"""pytest as one zip file, for the sandbox, which cannot see the gateway's own packages."""

import io
import marshal
import zipfile
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.metadata import version
from importlib.util import MAGIC_NUMBER, find_spec
from pathlib import Path

_PACKAGES = ("pytest", "_pytest", "py", "iniconfig", "packaging", "pluggy", "pygments")
_LEXERS_USED = ("__init__", "_mapping", "diff", "python")
_UNCHECKED_BYTECODE = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)


def _files() -> Iterator[tuple[Path, str]]:
    for package in _PACKAGES:
        spec = find_spec(package)
        assert spec is not None
        origin = Path(str(spec.origin))
        is_package = spec.submodule_search_locations is not None
        for path in origin.parent.rglob("*.py") if is_package else [origin]:
            if path.parent.name != "lexers" or path.stem in _LEXERS_USED:
                yield path, str(path.relative_to(origin.parents[is_package]))


def archive() -> bytes:
    """Each module's bytecode, and its source for a sandbox with another version of Python."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        # pytest prints pluggy's version, which pluggy looks up here.
        zipped.writestr("pluggy.dist-info/METADATA", f"Name: pluggy\nVersion: {version('pluggy')}\n")
        for path, name in _files():
            compiled = SourceFileLoader(name, str(path)).get_code(name)
            zipped.writestr(name, path.read_bytes())
            zipped.writestr(f"{name}c", _UNCHECKED_BYTECODE + marshal.dumps(compiled))
    return buffer.getvalue()
