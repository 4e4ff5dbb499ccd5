"""Where the ledger and its spool are."""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from serve_app.config.settings import LedgerSettings
from serve_app.core.errors import UserError, needs_extra

_SQLITE = "sqlite:///"
_POSTGRES_SCHEMES = ("postgres", "postgresql", "postgresql+psycopg")


class Location(NamedTuple):
    url: str
    spool_dir: Path


def is_sqlite(url: str) -> bool:
    return url.startswith(_SQLITE)


def locate(settings: LedgerSettings) -> Location:
    place, url = "ledger.url", settings.url
    if settings.url_env:
        place, url = "ledger.url_env", os.environ.get(settings.url_env, "").strip()
        if not url:
            raise UserError(f"{place}: the variable {settings.url_env} is not set")

    if is_sqlite(url):
        file = Path(url.removeprefix(_SQLITE)).absolute()
        if (
            file.is_dir()
            or ":memory:" in url
            or not os.access(file if file.exists() else file.parent, os.W_OK)
        ):
            raise UserError(f"{place}: {file} is not a file that can be written")
        url, identity, beside = f"{_SQLITE}{file}", file.name, file.parent
    else:
        parts = urlsplit(url)
        if parts.scheme not in _POSTGRES_SCHEMES:
            raise UserError(f"{place}: must start with sqlite:/// or postgresql://")
        if not settings.url_env and (parts.password or "password" in parse_qs(parts.query)):
            raise UserError(f"{place}: Ray logs this; put a URL with a password in `url_env`")
        if not find_spec("psycopg"):
            raise UserError(f"{place}: PostgreSQL {needs_extra('postgres')}")
        url = f"postgresql+psycopg:{url.partition(':')[2]}"
        identity, beside = parts.netloc.rpartition("@")[2] + parts.path, Path.cwd()

    # A folder for each database, so that two gateways on a machine never ship each other's rows.
    root = Path(settings.spool_dir).absolute() if settings.spool_dir else beside / "hintgate.spool"
    if not os.access(next(folder for folder in (root, *root.parents) if folder.exists()), os.W_OK):
        raise UserError(f"ledger.spool_dir: {root} cannot be written")
    return Location(url, root / hashlib.sha256(identity.encode()).hexdigest()[:12])
