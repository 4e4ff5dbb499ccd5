"""What several commands show in the same way."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Result = dict[str, Any]
Item = TypeVar("Item")

_BAR_WIDTH = 30


def show(result: Result, as_json: bool, for_people: Callable[[Result], None]) -> None:
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        for_people(result)


def with_progress(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    from rich.console import Console
    from rich.progress import track

    errors = Console(stderr=True)
    return track(items, description, total, console=errors, transient=True, disable=not errors.is_terminal)


def show_table(headers: list[str], rows: Iterable[Iterable[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(str, row))
    # Names from configs and recordings are text, never markup.
    Console(markup=False, highlight=False, emoji=False, soft_wrap=True).print(table)


def bar(share: float) -> str:
    return "█" * round(share * _BAR_WIDTH)


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def show_left_out(counts: dict[str, int]) -> None:
    for why, count in counts.items():
        print(f"Left out {count:,}: {why}.", file=sys.stderr)


def show_measures(result: Result) -> None:
    if result.get("apgr") is not None:
        print(f"CPT50 {result['cpt50']:.1f}, CPT80 {result['cpt80']:.1f}, APGR {result['apgr']:.3f}")
