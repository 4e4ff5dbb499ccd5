"""The form that makes a key, or changes one."""

from serve_app.core.errors import ApiError
from serve_app.dashboard.key_form import Fields, fields_of
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger.keys.managing import KeyManager


def page(
    visit: Visit, name: str | None = None, sent: Fields | None = None, refusal: ApiError | None = None
) -> Page:
    """After a refusal, it keeps what was sent."""
    fields = sent or Fields(access="all", budget_per="month")
    if name and sent is None:
        key = KeyManager(visit.site.settings, visit.site.store).described([name]).get(name)
        if key is None or key["source"] != "ledger" or key["state"] == "revoked":
            raise ApiError(404, "key_not_found", f"No key named `{name[:100]}` can be changed here.")
        fields = fields_of(key)
    values = {"name": name, "fields": fields, "refusal": refusal and refusal.message}
    return Page(
        "key_settings", f"Change {name}" if name else "New key", values, refusal.status if refusal else 200
    )
