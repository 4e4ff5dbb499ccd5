"""Strips what only decorates a short answer, so that LaTeX, Markdown and plain text read alike."""

import re
import unicodedata

_SIGNS = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{DIVISION SIGN}": "/",
        "\N{FRACTION SLASH}": "/",
        "\N{NO-BREAK SPACE}": " ",
        "\N{NARROW NO-BREAK SPACE}": " ",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
        "\N{LEFT SINGLE QUOTATION MARK}": "'",
        "\N{LEFT DOUBLE QUOTATION MARK}": '"',
        "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    }
)
_RAISED = re.compile("[⁰¹²³⁴-⁹⁻]+")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf)|mbox|boxed)\{([^{}]*)\}": r"\1",
        r"\\(?:left|right|displaystyle)\b|\\[!()\[\]]": "",
        r"\\[,;: ]": " ",
        r"\\[dt]frac": r"\\frac",
        r"\\(?:times|cdot)(?![a-z])": "*",
        r"\^\{?\\circ\}?": "°",
        r"\\([$%{}])": r"\1",
    }.items()
]
_FULL_STOP = re.compile(r"\.(?<![ .]\.)\Z")
_WRAPPERS = ("**", "$$", "$", "`", '"', "'")


def _spelled_out(signs: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", signs[0])


def plain(text: str) -> str:
    """The text without wrappers, a closing full stop, or typographic forms of signs."""
    if not text.isascii():
        # NFKC on the whole text would turn 5² into 52, and 1½ into 11/2.
        text = _RAISED.sub(lambda power: f"^({_spelled_out(power)})", text)
        text = _VULGAR_FRACTION.sub(lambda part: f" {_spelled_out(part)}", text)
        text = unicodedata.normalize("NFC", text).translate(_SIGNS)
    if "\\" in text:
        for pattern, replacement in _LATEX:
            text = pattern.sub(replacement, text)
    text = text.replace("{,}", ",").strip()
    text = _FULL_STOP.sub("", text)
    for wrapper in _WRAPPERS:
        inside = text[len(wrapper) : -len(wrapper)]
        if inside and text.startswith(wrapper) and text.endswith(wrapper) and wrapper not in inside:
            text = _FULL_STOP.sub("", inside.strip())
    return text.rstrip()
