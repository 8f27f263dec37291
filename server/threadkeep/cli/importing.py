"""`threadkeep import`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo

import typer
from rich.progress import DownloadColumn

from threadkeep.cli.common import configured_database, counted, err, out, printable, progress_bar
from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.objects import Imported, ImportPreview, Speaker

if TYPE_CHECKING:
    from threadkeep.formats.importing import Importer
    from threadkeep.formats.reading import FileReader

commands = typer.Typer()


@commands.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", readable=False)],
    assistant: Annotated[
        list[str] | None, typer.Option(help="A transcript's speaker who is the assistant. May be repeated.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as big5 or gbk. By default, detected.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="For times that name no zone. By default, THREADKEEP_TIMEZONE.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="Where a file's own dates do not settle it.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="The user of the new conversations.")] = None,
    owner: Annotated[str, typer.Option(help="Whose keys reach them.")] = "default",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what is found, and store nothing.")
    ] = False,
) -> None:
    """Import transcripts, and exports from assistants, messengers, meeting programs or threadkeep."""
    from threadkeep.formats.chats import UnclearAssistantError
    from threadkeep.formats.importing import Importer
    from threadkeep.formats.reading import FileReader
    from threadkeep.store.audit.events import Actor

    has_failed = False
    with configured_database() as database:
        for path in files:
            assistants = list(assistant or ())
            added: list[str] = []
            while True:
                reader = FileReader(assistants, encoding, timezone or database.default_zone, date_order)
                importer = Importer(database, Actor(owner), reader, user)
                try:
                    if dry_run:
                        _preview(importer, reader, path)
                    else:
                        _import(importer, reader, path, added)
                except (ThreadkeepError, OSError) as error:
                    if isinstance(error, UnclearAssistantError) and (chosen := _ask(path, error.speakers)):
                        assistants += chosen
                        continue
                    cause = f"{error.strerror}." if isinstance(error, OSError) and error.strerror else error
                    err.print(printable(f"{path}: {cause}"), style="red")
                    has_failed = True
                break
    if has_failed:
        raise typer.Exit(1)


def _import(importer: "Importer", reader: "FileReader", path: Path, added: list[str]) -> None:
    """`added` lasts across the tries at one file."""
    try:
        with _reading(reader, path) as file:
            for conversation in importer.run(file, path.name):
                print(conversation.id, flush=True)
                added.append(conversation.id)
    except ThreadkeepError:
        _index(importer)
        raise
    outcome = importer.outcome
    known = len(set(outcome.existing).difference(added))
    before = f"; {known:,} imported before" if known else ""
    for line in (f"{path}: imported {counted(len(added), 'conversation')}{before}.", *_remarks(outcome)):
        err.print(printable(line))
    _index(importer)


def _index(importer: "Importer") -> None:
    with progress_bar() as progress:
        for conversation_id in progress.track(importer.unindexed, description="Indexing for search"):
            importer.index(conversation_id)


def _preview(importer: "Importer", reader: "FileReader", path: Path) -> None:
    with _reading(reader, path) as file:
        outcome = importer.preview(file, path.name)
    assert outcome.preview
    known = f"; {len(outcome.existing):,} imported before" if outcome.existing else ""
    lines = (
        f"{path}: would import {counted(outcome.preview.new, 'conversation')}{known}.",
        *_described(outcome.preview, reader.zone),
        *_remarks(outcome),
    )
    out.print(printable("\n".join(lines)))
    if outcome.preview.fault:
        raise InvalidRequestError(outcome.preview.fault)


@contextmanager
def _reading(reader: "FileReader", path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file, progress_bar(DownloadColumn()) as progress:
        task = progress.add_task(printable(path.name), total=None)
        reader.on_progress = lambda done, total: progress.update(task, completed=done, total=total)
        yield file


def _described(preview: ImportPreview, zone: ZoneInfo) -> Iterator[str]:
    def when(moment: datetime) -> str:
        return moment.astimezone(zone).isoformat(" ", "minutes")[:16]

    def who(speaker: Speaker) -> str:
        role = f"{speaker.role}, " if speaker.name and not preview.assistant_choices else ""
        return f"{speaker.name or speaker.role} ({role}{counted(speaker.messages, 'message')})"

    yield f"  Format:   {', '.join(preview.formats.values())}"
    if preview.speakers:
        yield f"  Speakers: {', '.join(map(who, preview.speakers))}"
    first, last = preview.first_at, preview.last_at
    yield f"  Dates:    {f'{when(first)} to {when(last)} ({zone})' if first and last else 'none in the file'}"
    if preview.title:
        yield f"  Title:    {preview.title}"
    for line in preview.lines:
        stamp = f"{when(line.created_at)}  " if line.created_at else ""
        yield f"    {stamp}{line.name or line.role}: {line.content}"
    if preview.assistant_choices:
        yield f"  Say who the assistant is with --assistant NAME: {', '.join(preview.assistant_choices)}."


def _remarks(outcome: Imported) -> Iterator[str]:
    yield from (f"  It held a profile, which went to {user}." for user in outcome.profiles)
    yield from (f"  Skipped or altered {what}: {count:,}" for what, count in outcome.skipped.items())
    yield from (f"  {note}" for note in outcome.notes)


def _ask(path: Path, speakers: Sequence[str]) -> list[str]:
    """Nobody, away from a terminal."""
    if not (speakers and sys.stdin.isatty() and sys.stderr.isatty()):
        return []
    names = {str(number): name for number, name in enumerate(speakers, 1)}
    err.print(printable(f"{path}: whose part will the model take?"))
    for number, name in names.items():
        err.print(printable(f"  {number}. {name}"))
    while True:
        err.print("One number or several, or Enter to leave the file out: ", end="")
        numbers = sys.stdin.readline().replace(",", " ").split()
        if names.keys() >= set(numbers):
            return [names[number] for number in numbers]
