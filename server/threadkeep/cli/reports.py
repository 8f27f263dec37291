"""`threadkeep report`."""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from threadkeep.bodies import MAX_CRITERIA, NewReport
from threadkeep.cli.common import configured_database, err, new_file, out, printable, progress_bar
from threadkeep.errors import InvalidRequestError, error_from
from threadkeep.objects import Report, new_id
from threadkeep.settings import load_settings

if TYPE_CHECKING:
    from threadkeep.store.db.database import Database

commands = typer.Typer()


@commands.command()
def report(
    conversation_id: Annotated[str, typer.Argument(metavar="ID")],
    template: Annotated[
        str, typer.Option(help="resume-review, scorecard, recap or one of your own.")
    ] = "recap",
    criterion: Annotated[list[str] | None, typer.Option(help="For a scorecard. May be repeated.")] = None,
    language: Annotated[str | None, typer.Option(help="Such as en or zh-TW. By default, the text's.")] = None,
    key: Annotated[
        str | None, typer.Option(help="Of an earlier report with this template, to print it or try it again.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--out", dir_okay=False, help="A .md or .html file. By default, it is printed."),
    ] = None,
) -> None:
    """Have the model write a report with checked quotes, and store it."""
    from threadkeep.formats.report import report_file

    try:
        request = NewReport(
            template=template, criteria=criterion, language=language, key=key or new_id("k", 4)
        )
    except ValidationError:
        raise InvalidRequestError(
            f"Give at most {MAX_CRITERIA} criteria, and keep each option to 1 to 256 characters."
        ) from None
    with configured_database() as database:
        written = asyncio.run(_write(database, conversation_id, request))
        if written.error:
            err.print(printable(f"To go on from where it stopped, add --key {written.key}"))
            raise error_from(written.error)
        is_html = file and file.suffix.lower() in (".html", ".htm")
        text = report_file(database, conversation_id, None, written.id, "html" if is_html else "markdown")
    if file is None:
        out.print(printable(text), end="")
        return
    with new_file(file) as draft:
        draft.write_text(text, encoding="utf-8")
    err.print(printable(f"Wrote {file}."))


async def _write(database: "Database", conversation_id: str, request: NewReport) -> Report:
    from threadkeep.providers.catalog import Models
    from threadkeep.service.reports.reporter import Reporter
    from threadkeep.store.audit.events import Actor
    from threadkeep.store.conversations.records import get_conversation

    settings = load_settings()
    actor = Actor((await database.read(get_conversation, conversation_id)).owner)
    async with (
        aclosing(Models(settings)) as models,
        aclosing(Reporter(settings, database, models)) as reporter,
    ):
        await models.start()
        reporter.start(only_in=conversation_id)
        report_id = await reporter.begin(conversation_id, actor, request)
        with progress_bar() as progress:
            bar = progress.add_task("Reading", total=None)
            while True:
                written = await reporter.wait(conversation_id, report_id, 1)
                if written.status != "running":
                    return written
                progress.update(bar, completed=written.progress.done, total=written.progress.total)
