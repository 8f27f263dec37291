"""`threadkeep doctor`."""

import asyncio

import typer

from threadkeep.cli.common import out, printable
from threadkeep.settings import Settings, load_settings

commands = typer.Typer()


@commands.command()
def doctor() -> None:
    """Try the database and one reply, score one fold of the summariser, and say what to change."""
    if not asyncio.run(_report(load_settings())):
        raise typer.Exit(1)


async def _report(settings: Settings) -> bool:
    from threadkeep.service.checkup import check_up

    is_sound = True
    async for finding in check_up(settings):
        mark, style = ("ok", "green") if finding.is_sound else ("FAILED", "red")
        out.print(printable(f"{mark:<7}{finding.part}: {finding.text}"), style=style)
        is_sound &= finding.is_sound
    return is_sound
