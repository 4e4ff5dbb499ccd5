"""The report as one self-contained HTML page."""

import base64
from functools import cache

import jinja2

from serve_app.config.settings import Settings
from serve_app.dashboard import charts
from serve_app.ledger.store import Store
from serve_app.reports import queries, wording
from serve_app.reports.report import build_report

_RECENT_REQUESTS = 25


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        f.__name__: f
        for f in (
            wording.dollars,
            wording.percent,
            wording.rate,
            wording.seconds,
            wording.loss,
            wording.proving,
            wording.feedback,
            wording.savings,
            wording.when,
        )
    }
    environment.filters["count"] = "{:,}".format
    return environment.get_template("page.html")


def render_page(
    settings: Settings, store: Store, days: int | None, request_id: str | None, *, served: bool
) -> str:
    """A page that is not `served` is a file, and has no forms."""
    store.open()
    report = build_report(settings, store, days)
    chart = charts.spend_over_time(report["over_time"]) if report["over_time"] else b""
    return _template().render(
        report=report,
        chart=base64.b64encode(chart).decode(),
        recent=queries.recent_requests(store, _RECENT_REQUESTS),
        request_id=request_id,
        found=queries.find_request(store, request_id) if request_id else None,
        jaeger_url=settings.jaeger_url.rstrip("/"),
        served=served,
    )
