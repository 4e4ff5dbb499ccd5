"""Writing converted settings into a starter config, in place of its own."""

import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from serve_app.cli.litellm.conversion import Conversion
from serve_app.config.serve_file import parse_settings
from serve_app.core.errors import UserError

_HEADER = "# Converted from LiteLLM. To start saving, give a kind a cheaper `cheap` model and `mode: auto`.\n"
_ARGS = re.compile(r"(?<=^    args:\n)(      .*\n)+", re.MULTILINE)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_number(self, number: float) -> yaml.Node:
        return self.represent_int(int(number)) if number.is_integer() else self.represent_float(number)


_Dumper.add_representer(float, _Dumper.represent_number)


def convert(source: Path, starter: Path, target: Path) -> None:
    if target.exists() or target.is_symlink():
        raise UserError(f"{target} exists, and is kept. Name another file with --out")
    conversion = Conversion(source)
    parse_settings(args := conversion.args())
    written = textwrap.indent(yaml.dump(args, Dumper=_Dumper, sort_keys=False), " " * 6)
    _, _, config = starter.read_text(encoding="utf-8").partition("\n")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("x", encoding="utf-8") as file:
        file.write(_HEADER + _ARGS.sub(lambda _: written, config))

    print(
        f"wrote {target}\nModels: {', '.join(args['models'])}. Aliases: {', '.join(args['aliases']) or 'none'}."
    )
    for title, notes in (("Left out", conversion.notes.left_out), ("To check", conversion.notes.to_check)):
        if notes:
            print(f"{title}:", *dict.fromkeys(notes), sep="\n  ")
    print(f"Next: hintgate check {target}")
