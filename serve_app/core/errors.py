"""The errors that people see: a caller's, and an operator's."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("ray.serve")
"""Serve writes this logger to each replica's own file."""
PROMPT_TOO_LONG = "context_length_exceeded"
"""OpenAI's code, which every provider's refusal of that kind is given."""


class ApiError(Exception):
    """A refusal or failure, before it is put in the shape of the caller's dialect."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        retry_after_s: float | None = None,
        final: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.param = param
        self.retry_after_s = retry_after_s
        self.final = final
        """Tells SDKs that retrying soon is useless."""


def invalid(param: str, problem: str) -> ApiError:
    return ApiError(400, "invalid_request", f"`{param}` {problem}.", param=param)


def unsupported(param: str, why: str = "") -> ApiError:
    message = f"`{param}` is not supported{why and ': '}{why}."
    return ApiError(400, "unsupported_parameter", message, param=param)


@contextmanager
def blaming_the_request() -> Iterator[None]:
    """Around reading or translating a request, whose inner fields are checked only by being read."""
    try:
        yield
    except KeyError as missing:
        raise ApiError(400, "invalid_request", f"The field {missing} is missing.") from None
    except (TypeError, AttributeError) as error:
        raise ApiError(400, "invalid_request", f"A field has the wrong type: {error}.") from None


class UserError(Exception):
    """A wrong config, file or option. The message names it, and is shown without a traceback."""


def needs_extra(name: str) -> str:
    return f"needs the `{name}` extra: run `pip install '.[{name}]'` in hintgate's folder"


def log_crash(error: Exception) -> None:
    """Says where, but leaves out the message, which could quote a prompt."""
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
