"""The one error tree. Each class has the API's stable code and its HTTP status."""

from typing import ClassVar, Literal

from threadkeep.objects import Error, ErrorDetail

ProviderReason = Literal[
    "rate_limit",
    "quota",
    "bad_key",
    "forbidden",
    "bad_request",
    "unknown_model",
    "too_large",
    "overloaded",
    "timeout",
    "unreachable",
    "bad_answer",
    "filtered",
    "no_tools",
    "no_images",
    "no_image_urls",
    "failed",
]


class ThreadkeepError(Exception):
    """The message says what was wrong and what to do. It holds no secret and no message text."""

    code: ClassVar[str] = "internal"
    http_status: ClassVar[int] = 500
    detail: ErrorDetail | None = None

    @property
    def message(self) -> str:
        return str(self)

    def as_object(self) -> Error:
        return Error(code=self.code, message=self.message, detail=self.detail)


class InvalidRequestError(ThreadkeepError):
    code = "invalid_request"
    http_status = 422


class ContextOverflowError(ThreadkeepError):
    """Something that may not be cut does not fit the model's window."""

    code = "context_overflow"
    http_status = 422


class UnauthorizedError(ThreadkeepError):
    code = "unauthorized"
    http_status = 401


class ForbiddenError(ThreadkeepError):
    code = "forbidden"
    http_status = 403


class NotFoundError(ThreadkeepError):
    code = "not_found"
    http_status = 404


class ConflictError(ThreadkeepError):
    code = "conflict"
    http_status = 409


class TooLargeError(ThreadkeepError):
    code = "too_large"
    http_status = 413


class RateLimitedError(ThreadkeepError):
    code = "rate_limited"
    http_status = 429


class ProviderError(ThreadkeepError):
    code = "provider_error"
    http_status = 502

    def __init__(self, *args: object, reason: ProviderReason = "failed", **named: object) -> None:
        super().__init__(*args, **named)
        self.detail = ErrorDetail(reason=reason)


class UnavailableError(ThreadkeepError):
    """The server or its database cannot serve this now. Trying again later can help."""

    code = "unavailable"
    http_status = 503


class ConfigurationError(ThreadkeepError):
    """A setting or the installation is wrong, and the operator must change it."""


def no_such_conversation() -> NotFoundError:
    """The same words whether it is missing or another owner's, so that ids cannot be probed."""
    return NotFoundError("There is no such conversation. Check its id.")


def error_from(error: Error) -> ThreadkeepError:
    """The exception for an error that was stored or received."""
    kinds = {kind.code: kind for kind in ThreadkeepError.__subclasses__() if "code" in vars(kind)}
    raised = kinds.get(error.code, ThreadkeepError)(error.message)
    raised.detail = error.detail
    return raised


def public_error(error: Exception) -> ThreadkeepError:
    """What a caller may be told. The text of an unexpected exception is not safe to show."""
    if isinstance(error, ThreadkeepError):
        return error
    return ThreadkeepError("The server met a fault of its own. Its log says where.")
