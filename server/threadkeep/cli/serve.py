"""`threadkeep serve`."""

import asyncio
import gc
import sys
from contextlib import suppress
from typing import Annotated

import typer

from threadkeep.cli.common import err
from threadkeep.logs import configure_logs
from threadkeep.settings import DEFAULT_MODEL, Settings, load_settings

commands = typer.Typer()

_TRIAL_NOTICE = """\
The built-in model is only for trying things out: it is tiny, speaks simple English and makes things up.
To use a better one, set THREADKEEP_MODEL, for example to ollama:llama3.2 or openai:gpt-4.1-mini."""


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Migrate the database, then serve the API and the page."""
    from uvicorn.loops.auto import auto_loop_factory

    settings = load_settings()
    configure_logs(settings.log_level)
    _tune_process()
    if settings.model == DEFAULT_MODEL:
        err.print(_TRIAL_NOTICE, style="yellow")
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(_serve(settings, host, port))


async def _serve(settings: Settings, host: str, port: int) -> None:
    from threadkeep.api.server import open_server

    async with open_server(settings, host, port) as server:
        err.print(f"threadkeep is serving {settings.model} at {server.url}")
        # What start-up made lasts as long as the process, so the collector need not walk it again.
        gc.freeze()
        await server.run_until_stopped()


def _tune_process() -> None:
    # A store thread needs the interpreter back after every row, and by default waits 5 ms for a busy thread.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(10_000)
    # Each socket is a file, and the usual soft limit is about a thousand.
    with suppress(ImportError, ValueError):
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
