"""What every section of the settings is made of, and how its mistakes are told."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

_IN_YAMLS_TERMS = {
    "extra_forbidden": "no such setting",
    "tuple_type": "must be a list, as in `[a, b]`",
    **dict.fromkeys(("dict_type", "model_type"), "must be a map, as in `{name: value}`"),
}


def like(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {wanted}")
        return text

    return AfterValidator(check)


Name = Annotated[str, like(r"[A-Za-z0-9][\w.:/@-]{0,99}", "up to 100 letters, digits and any of _.:/@-")]
Variable = Annotated[
    str, like(r"[A-Za-z_][A-Za-z0-9_]*", "the name of an environment variable, not its value")
]
Url = Annotated[str, like(r"https?://[^/@\s]+(/\S*)?", "an http:// or https:// address, with no password")]
Digest = Annotated[str, like(r"[0-9a-fA-F]{64}", "64 hexadecimal digits")]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]


class Section(BaseModel):
    # A key pasted where its variable's name belongs must not be echoed in the error.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


def merged(base: Any, override: Any) -> Any:
    """Maps merge; everything else replaces."""
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {name: merged(base.get(name), value) for name, value in override.items()}
    return override


def describe(error: ValueError, *within: str) -> list[str]:
    """One line for each mistake, starting with the setting's name."""
    if not isinstance(error, ValidationError):
        return [f"{'.'.join(within)}: {error}"]
    lines = []
    for problem in error.errors():
        place = ".".join(map(str, (*within, *problem["loc"])))
        message = _IN_YAMLS_TERMS.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"{place}: {message}" if place else message)
    return lines
