"""The styles, scripts and font. Nothing is loaded from anywhere else."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

_STYLES = ("vendor/bootstrap.min.css", "theme.css", "layout.css", "parts.css")
_SCRIPTS = ("vendor/chart.umd.min.js", "charts.js", "page.js")
_FONT = "vendor/inter-latin-wght-normal.woff2"
_FOLDER = Path(__file__).with_name("static")
_SOURCE_MAP = re.compile(r"(?m)^/[*/]# sourceMappingURL=.*")


class Bundle(NamedTuple):
    text: str
    media_type: str
    digest: str
    """As a content security policy wants it."""


def _bundle(names: tuple[str, ...], media_type: str) -> Bundle:
    text = "\n".join((_FOLDER / name).read_text(encoding="utf-8") for name in names)
    font = base64.b64encode((_FOLDER / _FONT).read_bytes()).decode()
    text = _SOURCE_MAP.sub("", text).replace(_FONT, f"data:font/woff2;base64,{font}")
    return Bundle(text, media_type, base64.b64encode(hashlib.sha256(text.encode()).digest()).decode())


@cache
def bundles() -> dict[str, Bundle]:
    """Joined as they are first asked for, so there is nothing to build."""
    return {"style.css": _bundle(_STYLES, "text/css"), "script.js": _bundle(_SCRIPTS, "text/javascript")}


def policy(*, is_file: bool) -> str:
    """A served page loads the bundles, and a file holds them."""
    style, script = (f"'sha256-{each.digest}'" if is_file else "'self'" for each in bundles().values())
    reach = (
        "form-action 'none'" if is_file else "form-action 'self'; connect-src 'self'; frame-ancestors 'none'"
    )
    return (
        f"default-src 'none'; style-src {style}; script-src {script}; img-src data:; font-src data:; "
        f"base-uri 'none'; {reach}"
    )
