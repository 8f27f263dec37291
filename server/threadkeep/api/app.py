"""The web application."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from threadkeep.api import (
    audit,
    conversations,
    documents,
    images,
    messages,
    operations,
    page,
    people,
    profiles,
    reports,
    socket,
    summaries,
    transfer,
    turns,
)
from threadkeep.api.compat import chat_completions, models, responses
from threadkeep.api.compat import conversations as openai_conversations
from threadkeep.api.compat import messages as anthropic_messages
from threadkeep.api.errors import ErrorBody, install_error_handlers
from threadkeep.api.gate import Gate
from threadkeep.api.middleware import Guarded, Observed
from threadkeep.service.assembly import Service

_ROUTES = (
    conversations,
    turns,
    socket,
    messages,
    summaries,
    profiles,
    documents,
    images,
    reports,
    people,
    transfer,
    audit,
    models,
    chat_completions,
    responses,
    openai_conversations,
    anthropic_messages,
    operations,
    page,
)


def create_app(service: Service, gate: Gate) -> FastAPI:
    # Its /docs page brings its own scripts, where the usual one loads them from another host.
    app = FastAPIOffline(
        title="threadkeep",
        summary="A chat server with persistent, auditable memory.",
        version=version("threadkeep"),
        redoc_url=None,
        responses={"default": {"model": ErrorBody, "description": "An error"}},
    )
    app.state.service = service
    app.state.gate = gate
    install_error_handlers(app)
    for module in _ROUTES:
        app.include_router(module.router)
    app.mount("/assets", page.Assets(), "assets")
    # The last one added is the outermost.
    app.add_middleware(Guarded)
    app.add_middleware(Observed)
    if origins := service.settings.allowed_origins:
        exposed = ["X-Conversation-Id", "X-Request-Id", "Retry-After", "X-Should-Retry"]
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=exposed,
        )
    return app
