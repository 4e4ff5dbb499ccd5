"""The one way that a request is allowed to spend, and that its spend is put on record."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from serve_app.api.keys import Key
from serve_app.cascade.policy import Policy
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError
from serve_app.ledger.limits.account import Reservation
from serve_app.ledger.records import Record, RequestRecord, unanswered
from serve_app.ledger.shipper import Ledger
from serve_app.telemetry.metrics import Metrics

_UNWRITABLE = 503


def _unwritable(error: OSError) -> ApiError:
    message = f"The gateway cannot record requests, so it answers none: {error.strerror or error}."
    return ApiError(_UNWRITABLE, "ledger_unwritable", message)


class Accounts:
    def __init__(self, settings: Settings, policies: Mapping[str, Policy], metrics: Metrics) -> None:
        self.metrics = metrics
        fingerprints = {kind: policy.fingerprint for kind, policy in policies.items()}
        self.ledger = Ledger(settings.ledger, fingerprints)

    async def take_turn(self, key: Key) -> None:
        """Raises ApiError past the key's rate."""
        if per_minute := key.settings.requests_per_minute:
            await self.ledger.limits.rates.take_turn(key.name, per_minute)

    async def reserve(self, key: Key, most_usd: Callable[[], float]) -> Reservation:
        """Raises ApiError unless the key may spend, and the spend can be put on record."""
        try:
            self.ledger.spool.catch_up()
        except OSError as error:
            raise _unwritable(error) from error
        if budget := key.settings.budget:
            return await self.ledger.limits.budgets.reserve(key.name, budget, most_usd())
        return Reservation()

    def note(self, provisional: Record) -> None:
        """Before each model call: what the ledger is to say if this Router dies. `enter` must follow."""
        self.ledger.spool.note(provisional)

    def enter(self, record: Record, reservation: Reservation) -> None:
        """Raises ApiError if an answer must be withheld, because its record might not survive."""
        withheld = None
        if isinstance(record, RequestRecord) and record.status == 200:
            withheld = partial(_withheld, record)
        try:
            self.ledger.spool.append(record, otherwise=withheld)
        except OSError as error:
            if withheld:
                record = withheld()
                raise _unwritable(error) from error
        finally:
            reservation.charge(record.spent_usd)
            self.metrics.observe(record)


def _withheld(record: RequestRecord) -> RequestRecord:
    return replace(record, status=_UNWRITABLE, receipt=unanswered(record.receipt, record.receipt.attempts))
