"""Keeping a cloud's credentials at hand, without ever waiting for its library on the event loop."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from serve_app.core.call import ProviderError
from serve_app.providers import failures
from serve_app.providers.model import Model

T = TypeVar("T")

# Each library renews a credential over three minutes before it expires, so what it gives lasts this long.
_FRESH_S, _USABLE_S = 60, 150
_PAUSE_S = 1
_LONGEST_WAIT_S = 15
# They log signed requests, and whatever a token server or a credential process said.
_LIBRARY_LOGS = ("azure", "botocore", "google.auth", "google.oauth2", "msal")
_log = logging.getLogger(__name__)


class Credentials(Generic[T]):
    """`fetch` asks the library, which caches and renews. It runs in a thread, one call at a time."""

    def __init__(self, model: Model, fetch: Callable[[], T]) -> None:
        self._name, self._fetch = model.name, fetch
        # Well before the call's own timeout, which is taken to be billed.
        self._wait_s = min(_LONGEST_WAIT_S, model.settings.timeout_s / 2)
        self._held: T | None = None
        self._fetched_at = self._failed_at = -math.inf
        self._renewal: asyncio.Task[None] | None = None
        for name in _LIBRARY_LOGS:
            logger = logging.getLogger(name)
            logger.handlers, logger.propagate = [logging.NullHandler()], False

    async def get(self) -> T:
        """Raises ProviderError. Only the first call, or one after a quiet spell, waits."""
        now = time.monotonic()
        if not self._renewal and now - self._fetched_at > _FRESH_S and now - self._failed_at > _PAUSE_S:
            self._renewal = asyncio.create_task(self._renew())
        if self._renewal and now - self._fetched_at > _USABLE_S:
            await asyncio.wait([self._renewal], timeout=self._wait_s)
        if self._held is None or now - self._fetched_at > _USABLE_S:
            raise ProviderError(failures.NOT_SIGNED_IN)
        return self._held

    async def _renew(self) -> None:
        try:
            self._held = await asyncio.to_thread(self._fetch)
            self._fetched_at = time.monotonic()
        except Exception as error:
            # Only its class: the message may quote a secret.
            _log.warning("Signing in for the model `%s` failed with %s.", self._name, type(error).__name__)
            self._failed_at = time.monotonic()
        finally:
            self._renewal = None
