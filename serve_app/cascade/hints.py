"""Joining a prefilled hint to what the cheap model wrote after it."""

from msgspec.structs import replace

from serve_app.core.answer import Completion


def continuation(hint: str, text: str) -> str:
    """What a prefilled model added. Some servers repeat the opening and some do not."""
    repeated, opening = text.lstrip(), hint.lstrip()
    return repeated.removeprefix(opening) if repeated.startswith(opening) else text


def joined(hint: str, completion: Completion) -> Completion:
    [answer] = completion.answers
    return completion.edited((replace(answer, text=hint + continuation(hint, answer.text)),))
