"""The blocking client."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Concatenate, ParamSpec, Self, TypeVar, Unpack

import httpx

from threadkeep.client import calls
from threadkeep.client.functions import Function, Toolbox
from threadkeep.client.looping import MAX_STEPS, Loop, stored_results
from threadkeep.client.parsing import Shape, instance_in
from threadkeep.client.progress import TurnProgress
from threadkeep.client.wire import DEFAULT_URL, Call, connection_options, error_in, reaching
from threadkeep.errors import UnavailableError
from threadkeep.frames import WaitState
from threadkeep.objects import Message

P = ParamSpec("P")
T = TypeVar("T")


class ReplyStream(TurnProgress[httpx.Client]):
    """Yields each piece of a reply's text once. Leaving the loop early does not stop the reply."""

    def __iter__(self) -> Iterator[str]:
        while not self.is_final:
            fault = None
            try:
                with reaching(self._http.base_url), self._http.stream(**self._request()) as response:
                    if not response.is_success:
                        response.read()
                        raise error_in(response)
                    for line in response.iter_lines():
                        if text := self._new_text(line):
                            yield text
            except UnavailableError as error:
                fault = error
            time.sleep(self._pause_after(fault))


def _method(describe: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = describe(*args, **kwargs)
        with reaching(self._http.base_url), call.arguments() as arguments:
            return call.answer(self._http.request(**arguments))

    method.__name__, method.__doc__ = describe.__name__, describe.__doc__
    return method


class Client:
    """A turn is sent again, under its key, until the server has been away for `reconnect_seconds`."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        key: str | None = None,
        *,
        timeout: float = 300,
        reconnect_seconds: float = 60,
    ) -> None:
        self._http = httpx.Client(**connection_options(url, key, timeout))
        self._reconnect_seconds = reconnect_seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def stream(
        self,
        id: str,
        content: str | None = None,
        *,
        on_wait: Callable[[WaitState], None] | None = None,
        **fields: Unpack[calls.SendFields],
    ) -> ReplyStream:
        """A turn, which is sent when the loop over it starts. With no `content`, the assistant speaks.

        `replaces` is the seq of a user message to edit or, with no `content`, of a reply to regenerate.
        """
        return ReplyStream(self._http, id, content, fields, self._reconnect_seconds, on_wait)

    def send(self, id: str, content: str | None = None, **fields: Unpack[calls.SendFields]) -> Message:
        """A turn's final reply, whatever its status."""
        stream = self.stream(id, content, **fields)
        for _ in stream:
            pass
        return stream.reply

    def run(
        self,
        id: str,
        content: str | None = None,
        *,
        functions: Iterable[Function],
        max_steps: int = MAX_STEPS,
        parallel: bool = True,
        **fields: Unpack[calls.RunFields],
    ) -> Message:
        """As `send`, and runs the functions that the model calls, for at most `max_steps` rounds.

        Run again under the same `key`, it repeats no call whose result is stored.
        """
        toolbox = Toolbox(functions, can_await=False, parallel=parallel)
        loop = Loop(toolbox.definitions, max_steps, fields)
        reply = self.send(id, content, **loop.opening)
        while loop.goes_on_after(reply):
            following = self.messages(id, after=reply.seq, limit=len(reply.tool_calls))
            while following.has_more and (left := len(reply.tool_calls) - len(following.data)):
                rest = self.messages(id, after=following.data[-1].seq, limit=left)
                following = rest.model_copy(update={"data": following.data + rest.data})
            results = stored_results(reply, following.data) or toolbox.run(reply.tool_calls)
            reply = self.send(id, **loop.step(reply, results))
        return reply

    def send_for(
        self, model: type[Shape], id: str, content: str | None = None, **fields: Unpack[calls.SendFields]
    ) -> Shape:
        """A turn whose reply is an instance of a Pydantic model. Raises unless the reply is complete."""
        fields["response_schema"] = model
        return instance_in(self.send(id, content, **fields), model)

    def ask_for(self, model: type[Shape], id: str, content: str, **fields: Unpack[calls.TurnFields]) -> Shape:
        """As `send_for`, but adds no message."""
        fields["response_schema"] = model
        return instance_in(self.ask(id, content, **fields), model)

    create_conversation = _method(calls.create_conversation)
    conversations = _method(calls.conversations)
    conversation = _method(calls.conversation)
    update_conversation = _method(calls.update_conversation)
    delete_conversation = _method(calls.delete_conversation)
    delete_user = _method(calls.delete_user)
    users = _method(calls.users)
    search = _method(calls.search)
    forget = _method(calls.forget)
    ask = _method(calls.ask)
    context = _method(calls.context)
    cancel = _method(calls.cancel)
    messages = _method(calls.messages)
    append = _method(calls.append)
    pin = _method(calls.pin)
    erase = _method(calls.erase)
    preview_erasure = _method(calls.preview_erasure)
    receipt = _method(calls.receipt)
    compact = _method(calls.compact)
    profile = _method(calls.profile)
    edit_profile = _method(calls.edit_profile)
    refresh_profile = _method(calls.refresh_profile)
    summary = _method(calls.summary)
    summaries = _method(calls.summaries)
    edit_summary = _method(calls.edit_summary)
    rewind = _method(calls.rewind)
    unrewind = _method(calls.unrewind)
    fork = _method(calls.fork)
    resume = _method(calls.resume)
    add_document = _method(calls.add_document)
    paste_document = _method(calls.paste_document)
    pin_document = _method(calls.pin_document)
    documents = _method(calls.documents)
    delete_document = _method(calls.delete_document)
    document_page = _method(calls.document_page)
    add_image = _method(calls.add_image)
    image = _method(calls.image)
    delete_image = _method(calls.delete_image)
    report = _method(calls.report)
    reports = _method(calls.reports)
    get_report = _method(calls.get_report)
    report_file = _method(calls.report_file)
    delete_report = _method(calls.delete_report)
    report_templates = _method(calls.report_templates)
    create_ticket = _method(calls.create_ticket)
    import_file = _method(calls.import_file)
    export = _method(calls.export)
    export_user = _method(calls.export_user)
    audit_report = _method(calls.audit_report)
    events = _method(calls.events)
    usage = _method(calls.usage)
    usage_by = _method(calls.usage_by)
    audit_entries = _method(calls.audit_entries)
    access = _method(calls.access)
    check_model = _method(calls.check_model)
