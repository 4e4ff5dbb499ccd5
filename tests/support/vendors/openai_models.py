"""What OpenAI's models take, and how they cache, in either API."""

import json
import re

from tests.support.vendors.billing import uncached

SAMPLING = {
    "temperature",
    "top_p",
    "presence_penalty",
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "top_logprobs",
}
_EFFORTS = {
    r"gpt-4": ("none", ""),
    r"gpt-6(\.\d)?-astra|gpt-6\.[12]-sol": ("medium", "low medium high xhigh max"),
    r"gpt-5\.[124]": ("none", "none low medium high xhigh"),
    r"gpt-(5\.|6)": ("medium", "none low medium high xhigh max"),
    r"gpt-5": ("medium", "minimal low medium high"),
    r"": ("medium", "low medium high"),
}
"""The effort when none is given, and those that may be."""


def _efforts(model):
    return next(row for pattern, row in _EFFORTS.items() if re.match(pattern, model))


def reasons(model, effort):
    return (effort or _efforts(model)[0]) != "none"


def problems(body, effort):
    if effort and effort not in _efforts(body["model"])[1].split():
        yield f"reasoning effort {effort} is not supported with this model"
    if reasons(body["model"], effort):
        yield from (f"{name} is not supported while reasoning" for name in sorted(SAMPLING & body.keys()))
    if "metadata" in body and not all(isinstance(value, str) for value in body["metadata"].values()):
        yield "metadata holds only strings"
    for name in ("prompt_cache_key", "safety_identifier", "user"):
        if len(body.get(name) or "") > 64:
            yield f"{name} is longer than 64 characters"


def input_tokens(vendor, body, blocks):
    is_explicit = body.get("prompt_cache_options", {}).get("mode") == "explicit"
    if is_explicit and '"prompt_cache_breakpoint"' not in json.dumps(body):
        return uncached(blocks)
    bills_writes = bool(re.match(r"gpt-(5\.6|6)", body["model"]))
    return vendor.cache.automatic(body["model"], blocks, 1024, vendor.now_s, bills_writes=bills_writes)
