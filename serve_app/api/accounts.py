"""The one way that spend is put on record."""

from collections.abc import Callable, Mapping

from serve_app.cascade.policy import Policy
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError
from serve_app.ledger.budgets import Budgets
from serve_app.ledger.records import Record, RequestRecord
from serve_app.ledger.shipper import Ledger
from serve_app.telemetry.metrics import Metrics


def _unwritable(error: OSError) -> ApiError:
    message = f"The gateway cannot record requests, so it answers none: {error.strerror or error}."
    return ApiError(503, "ledger_unwritable", message)


class Accounts:
    def __init__(
        self, settings: Settings, policies: Mapping[str, Policy], metrics: Metrics, routers: Callable[[], int]
    ) -> None:
        self.metrics = metrics
        self._budgets = Budgets(settings.keys, routers)
        fingerprints = {kind: policy.fingerprint for kind, policy in policies.items()}
        self.ledger = Ledger(settings.ledger, fingerprints, self._budgets)

    async def reserve(self, key_name: str, guess_usd: Callable[[], float]) -> float:
        """Raises ApiError unless the key may spend, and the spend can be put on record."""
        try:
            self.ledger.spool.catch_up()
        except OSError as error:
            raise _unwritable(error) from error
        return await self._budgets.reserve(key_name, guess_usd)

    def enter(self, record: Record, held_usd: float | None = None) -> None:
        spent_usd = record.receipt.cost_usd if isinstance(record, RequestRecord) else record.spent_usd
        self.metrics.observe(record)
        try:
            self.ledger.spool.append(record)
        except OSError as error:
            raise _unwritable(error) from error
        finally:
            self._budgets.charge(record.key_name, spent_usd, held_usd)
