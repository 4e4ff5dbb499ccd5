"""Gates as a user would write them."""

import asyncio


def no_word(request, answer, word):
    if "crash" in answer.text:
        raise RuntimeError(answer.text)
    while "spin" in answer.text:
        pass
    return f"says {word}" if word in answer.text else None


async def polite(request, answer):
    await asyncio.sleep(0)
    return "Rude" not in answer.text


def heavy(request, answer):
    return sum(range(3_000_000)) > 0
