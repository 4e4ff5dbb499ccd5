"""The charts that commands write, as SVG files that need no script and no network."""

from typing import Any

import pygal
from pygal.style import Style

from serve_app.reports.wording import dollars

_GREY, _GREEN, _PURPLE, _AMBER, _BLUE = "#8a94a3", "#14866d", "#7c5cd6", "#d9822b", "#2f6fde"


def _options(*colors: str, **options: Any) -> dict[str, Any]:
    sizes = dict.fromkeys(
        ("label_font_size", "major_label_font_size", "legend_font_size", "title_font_size"), 13
    )
    style = Style(
        background="white",
        plot_background="white",
        font_family="system-ui, sans-serif",
        foreground="#4a5463",
        foreground_subtle="#c9cfd8",
        guide_stroke_color="#e3e7ec",
        major_guide_stroke_color="#e3e7ec",
        opacity=1,
        colors=colors,
        **sizes,
    )
    shared = {"style": style, "js": [], "width": 1100, "height": 300, "legend_at_bottom": True}
    return shared | {"legend_at_bottom_columns": 5, "truncate_label": -1, "truncate_legend": -1} | options


def monthly_costs(monthly_usd: dict[str, float]) -> bytes:
    chart = pygal.Bar(
        show_legend=False,
        title="Cost a month",
        **_options(_GREEN, value_formatter=dollars, width=700, height=400),
    )
    chart.x_labels = [name.replace("_", " ") for name in monthly_usd]
    chart.add("", list(monthly_usd.values()))
    svg: bytes = chart.render()
    return svg


def cost_against_quality(replayed: dict[str, Any]) -> bytes:
    options = _options(_GREY, _GREEN, _BLUE, _AMBER, _PURPLE, width=900, height=520)
    chart = pygal.XY(
        x_title="Cost",
        y_title="Accuracy",
        x_value_formatter=dollars,
        value_formatter="{:.0%}".format,
        **options,
    )
    chart.add("Any threshold", [(p["cost_usd"], p["accuracy"]) for p in replayed["curve"]], show_dots=False)
    points = {
        "This policy": replayed,
        **{name.title(): replayed[name] for name in ("cheap", "strong", "oracle")},
    }
    for title, point in points.items():
        chart.add(title, [(point["cost_usd"], point["accuracy"])], dots_size=6)
    svg: bytes = chart.render()
    return svg
