"""The kill switch. It asks nothing of the ledger, so it works while the database is down."""

from serve_app.dashboard.paging import page_of
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit


def page(visit: Visit) -> Page:
    word = visit.query.get("q", "").casefold()
    kinds = sorted(name for name in visit.site.policies if word in name.casefold())
    kinds.sort(key=lambda name: name not in visit.switched_off)
    return Page("switch", "Kill switch", {"listing": page_of(visit, kinds)})
