"""`threadkeep chat`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from threadkeep.bodies import MAX_SEQ
from threadkeep.cli.common import err, printable
from threadkeep.client import Client, Conversation, Message, ThreadkeepError, UnavailableError
from threadkeep.client.wire import DEFAULT_URL
from threadkeep.frames import WaitState

commands = typer.Typer()

_SHOWN_ON_RESUME = 6
_WAITS: dict[WaitState, str] = {
    "summarizing": "(waiting for the summary)",
    "retrying": "(asking the provider again)",
    "thinking": "(thinking)",
}


@commands.command()
def chat(
    conversation_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="One to resume.")] = None,
    url: Annotated[str, typer.Option(envvar="THREADKEEP_URL", help="The server.")] = DEFAULT_URL,
    key: Annotated[str | None, typer.Option(envvar="THREADKEEP_KEY", help="If the server needs one.")] = None,
    system: Annotated[str | None, typer.Option(help="The system prompt of a new conversation.")] = None,
) -> None:
    """Chat with a running server. Ctrl-C stops a reply, and Ctrl-D leaves."""
    if conversation_id and system:
        raise typer.BadParameter("it is for a new conversation, so give no id", param_hint="--system")
    with Client(url, key) as client:
        if conversation_id:
            conversation = client.conversation(conversation_id)
            _show_the_past(client, conversation)
        else:
            conversation = client.create_conversation(system=system)
        _note(f"Conversation {conversation.id}. Ctrl-C stops a reply, and Ctrl-D leaves.")
        try:
            for line in _typed_lines():
                if line.strip():
                    _take_turn(client, conversation.id, line)
                    conversation = _show_folds(client, conversation)
        finally:
            _note(f"To come back: threadkeep chat {conversation.id}")


def _typed_lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from (line.rstrip("\r\n") for line in sys.stdin)
        return
    from prompt_toolkit import PromptSession

    session: PromptSession[str] = PromptSession("you> ")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield session.prompt()


def _take_turn(client: Client, conversation_id: str, content: str) -> None:
    stream = client.stream(conversation_id, content, on_wait=lambda state: _note(_WAITS[state]))

    # A handler, not KeyboardInterrupt, so that the stream goes on to the reply's stored end.
    def cancel(*_: object) -> None:
        if not stream.is_acknowledged:
            raise KeyboardInterrupt
        signal.signal(signal.SIGINT, usual)
        client.cancel(conversation_id, stream.reply.seq)

    usual = signal.signal(signal.SIGINT, cancel)
    try:
        for text in stream:
            print(printable(text), end="", flush=True)
    except UnavailableError:
        raise
    except ThreadkeepError as refusal:
        err.print(printable(refusal.message), style="red")
        return
    finally:
        signal.signal(signal.SIGINT, usual)
    print(flush=True)
    _show_ending(stream.reply)


def _show_ending(reply: Message) -> None:
    if reply.status != "complete":
        _note(f"({reply.status}: {reply.error.message})" if reply.error else f"({reply.status})")


def _show_the_past(client: Client, conversation: Conversation) -> None:
    if conversation.summary.version:
        _note(f"{_coverage(conversation)} To read it: threadkeep summary {conversation.id}")
    for message in client.messages(conversation.id, before=MAX_SEQ, limit=_SHOWN_ON_RESUME).data:
        print(printable(f"you> {message.content}" if message.role == "user" else message.content), flush=True)
        _show_ending(message)


def _show_folds(client: Client, before: Conversation) -> Conversation:
    now = client.conversation(before.id)
    if now.summary.version != before.summary.version:
        _note(f"({_coverage(now)})")
    if now.summary.pending:
        _note("(Folding older messages into the summary.)")
    elif now.summary.last_error and now.summary.last_error != before.summary.last_error:
        _note(f"(The last fold failed: {now.summary.last_error.message})")
    return now


def _coverage(conversation: Conversation) -> str:
    summary = conversation.summary
    return f"Summary version {summary.version} covers messages 1 to {summary.through_seq}."


def _note(text: str) -> None:
    err.print(printable(text), style="dim")
