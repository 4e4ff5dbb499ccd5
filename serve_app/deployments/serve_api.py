"""Serve's REST API, for a process that is outside the cluster that it asks."""

import os
from pathlib import Path
from typing import Any

import httpx

from serve_app.core.errors import UserError


def _authorization() -> dict[str, str]:
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    token = os.environ.get("RAY_AUTH_TOKEN") or (path.read_text().strip() if path.exists() else "")
    return {"authorization": f"Bearer {token}"} if token else {}


def ask_serve(address: str, method: str, config: Any = None, timeout_s: float = 30) -> httpx.Response:
    """GET gives the applications that run behind Ray's dashboard at `address`, and PUT replaces them."""
    url = f"{address.rstrip('/')}/api/serve/applications/"
    try:
        return httpx.request(
            method, url, json=config, headers=_authorization(), timeout=timeout_s, trust_env=False
        ).raise_for_status()
    except httpx.HTTPStatusError as error:
        raise UserError(
            f"Ray at {address} answered {error.response.status_code}: {error.response.text[-500:]}"
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(f"Ray's dashboard cannot be reached at {address}: {error}") from None
