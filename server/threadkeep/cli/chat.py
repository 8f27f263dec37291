"""`threadkeep chat`."""

import re
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Unpack

import typer

from threadkeep.bodies import MAX_SEQ
from threadkeep.cli.common import counted, err, printable
from threadkeep.client import Client, Conversation, Message, ThreadkeepError, UnavailableError
from threadkeep.client.calls import SendFields
from threadkeep.client.wire import DEFAULT_URL
from threadkeep.context.pictures import marked
from threadkeep.errors import InvalidRequestError
from threadkeep.frames import WaitState
from threadkeep.objects import Role

commands = typer.Typer()

_SHOWN_ON_RESUME = 6
# Any other line is a message, whatever it starts with. One more slash makes a message of these too.
_COMMAND = re.compile(r"/+(edit(\s.*)?|regenerate\s*|undo\s*)", re.DOTALL)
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
        _note("/edit changes your last message, /regenerate asks again, and /undo takes either back.")
        _note("To send one of those as text, double its slash.")
        session = _Chat(client, conversation.id)
        try:
            for line in session.typed_lines():
                if line.strip():
                    session.take(line)
                    conversation = _show_folds(client, conversation)
        finally:
            _note(f"To come back: threadkeep chat {conversation.id}")


class _Chat:
    """Acts on what is typed."""

    def __init__(self, client: Client, conversation_id: str) -> None:
        self._client = client
        self._id = conversation_id
        self._prefilled = ""
        # The epoch and last seq at which the person knows all that an undo takes away.
        self._undo_is_clear_at: tuple[int, int] | None = None

    def typed_lines(self) -> Iterator[str]:
        if not sys.stdin.isatty():
            yield from (line.rstrip("\r\n") for line in sys.stdin)
            return
        from prompt_toolkit import PromptSession

        session: PromptSession[str] = PromptSession("you> ")
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                prefilled, self._prefilled = self._prefilled, ""
                yield session.prompt(default=prefilled)

    def take(self, line: str) -> None:
        try:
            if not _COMMAND.fullmatch(line):
                _take_turn(self._client, self._id, line)
            elif line.startswith("//"):
                _take_turn(self._client, self._id, line[1:])
            elif line.startswith("/edit"):
                self._edit(line.removeprefix("/edit").strip())
            elif line.startswith("/regenerate"):
                self._regenerate()
            else:
                self._undo()
        except UnavailableError:
            raise
        except ThreadkeepError as refusal:
            err.print(printable(refusal.message), style="red")

    def _edit(self, content: str) -> None:
        epoch, old = self._last("user")
        if not content:
            _note("Write the new text after /edit.")
            self._prefilled = f"/edit {old.content}"
            return
        reply = _take_turn(
            self._client,
            self._id,
            content,
            replaces=old.seq,
            epoch=epoch,
            images=[each for each in old.images if ":" not in each],
        )
        self._offer_undo(epoch, reply)

    def _regenerate(self) -> None:
        epoch, old = self._last("assistant")
        reply = _take_turn(self._client, self._id, None, replaces=old.seq, epoch=epoch)
        if reply.content or self._client.conversation(self._id).last_seq > reply.seq:
            self._offer_undo(epoch, reply)
        else:
            self._client.unrewind(self._id, epoch + 1)
            _note("(No new reply came, so the old one is back.)")
            _show_messages(self._client, self._id, 1)

    def _offer_undo(self, epoch: int, reply: Message) -> None:
        self._undo_is_clear_at = (epoch + 1, reply.seq)
        _note("(/undo takes this back.)")

    def _undo(self) -> None:
        now = self._client.conversation(self._id)
        if now.epoch and (now.epoch, now.last_seq) != self._undo_is_clear_at:
            self._undo_is_clear_at = (now.epoch, now.last_seq)
            _note("This undoes the latest edit, and drops all that was said since. To go on, /undo again.")
            return
        self._client.unrewind(self._id, now.epoch)
        _note("(Undone. The chat now ends with this.)")
        _show_messages(self._client, self._id, 2)

    def _last(self, role: Role) -> tuple[int, Message]:
        epoch = self._client.conversation(self._id).epoch
        for message in reversed(self._client.messages(self._id, before=MAX_SEQ).data):
            if message.role == role:
                return epoch, message
        raise InvalidRequestError(f"The {role} has said nothing that could be replaced.")


def _take_turn(
    client: Client, conversation_id: str, content: str | None, **fields: Unpack[SendFields]
) -> Message:
    stream = client.stream(conversation_id, content, on_wait=lambda state: _note(_WAITS[state]), **fields)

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
    finally:
        signal.signal(signal.SIGINT, usual)
    print(flush=True)
    _show_ending(stream.reply)
    return stream.reply


def _show_ending(reply: Message) -> None:
    if reply.status != "complete":
        _note(f"({reply.status}: {reply.error.message})" if reply.error else f"({reply.status})")


def _show_the_past(client: Client, conversation: Conversation) -> None:
    if conversation.summary.version:
        _note(f"{_coverage(conversation)} To read it: threadkeep summary {conversation.id}")
    _show_messages(client, conversation.id, _SHOWN_ON_RESUME)


def _show_messages(client: Client, conversation_id: str, count: int) -> None:
    for message in client.messages(conversation_id, before=MAX_SEQ, limit=count).data:
        if message.role == "user":
            print(printable(f"you> {marked(message.content, message.images)}"), flush=True)
        elif message.role == "tool":
            _note(f"(A tool returned {counted(len(message.content), 'character')}.)")
        elif message.content or not message.tool_calls:
            print(printable(message.content), flush=True)
        for call in message.tool_calls:
            _note(f"(Called {call.name}.)")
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
