"""A typed client for a threadkeep server, blocking or asynchronous. It loads none of the server."""

from threadkeep.client.asynchronous import AsyncClient, AsyncReplyStream
from threadkeep.client.blocking import Client, ReplyStream
from threadkeep.errors import (
    ConflictError,
    ContextOverflowError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    ProviderError,
    RateLimitedError,
    ThreadkeepError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
)
from threadkeep.objects import Conversation, Document, Message, Receipt, Statement, Summary

__all__ = [
    "AsyncClient",
    "AsyncReplyStream",
    "Client",
    "ConflictError",
    "ContextOverflowError",
    "Conversation",
    "Document",
    "ForbiddenError",
    "InvalidRequestError",
    "Message",
    "NotFoundError",
    "ProviderError",
    "RateLimitedError",
    "Receipt",
    "ReplyStream",
    "Statement",
    "Summary",
    "ThreadkeepError",
    "TooLargeError",
    "UnauthorizedError",
    "UnavailableError",
]
