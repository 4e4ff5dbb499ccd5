"""Turning pages into HTML. Everything is escaped, and a name that a template lacks is an error."""

import shlex
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import yaml

from serve_app.dashboard import assets
from serve_app.dashboard.visit import Visit
from serve_app.reports import wording

_WORDING = ("dollars", "percent", "rate", "seconds", "loss", "proving", "savings", "some", "moment", "when")


class Page(NamedTuple):
    template: str
    title: str
    values: dict[str, Any] = {}
    status: int = 200


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(wording, name) for name in _WORDING} | {
        "count": "{:,.0f}".format,
        "shell": shlex.quote,
    }
    glossary = yaml.safe_load(Path(__file__).with_name("terms.yaml").read_bytes())
    meanings = {term: meaning for section in glossary.values() for term, meaning in section.items()}
    environment.globals |= {
        "glossary": glossary,
        "meanings": meanings,
        "assets": assets,
        "now": time.time,
        "zip": zip,
    }
    return environment


def render(visit: Visit, page: Page) -> str:
    template = _environment().get_template(f"{page.template}.html")
    return template.render(visit=visit, title=page.title, **page.values)
