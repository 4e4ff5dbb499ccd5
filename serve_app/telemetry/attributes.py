"""What each span says. The `gen_ai.*` names are still moving, so they stand only here."""

from typing import Any
from urllib.parse import urlsplit

from gates.running.chain import Judgement
from serve_app.cascade.difficulty import Difficulty
from serve_app.core.call import Call, Reply
from serve_app.core.origin import Origin
from serve_app.core.receipt import Receipt, usd
from serve_app.ledger.records import SideRun
from serve_app.providers.model import Model

Attributes = dict[str, Any]

_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "bedrock": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
}


def _known(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}


def of_model(model: Model) -> Attributes:
    provider = model.server or model.settings.api
    return _known(
        {
            "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
            "gen_ai.request.model": model.settings.model,
            "server.address": urlsplit(model.settings.base_url or "").hostname,
        }
    )


def of_call(call: Call) -> Attributes:
    return _known(
        {
            "gen_ai.operation.name": "embeddings" if call.embeds else "chat",
            "hintgate.stage": call.stage,
            "hintgate.endpoint": call.endpoint,
            "hintgate.hint.form": call.hint and call.hint.form,
            "hintgate.hint.share": call.hint and call.hint.share,
            "gen_ai.request.max_tokens": call.output_cap,
            "gen_ai.request.stream": call.stream or None,
        }
    )


def of_reply(reply: Reply) -> Attributes:
    usage, completion = reply.usage, reply.completion
    return _known(
        {
            "gen_ai.response.id": completion and completion.id,
            "gen_ai.response.model": completion and completion.model,
            "gen_ai.response.finish_reasons": (
                completion and [str(a.finish_reason) for a in completion.answers]
            )
            or None,
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens or None,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens or None,
            "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens or None,
            "hintgate.cost_usd": usd(reply.cost_usd),
            "hintgate.estimated": reply.estimated or None,
            "hintgate.changes": reply.changes or None,
            "error.type": reply.failure and reply.failure.code,
        }
    )


def of_difficulty(difficulty: Difficulty) -> Attributes:
    return {"hintgate.bucket": difficulty.bucket, "hintgate.bucket.score": difficulty.score}


def of_judgements(judgements: list[Judgement]) -> Attributes:
    shown = next((judgement for judgement in judgements if judgement.gate), judgements[0])
    return _known(
        {
            "hintgate.gates.verdict": "refused" if shown.gate else "accepted",
            "hintgate.gates.passed": ",".join(shown.passed),
            "hintgate.gate": shown.gate,
            "hintgate.gate.reason": shown.reason,
            "hintgate.risk": shown.risk,
        }
    )


def of_origin(origin: Origin) -> Attributes:
    tags = {f"hintgate.tag.{name}": value for name, value in origin.tags.items()}
    return _known({"hintgate.user": origin.user, "hintgate.session": origin.session, **tags})


def of_receipt(receipt: Receipt) -> Attributes:
    return _known(
        {
            "hintgate.request_id": receipt.request_id,
            "hintgate.kind": receipt.kind,
            "hintgate.outcome": receipt.outcome,
            "hintgate.cost_usd": receipt.cost_usd,
            "hintgate.baseline_usd": receipt.baseline_usd,
            "hintgate.estimated": receipt.estimated or None,
            "hintgate.plan": receipt.plan,
            "hintgate.cached_from": receipt.cached_from,
            "hintgate.hint.decision": receipt.hint_decision,
        }
    )


def of_side_run(record: SideRun) -> Attributes:
    """Named apart from a request's, so that a search by outcome finds only what was served."""
    found = of_receipt(record.receipt) | _known({"hintgate.loss": record.example and record.example.loss})
    return {name.replace(".", f".{record.purpose}.", 1): value for name, value in found.items()}
