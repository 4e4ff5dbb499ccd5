"""What a finished call cost, from whatever its provider says that can be believed."""

from typing import NamedTuple

from serve_app.core.answer import Completion
from serve_app.core.request import Json
from serve_app.core.usage import Usage, count_tokens
from serve_app.dialects.base import Dialect
from serve_app.dialects.messages.usage import is_free
from serve_app.dialects.reading import DIALECTS
from serve_app.dialects.responses.reply import is_call
from serve_app.providers.model import Model

# Ten times the longest context, and more than filling that at the highest price.
_MOST_TOKENS = 10**8
_MOST_USD = 10**4


class Bill(NamedTuple):
    usage: Usage
    cost_usd: float
    estimated: bool


def believable(dialect: Dialect, reported: Json | None) -> Usage | None:
    """None if there are no counts, or any of them is no number or is past all reason."""
    if not reported:
        return None
    try:
        usage = dialect.read_usage(reported)
    except (ValueError, TypeError, AttributeError, OverflowError):
        return None
    return usage if max(usage.input_tokens, usage.output_tokens) <= _MOST_TOKENS else None


def _written_tokens(completion: Completion) -> int:
    dialect = DIALECTS[completion.dialect]
    said = dialect.said_in(dialect.events_of(completion.body))
    return count_tokens(said.text + said.unseen)


def _has_unpriced_parts(body: Json, usage: Json) -> bool:
    """Audio, hosted tools and any further model that the provider asked have rates that are not applied."""
    details = (usage.get(f"{side}_tokens_details") or {} for side in ("prompt", "completion"))
    return (
        any(each.get("audio_tokens") for each in details)
        or any((usage.get("server_tool_use") or {}).values())
        or any(each.get("type") not in ("message", "compaction") for each in usage.get("iterations") or ())
        or any(item["type"].endswith("_call") and not is_call(item) for item in body.get("output") or ())
    )


def bill(model: Model, completion: Completion, input_tokens: int) -> Bill:
    """Counts that are missing are estimated, flagged, and written into the reply."""
    dialect, body = DIALECTS[completion.dialect], completion.body
    usage = believable(dialect, body.setdefault("usage", None))
    if usage is None or not usage.input_tokens:
        costs = body["usage"] if usage else {}
        usage = Usage(input_tokens, (usage and usage.output_tokens) or _written_tokens(completion))
        body["usage"], estimated = dialect.write_usage(usage), True
    else:
        costs, estimated = body["usage"], False
    if is_free(body, usage):
        return Bill(usage, 0.0, estimated)
    if "cost" in costs and not (type(costs["cost"]) in (int, float) and 0 <= costs["cost"] <= _MOST_USD):
        costs = {name: value for name, value in costs.items() if name != "cost"}
        estimated = estimated or model.prices.takes_reported_cost
    estimated = estimated or _has_unpriced_parts(body, costs)
    cost_usd = model.prices.billed_usd(usage, costs, completion.service_tier)
    return Bill(usage, cost_usd, estimated or model.prices.are_guessed)
