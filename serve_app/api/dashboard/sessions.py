"""Who has signed in, and whether a form came from one of our own pages.

A session is a cookie that only this gateway's Routers can read or make. It names its key by digest, so it
ends with the key, and it needs no database. Nothing in the config or the ledger is enough to forge one.
"""

import base64
import hashlib
import secrets

from cryptography.fernet import Fernet, InvalidToken
from starlette.requests import Request

from serve_app.api.keys import Keys
from serve_app.core.errors import ApiError
from serve_app.dashboard.visit import Viewer
from serve_app.ledger.keys.changes import digest
from serve_app.ledger.keys.managing import ANONYMOUS

LIFETIME_S = 12 * 3600


def _forwarded(http: Request, name: str) -> str:
    return http.headers.get(f"x-forwarded-{name}", "").partition(",")[0].strip()


def public_url(http: Request) -> str:
    """The gateway's, as the visitor reached it."""
    host = _forwarded(http, "host") or http.url.netloc
    return f"{_forwarded(http, 'proto') or http.url.scheme}://{host}{http.scope.get('root_path', '').rstrip('/')}"


def refuse_other_sites(http: Request) -> None:
    """Browsers say where a form came from, and a page cannot make them lie. This guards the sign-in form too."""
    if site := http.headers.get("sec-fetch-site"):
        is_ours = site in ("same-origin", "none")
    elif origin := http.headers.get("origin"):  # Over plain HTTP, they send only this.
        is_ours = origin.partition("://")[2] in filter(
            None, (http.headers.get("host"), _forwarded(http, "host"))
        )
    else:
        is_ours = True  # No browser sent it.
    if not is_ours:
        raise ApiError(403, "cross_site", "This form came from another site, so nothing was changed.")


class Sessions:
    def __init__(self, keys: Keys, session_key: bytes) -> None:
        self._keys = keys
        self._sealer = Fernet(base64.urlsafe_b64encode(session_key))
        # Cookies do not tell ports apart, and one host may have several gateways.
        self._cookie = f"hintgate_{hashlib.sha256(session_key).hexdigest()[:8]}"

    def _set_cookie(self, http: Request, value: str, lifetime_s: int) -> str:
        """With no `Path`, it is for the folder of the form's address: /dashboard, under whatever prefix."""
        is_secure = (http.headers.get("origin") or public_url(http)).startswith("https:")
        return f"{self._cookie}={value}; Max-Age={lifetime_s}; HttpOnly; SameSite=Lax{'; Secure' * is_secure}"

    def begin(self, http: Request, secret: str) -> str:
        """A `Set-Cookie` header. Raises ApiError unless the secret is an admin's key."""
        self._keys.identify_admin({"x-api-key": secret})
        sealed = self._sealer.encrypt(f"{digest(secret)} {secrets.token_urlsafe()}".encode())
        return self._set_cookie(http, sealed.decode(), LIFETIME_S)

    def end(self, http: Request) -> str:
        return self._set_cookie(http, "", 0)

    def signed_in(self, http: Request) -> Viewer | None:
        try:
            opened = self._sealer.decrypt(http.cookies.get(self._cookie, "").encode(), LIFETIME_S)
        except InvalidToken:
            return None
        key_digest, form_token = opened.decode().split()
        key = self._keys.with_digest(key_digest)
        return Viewer(key.name, form_token) if key and key.settings.admin else None

    def viewer(self, http: Request) -> Viewer:
        """A key in a header, which a browser may be resending by itself, can only read. Raises ApiError."""
        if viewer := self.signed_in(http):
            return viewer
        key = self._keys.identify(http.headers, browser=True)
        if not key.settings.admin:
            raise ApiError(403, "admin_only", "The dashboard is for keys with `admin: true`.")
        return Viewer(None if key.name == ANONYMOUS else key.name)
