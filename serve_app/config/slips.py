"""Slips of the keyboard that leave a config valid but wrong.

They are looked for in the parsed values, so they are found under a plain `serve run` too.
"""

import unicodedata
from collections.abc import Iterator
from typing import Any

from serve_app.config.settings import Settings

# Under these are the user's own words and paths, in which a dash or an apostrophe may be meant.
_FREE_TEXT = {"schema", "params", "gates", "field", "pairs", "policy_dir", "ledger", "runtime_env"}
_FREE_TEXT |= {"ssl_keyfile", "ssl_keyfile_password", "ssl_certfile", "ssl_ca_certs", "logging_config"}
_QUOTES = "\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u201f\u00ab\u00bb\u2039\u203a\u2032\u2033\uff02\uff07"
_NOT_IN_NAMES = r"(?V1)[\p{DI}\p{C}[[\p{P}\p{Z}\p{Sm}\p{Sk}]--\p{ASCII}]]|^ | $"
_INVISIBLE = r"(?V1)[[\p{Cf}\p{Z}]--\p{ASCII}]"


def _odd_character(text: str, *, is_name: bool) -> str | None:
    """In a name it may be anywhere. In other text, only what was pasted around it counts."""
    import regex  # It holds 12 MB, and Routers never come here.

    if is_name:
        found = regex.search(_NOT_IN_NAMES, text)
        return found[0] if found else None
    if len(text) < 2:
        return None
    if text[0] in _QUOTES and text[-1] in _QUOTES:
        return text[0]
    return next((end for end in (text[0], text[-1]) if regex.match(_INVISIBLE, end)), None)


def pasted_characters(section: Any) -> Iterator[str]:
    """Typographic quotes and dashes, and characters that cannot be seen. A value is never repeated."""
    pending: list[tuple[tuple[str, ...], Any, bool]] = [((), section, True)]
    seen = set()
    while pending:
        path, value, is_name = pending.pop()
        if isinstance(value, str) and (odd := _odd_character(value, is_name=is_name)):
            named = f"U+{ord(odd):04X} ({unicodedata.name(odd, 'a control character').lower()})"
            yield f"{'.'.join(path)}: has the character {named}; retype it, with plain quotes and hyphens"
        elif isinstance(value, list | dict) and id(value) not in seen:  # YAML's aliases can loop.
            seen.add(id(value))
            if isinstance(value, list):
                pending += [(path, item, is_name) for item in value]
                continue
            for key, child in value.items():
                place = (*path, str(key))
                pending.append((place, key, is_name or path[-1:] == ("params",)))
                if key != "args":  # They are looked at when they are parsed.
                    pending.append((place, child, is_name and key not in _FREE_TEXT))


def booleans_read_as_numbers(written: Any, parsed: Any, place: str = "") -> Iterator[str]:
    if isinstance(written, bool) and type(parsed) in (int, float):
        yield f"{place}: must be a number; YAML reads yes, no, on, off, true and false as booleans"
    elif isinstance(written, dict) and isinstance(parsed, dict):
        for name, value in written.items():
            yield from booleans_read_as_numbers(value, parsed.get(name), f"{place}.{name}".lstrip("."))
    elif isinstance(written, list) and isinstance(parsed, list | tuple):
        for position, (value, read) in enumerate(zip(written, parsed, strict=False)):
            yield from booleans_read_as_numbers(value, read, f"{place}.{position}")


def booleans_as_numbers(args: dict[str, Any], settings: Settings) -> Iterator[str]:
    """pydantic takes `usd: yes` for one dollar. Comparing what was written with what was read finds them all."""
    yield from booleans_read_as_numbers(args, settings.model_dump(by_alias=True))
    for kind_name, kind in settings.kinds.items():
        for name, gate in kind.chain().gates.items():
            yield from booleans_read_as_numbers(
                kind.gates[name], dict(gate), f"kinds.{kind_name}.gates.{name}"
            )
