"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigArgument = Annotated[Path, Argument(metavar="CONFIG", help="A Serve config file.")]
Config = Annotated[Path, Option(help="A Serve config file.")]
Pairs = Annotated[Path, Argument(metavar="PAIRS", help="Recorded pairs: JSON Lines, plain or .gz.")]
Kind = Annotated[str, Option(help="The kind whose models and gates to use.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Chart = Annotated[Path | None, Option(help="Also draw the chart in this SVG file.")]
AskJudge = Annotated[
    bool, Option("--judge", help="Buy missing verdicts from the kind's judge, after showing the cost.")
]
Yes = Annotated[bool, Option("--yes", help="Spend without asking first.")]

USUAL_CONCURRENCY = 8
