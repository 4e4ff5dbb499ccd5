"""Sorting a provider's errors into the caller's fault, a failed generation and unavailable."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from serve_app.core.call import Failure
from serve_app.core.errors import PROMPT_TOO_LONG

# The gate that each failed generation counts against.
FAILED_GENERATIONS = {
    "tool_use_failed": "tool_args",
    "bad_tool_call": "tool_args",
    "json_validate_failed": "schema",
    "output_limit_reached": "truncated",
    "generation_failed": "truncated",
}
_OUT_OF_MONEY = re.compile(r"insufficient_quota|credit_balance|spend_limit|usage_limit|billing_error")
_SAYS_OUT_OF_MONEY = re.compile(r"Your credit balance|You have reached your .*(usage|spend) limit")
_SAYS_BAD_REASONING = re.compile(
    r"thinking.? block|thinking\.signature|thinking.{0,99}cannot be modified|redacted_thinking"
    r"|invalid .?signature.? in|thought.signature|encrypted.content|required .?reasoning.? item",
    re.IGNORECASE,
)
_SAYS_TOO_LONG = re.compile(
    r"(prompt|input) is too long|maximum context length|exceeds the (maximum number of tokens|context window)",
    re.IGNORECASE,
)
_CALLERS_STATUSES = (400, 413, 422)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
# What an error inside a 200 is called when the prompt, or an image in it, is at fault.
_PROMPT_CODES = re.compile(r"context_length_exceeded|invalid_prompt|\w+_policy|(\w+_)?image(_\w+)?")

TIMED_OUT = Failure("unavailable", 504, "timeout", "The model took too long.", billed=True)
UNREACHABLE = Failure("unavailable", 502, "unreachable", "The model cannot be reached.", temporary=True)
BROKEN_OFF = Failure(
    "unavailable", 502, "broken_off", "The model's reply broke off.", billed=True, temporary=True
)
NOT_SIGNED_IN = Failure(
    "unavailable",
    502,
    "provider_sign_in",
    "The gateway could not get credentials for the provider.",
    temporary=True,
)
UNREADABLE = Failure("unavailable", 502, "unreadable", "The model's reply could not be read.", billed=True)
TOO_MANY_VECTORS = Failure(
    "caller",
    413,
    "reply_too_large",
    "The vectors are too large: send fewer inputs, or ask for base64.",
    billed=True,
)
ENDED_IN_ERROR = Failure("generation", 502, "generation_failed", "The provider discarded its model's answer.")
TOLD_TO_WAIT = Failure(
    "unavailable", 429, "retry_after", "The provider has asked for a pause.", temporary=True
)
CIRCUIT_OPEN = Failure("unavailable", 503, "circuit_open", "The model has been failing.")


def suggests_outage(failure: Failure) -> bool:
    """A server that refuses a request, or begins an answer, is alive."""
    return failure == TIMED_OUT or (failure.temporary and failure.status >= 500 and not failure.billed)


def refuses_reasoning(failure: Failure) -> bool:
    """Whether the provider could not verify reasoning state in the history, as when another wrote it."""
    return (
        failure.fault == "caller" and not failure.billed and bool(_SAYS_BAD_REASONING.search(failure.message))
    )


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif (value := headers["retry-after"])[0].isalpha():
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        else:
            seconds = float(value)
    except (LookupError, ValueError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def _status_within(error: Mapping[str, Any]) -> int:
    """The status that an error inside a 200 stands for."""
    for name in ("status_code", "status", "code"):
        if isinstance(status := error.get(name), int) and 400 <= status < 600:
            return status
    for name in (str(error.get("code")), str(error.get("type"))):
        if status := _STATUS_OF_TYPE.get(name) or (_PROMPT_CODES.fullmatch(name[:64]) and 400):
            return status
    return 502


def classify(status: int, body: Any, headers: Mapping[str, str]) -> Failure:
    """`body` is the decoded error reply or event, with our key already blanked."""
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if isinstance(body, dict) and body.get("type") == "response.failed":
        body = body.get("response")
    error = body.get("error", body) if isinstance(body, dict) else {}
    error = error if isinstance(error, dict) else {"message": error}
    message = str(error.get("message") or f"The provider answered {status}.")[:2000]
    named = error.get("code") if isinstance(error.get("code"), str) else error.get("type")
    code = named if isinstance(named, str) and re.fullmatch(r"\w{1,48}", named) else f"http_{status}"
    began = status == 200
    status = _status_within(error) if began else status
    # Some refusals come after the 200, though the model never ran. Tokens that did arrive are priced anyway.
    billed = began and status != 429 and not _PROMPT_CODES.fullmatch(code)

    if "max_tokens or model output limit was reached" in message:
        code = "output_limit_reached"
    if code in FAILED_GENERATIONS:
        return Failure("generation", 400, code, message, billed=True)
    signs = f"{code} {error.get('type')} {error.get('details')}"
    if status == 402 or _OUT_OF_MONEY.search(signs) or _SAYS_OUT_OF_MONEY.match(message):
        return Failure(
            "unavailable", 503, "provider_quota", "The gateway's account with the provider is at its limit."
        )
    if status in (401, 403) or "API key not valid" in message:
        return Failure("unavailable", 502, "provider_auth", "The provider refused the gateway's credentials.")
    if status in _CALLERS_STATUSES:
        param = error["param"] if isinstance(error.get("param"), str) else None
        code = PROMPT_TOO_LONG if _SAYS_TOO_LONG.search(message) else code
        return Failure("caller", status, code, message, param, billed=billed)
    return Failure(
        "unavailable",
        429 if status == 429 else 503 if status in (503, 529) else 502,
        code,
        message,
        billed=billed,
        temporary=(status in (408, 409, 429) or status >= 500) and headers.get("x-should-retry") != "false",
        retry_after_s=retry_after_s(headers),
    )
