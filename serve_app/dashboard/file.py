"""The dashboard as one file, which needs no server: its main pages, one after another."""

from serve_app.cascade.policy import policies_of
from serve_app.config.settings import Settings
from serve_app.dashboard.pages import keys, kind, models, overview, request, requests
from serve_app.dashboard.rendering import Page, render
from serve_app.dashboard.visit import Site, Visit
from serve_app.ledger.store import Store


def render_file(settings: Settings, store: Store, days: int | None, request_id: str | None) -> str:
    """It holds no stored content, since files get passed around."""
    visit = Visit(Site(settings, store, policies_of(settings)), query={"days": str(days or "all")})
    first = overview.page(visit)
    pages = {"request": request.page(visit, request_id)} if request_id else {}
    pages |= {"overview": first}
    pages |= {f"kind-{name}": kind.page(visit, name) for name, _ in first.values["kinds"]}
    pages |= {"models": models.page(visit), "keys": keys.page(visit), "requests": requests.page(visit)}
    sections = {anchor: render(visit, page) for anchor, page in pages.items()}
    return render(visit, Page("file", "Report", {"sections": sections}))
