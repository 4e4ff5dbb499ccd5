"""The one way that spend is put on record."""

from collections.abc import Callable, Mapping

from serve_app.cascade.policy import Policy
from serve_app.errors import ApiError
from serve_app.ledger.budgets import Budgets
from serve_app.ledger.records import Record, RequestRecord
from serve_app.ledger.shipper import Ledger
from serve_app.settings import Settings
from serve_app.telemetry.metrics import Metrics


class Books:
    def __init__(
        self, settings: Settings, policies: Mapping[str, Policy], metrics: Metrics, routers: Callable[[], int]
    ) -> None:
        self.metrics = metrics
        self.budgets = Budgets(settings.keys, routers)
        fingerprints = {kind: policy.fingerprint for kind, policy in policies.items()}
        self.ledger = Ledger(settings.ledger, fingerprints, self.budgets)

    def enter(self, record: Record, held_usd: float | None = None) -> None:
        spent_usd = record.receipt.cost_usd if isinstance(record, RequestRecord) else record.spent_usd
        self.metrics.observe(record)
        try:
            self.ledger.spool.append(record)
        except OSError as error:
            message = f"The gateway cannot record requests, so it answers none: {error.strerror or error}."
            raise ApiError(503, "ledger_unwritable", message) from error
        finally:
            self.budgets.charge(record.key_name, spent_usd, held_usd)
