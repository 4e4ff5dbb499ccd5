"""Tokens, prices, and the two kinds of prompt cache. A token here is four characters."""

import hashlib
import json
from dataclasses import dataclass

LOOKBACK_BLOCKS = 20
LIFE_S = {"5m": 300, "30m": 1800, "1h": 3600}
_MARKS = {"cache_control", "prompt_cache_breakpoint"}
_UNREAD = _MARKS | {"id", "call_id", "tool_use_id", "tool_call_id", "signature", "encrypted_content"}


@dataclass(frozen=True)
class Tokens:
    """The three counts of input do not overlap."""

    plain: int = 0
    read: int = 0
    written: int = 0
    written_1h: int = 0
    """Part of `written`."""
    output: int = 0
    thinking: int = 0
    """Part of `output`."""

    @property
    def input(self):
        return self.plain + self.read + self.written


@dataclass(frozen=True)
class Price:
    """USD per million tokens, and what the cache multiplies `input` by."""

    input: float
    output: float
    read: float = 0.1
    write: float = 1.25

    def cost_usd(self, tokens):
        writes = (tokens.written - tokens.written_1h) * self.write + tokens.written_1h * 2
        weighted = tokens.plain + tokens.read * self.read + writes
        return (weighted * self.input + tokens.output * self.output) / 1e6

    @property
    def setting(self):
        cache = {"cache_read": self.read, "cache_write": self.write, "cache_write_1h": 2}
        return {"input": self.input, "output": self.output} | {k: v * self.input for k, v in cache.items()}


def count(text):
    return -(-len(text) // 4)


def _without(value, names):
    if isinstance(value, dict):
        return {name: _without(inner, names) for name, inner in value.items() if name not in names}
    return [_without(inner, names) for inner in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class Block:
    """The unit in which a prompt is cached."""

    content: dict
    place: object = None
    """Whatever else must be equal for the block to match: its role, or a setting."""
    breakpoint: str | None = None
    """The life of the entry that it asks for."""

    @property
    def tokens(self):
        return count(json.dumps(_without(self.content, _UNREAD), ensure_ascii=False))

    @property
    def identity(self):
        # The order of a block's own fields never reaches the model. That within a schema or a call does.
        return json.dumps([self.place, sorted(_without(self.content, _MARKS).items())]).encode()


def _prefixes(model, blocks):
    """The digest and the tokens of the prompt up to each block."""
    digest, tokens = hashlib.sha256(model.encode()), 0
    for block in blocks:
        digest.update(block.identity)
        tokens += block.tokens
        yield digest.digest(), tokens


class Cache:
    def __init__(self):
        self._entries = {}

    def at_breakpoints(self, model, blocks, minimum, now_s):
        """Anthropic's: only a breakpoint writes, and each looks back a little way for an earlier write."""
        prefixes = list(_prefixes(model, blocks))
        marked = [i for i, block in enumerate(blocks) if block.breakpoint and prefixes[i][1] >= minimum]
        reachable = [prefixes[i] for end in marked for i in range(max(0, end - LOOKBACK_BLOCKS + 1), end + 1)]
        read = cached = self._longest(reachable, now_s)
        written_1h = 0
        for index in marked:
            (digest, tokens), life = prefixes[index], blocks[index].breakpoint
            self._entries[digest] = now_s, LIFE_S[life]
            written_1h += max(0, tokens - cached) if life == "1h" else 0
            cached = max(cached, tokens)
        return Tokens(prefixes[-1][1] - cached, read, cached - read, written_1h)

    def automatic(self, model, blocks, minimum, now_s, *, bills_writes=False):
        """OpenAI's: every prompt is kept, and the longest shared prefix is read."""
        prefixes = list(_prefixes(model, blocks))
        total, kept = prefixes[-1][1], [prefix for prefix in prefixes if prefix[1] >= minimum]
        read = self._longest(kept, now_s)
        self._entries |= {digest: (now_s, LIFE_S["30m" if bills_writes else "5m"]) for digest, _ in kept}
        written = total - read if kept and bills_writes else 0
        return Tokens(total - read - written, read, written)

    def _longest(self, prefixes, now_s):
        """The tokens of the longest prefix that is held. Reading it renews it."""
        for digest, tokens in sorted(prefixes, key=lambda prefix: -prefix[1]):
            used_s, life_s = self._entries.get(digest, (now_s, 0))
            if now_s - used_s < life_s:
                self._entries[digest] = now_s, life_s
                return tokens
        return 0


def uncached(blocks):
    return Tokens(plain=sum(block.tokens for block in blocks))
