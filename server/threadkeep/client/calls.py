"""The API's calls, each described once. Both clients offer them as methods."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack
from urllib.parse import urlencode

from pydantic import BaseModel

from threadkeep.client.parsing import fields_to_send, reader_of_answers
from threadkeep.client.wire import Call, conversation_path, segment
from threadkeep.objects import (
    Access,
    Answer,
    AuditEntry,
    Conversation,
    Document,
    DocumentPage,
    ErasurePreview,
    Event,
    Forgotten,
    Hit,
    Image,
    Imported,
    Message,
    ModelCheck,
    Page,
    Profile,
    Receipt,
    Report,
    ReportTemplate,
    Resume,
    Summary,
    Ticket,
    ToolDefinition,
    UsageGroup,
    UsageGrouping,
    UsageTotal,
    User,
)

Fields = Mapping[str, Any]
_CONVERSATION = Conversation.model_validate_json
_MESSAGES = Page[Message].model_validate_json
_SUMMARY = Summary.model_validate_json


class ConversationFields(TypedDict, total=False):
    title: str | None
    metadata: Fields
    system: str | None
    settings: Fields | None
    template: str | None
    variables: Fields | None


class NewConversationFields(ConversationFields, total=False):
    key: str | None
    user: str | None


class ConversationChanges(ConversationFields, total=False):
    closed: bool
    user: str


class _PromptFields(TypedDict, total=False):
    key: str
    metadata: Fields
    instructions: str | None
    passages: Sequence[str]
    images: Sequence[str]
    response_schema: Fields | type[BaseModel] | None
    tool_choice: str | Fields | None


class TurnFields(_PromptFields, total=False):
    tools: Sequence[Fields | ToolDefinition]


class RunFields(_PromptFields, total=False):
    replaces: int | None
    epoch: int | None


class SendFields(TurnFields, RunFields, total=False):
    tool_results: Sequence[Fields]


class StatementChanges(TypedDict, total=False):
    add: Sequence[Fields] | None
    replace: Sequence[Fields] | None
    remove: Sequence[str] | None
    put_back: Sequence[str] | None
    restore: int | None
    keep_corrections: bool


class ReportFields(TypedDict, total=False):
    criteria: Sequence[str] | None
    language: str | None
    key: str | None
    wait_seconds: float | None


class Paging(TypedDict, total=False):
    after: str | int | None
    limit: int


def _nothing(_: bytes) -> None:
    return None


def _period(since: datetime | None, until: datetime | None = None) -> dict[str, Any]:
    return {name: at.isoformat() for name, at in (("since", since), ("until", until)) if at}


def create_conversation(**fields: Unpack[NewConversationFields]) -> Call[Conversation]:
    """With a `key` that is in use, returns that conversation."""
    return Call("POST", "/api/conversations", _CONVERSATION, fields)


def conversations(
    *,
    user: str | None = None,
    q: str | None = None,
    metadata: Mapping[str, str | int | bool] | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    closed: bool | None = None,
    **paging: Unpack[Paging],
) -> Call[Page[Conversation]]:
    """Last active first. `q` searches titles and text. `since` and `until` bound the last activity."""
    fields = {"user": user, "q": q, "closed": closed, **_period(since, until), **paging}
    fields |= {f"metadata.{key}": value for key, value in (metadata or {}).items()}
    return Call("GET", "/api/conversations", Page[Conversation].model_validate_json, fields)


def conversation(id: str) -> Call[Conversation]:
    return Call("GET", conversation_path(id), _CONVERSATION)


def update_conversation(id: str, **changes: Unpack[ConversationChanges]) -> Call[Conversation]:
    """A field that is given replaces the old value whole. None clears it. `template` replaces `system`."""
    return Call("PATCH", conversation_path(id), _CONVERSATION, changes, sends_nulls=True)


def delete_conversation(id: str) -> Call[None]:
    return Call("DELETE", conversation_path(id), _nothing)


def delete_user(user: str) -> Call[int]:
    """Deletes all of a user's conversations, and returns how many there were."""
    return Call("DELETE", "/api/conversations", lambda body: int(json.loads(body)["deleted"]), {"user": user})


def users(**paging: Unpack[Paging]) -> Call[Page[User]]:
    """Last active first."""
    return Call("GET", "/api/users", Page[User].model_validate_json, paging)


def search(
    q: str,
    *,
    user: str | None = None,
    conversation_id: str | None = None,
    retired: bool = False,
    **paging: Unpack[Paging],
) -> Call[Page[Hit]]:
    """The messages with every word of `q`, best first."""
    fields = {"q": q, "user": user, "conversation_id": conversation_id, "retired": retired, **paging}
    return Call("GET", "/api/search", Page[Hit].model_validate_json, fields)


def forget(
    text: str, *, user: str | None = None, conversation_id: str | None = None, confirm: bool = False
) -> Call[Forgotten]:
    """Every place of a user or a conversation that holds the phrase. Only `confirm` erases them."""
    fields = {"text": text, "user": user, "conversation_id": conversation_id, "confirm": confirm}
    return Call("POST", "/api/forget", Forgotten.model_validate_json, fields)


def turn(id: str, content: str | None, fields: SendFields) -> Call[None]:
    return Call("POST", conversation_path(id, "/turns"), _nothing, fields_to_send(content, fields))


def ask(id: str, content: str, **fields: Unpack[TurnFields]) -> Call[Answer]:
    """An answer from the conversation's memory that adds no message. A repeated `key` calls no model.

    With a Pydantic model as `response_schema`, a complete answer's `parsed` is an instance of it.
    """
    read = reader_of_answers(fields.get("response_schema"))
    return Call("POST", conversation_path(id, "/ask"), read, fields_to_send(content, fields))


def context(id: str, content: str | None = None, **fields: Unpack[TurnFields]) -> Call[Receipt]:
    """The receipt that this turn would get now."""
    read = Receipt.model_validate_json
    return Call("POST", conversation_path(id, "/context"), read, fields_to_send(content, fields))


def cancel(id: str, seq: int | None = None) -> Call[None]:
    return Call("POST", conversation_path(id, "/cancel"), _nothing, {"seq": seq})


def messages(
    id: str, *, before: int | None = None, retired: bool = False, **paging: Unpack[Paging]
) -> Call[Page[Message]]:
    fields = {"before": before, "retired": retired, **paging}
    return Call("GET", conversation_path(id, "/messages"), _MESSAGES, fields)


def append(id: str, messages: Sequence[Fields]) -> Call[list[Message]]:
    """Stores up to 1,000 finished messages. Calls no model."""
    path = conversation_path(id, "/messages")
    return Call("POST", path, lambda body: _MESSAGES(body).data, {"messages": messages})


def pin(id: str, seq: int, pinned: bool = True) -> Call[Message]:
    path = conversation_path(id, f"/messages/{seq:d}")
    return Call("PATCH", path, Message.model_validate_json, {"pinned": pinned})


def erase(id: str, seq: int) -> Call[None]:
    return Call("DELETE", conversation_path(id, f"/messages/{seq:d}"), _nothing)


def preview_erasure(id: str, seq: int) -> Call[ErasurePreview]:
    """What `erase` would take with the message."""
    return Call(
        "GET", conversation_path(id, f"/messages/{seq:d}/erasure"), ErasurePreview.model_validate_json
    )


def receipt(id: str, seq: int) -> Call[Receipt]:
    """What the model saw for the reply `seq`."""
    return Call("GET", conversation_path(id, f"/messages/{seq:d}/receipt"), Receipt.model_validate_json)


def compact(id: str, wait_seconds: float | None = None, *, all: bool | None = None) -> Call[Summary]:
    """Folds the whole backlog and, with `all`, the recent messages too.

    If the wait runs out first, folding goes on and the summary is not final.
    """
    fields = {"wait_seconds": wait_seconds, "all": all}
    return Call("POST", conversation_path(id, "/compact"), _SUMMARY, fields)


def summary(id: str, version: int | None = None) -> Call[Summary]:
    """By default the latest."""
    return Call(
        "GET", conversation_path(id, f"/summaries/{'latest' if version is None else version}"), _SUMMARY
    )


def summaries(id: str, **paging: Unpack[Paging]) -> Call[Page[Summary]]:
    return Call("GET", conversation_path(id, "/summaries"), Page[Summary].model_validate_json, paging)


def edit_summary(
    id: str,
    base_version: int,
    *,
    add: Sequence[Fields] | None = None,
    replace: Sequence[Fields] | None = None,
    remove: Sequence[str] | None = None,
    put_back: Sequence[str] | None = None,
    restore: int | None = None,
    keep_corrections: bool = False,
) -> Call[Summary]:
    """`restore` ends the edits made since that version, unless `keep_corrections` is true."""
    edit = {
        "base_version": base_version,
        "add": add,
        "replace": replace,
        "remove": remove,
        "put_back": put_back,
        "restore": restore,
        "keep_corrections": keep_corrections or None,
    }
    return Call("POST", conversation_path(id, "/summaries"), _SUMMARY, edit)


def profile(user: str, version: int | None = None) -> Call[Profile]:
    """What is known about a person. By default the latest version."""
    return Call("GET", "/api/profile", Profile.model_validate_json, {"user": user, "version": version})


def edit_profile(user: str, base_version: int, **changes: Unpack[StatementChanges]) -> Call[Profile]:
    edit = {"base_version": base_version, **changes}
    return Call("POST", f"/api/profile?{urlencode({'user': user})}", Profile.model_validate_json, edit)


def refresh_profile(user: str, wait_seconds: float | None = None) -> Call[Profile]:
    """Reads all that is unread. If the wait runs out first, the profile is still `pending`."""
    path = f"/api/profile/refresh?{urlencode({'user': user})}"
    return Call("POST", path, Profile.model_validate_json, {"wait_seconds": wait_seconds})


def rewind(id: str, seq: int, epoch: int | None = None) -> Call[Conversation]:
    """Retires the messages after `seq`."""
    return Call("POST", conversation_path(id, "/rewind"), _CONVERSATION, {"seq": seq, "epoch": epoch})


def unrewind(id: str, epoch: int | None = None) -> Call[Conversation]:
    """Undoes the latest rewind or edit that still stands, and retires what was said since."""
    return Call("POST", conversation_path(id, "/unrewind"), _CONVERSATION, {"epoch": epoch})


def fork(id: str, seq: int | None = None) -> Call[Conversation]:
    return Call("POST", conversation_path(id, "/fork"), _CONVERSATION, {"seq": seq})


def resume(id: str) -> Call[Resume]:
    """Where things stood. Calls no model."""
    return Call("GET", conversation_path(id, "/resume"), Resume.model_validate_json)


def add_document(id: str, path: str | Path, *, encoding: str | None = None) -> Call[Document]:
    read = Document.model_validate_json
    return Call("POST", conversation_path(id, "/documents"), read, {"encoding": encoding}, Path(path))


def paste_document(id: str, name: str, text: str) -> Call[Document]:
    """Attaches text that is in no file, such as a message that was too long for the window."""
    read = Document.model_validate_json
    return Call("POST", conversation_path(id, "/documents"), read, {"name": name, "text": text})


def pin_document(id: str, document_id: str, pinned: bool | None = True) -> Call[Document]:
    """True: whole in every prompt. False: only searched. None: whole if it is small."""
    path = conversation_path(id, f"/documents/{segment(document_id)}")
    return Call("PATCH", path, Document.model_validate_json, {"pinned": pinned}, sends_nulls=True)


def documents(id: str) -> Call[list[Document]]:
    path = conversation_path(id, "/documents")
    return Call("GET", path, lambda body: Page[Document].model_validate_json(body).data)


def delete_document(id: str, document_id: str) -> Call[None]:
    return Call("DELETE", conversation_path(id, f"/documents/{segment(document_id)}"), _nothing)


def document_page(id: str, document_id: str, page: int) -> Call[str]:
    """The text that a report's quote points to."""
    path = conversation_path(id, f"/documents/{segment(document_id)}/pages/{page:d}")
    return Call("GET", path, lambda body: DocumentPage.model_validate_json(body).text)


def add_image(id: str, image: str | Path | bytes) -> Call[Image]:
    """A file's path, or its bytes. Give the image's `id` in a turn's `images`."""
    file = image if isinstance(image, bytes) else Path(image)
    return Call("POST", conversation_path(id, "/images"), Image.model_validate_json, file=file)


def image(id: str, image_id: str) -> Call[bytes]:
    return Call("GET", conversation_path(id, f"/images/{segment(image_id)}"), bytes)


def delete_image(id: str, image_id: str) -> Call[None]:
    return Call("DELETE", conversation_path(id, f"/images/{segment(image_id)}"), _nothing)


def report(id: str, template: str, **fields: Unpack[ReportFields]) -> Call[Report]:
    """Whatever its status. It is still `running` if the wait ran out: call again with the same `key`."""
    return Call(
        "POST",
        conversation_path(id, "/reports"),
        Report.model_validate_json,
        {"template": template, **fields},
    )


def reports(id: str, **paging: Unpack[Paging]) -> Call[Page[Report]]:
    return Call("GET", conversation_path(id, "/reports"), Page[Report].model_validate_json, paging)


def get_report(id: str, report_id: str) -> Call[Report]:
    return Call("GET", conversation_path(id, f"/reports/{segment(report_id)}"), Report.model_validate_json)


def report_file(id: str, report_id: str, format: Literal["markdown", "html"] = "markdown") -> Call[str]:
    return Call(
        "GET", conversation_path(id, f"/reports/{segment(report_id)}"), bytes.decode, {"format": format}
    )


def delete_report(id: str, report_id: str) -> Call[None]:
    return Call("DELETE", conversation_path(id, f"/reports/{segment(report_id)}"), _nothing)


def report_templates() -> Call[list[ReportTemplate]]:
    return Call(
        "GET", "/api/report-templates", lambda body: Page[ReportTemplate].model_validate_json(body).data
    )


def create_ticket(id: str, ttl_seconds: int | None = None) -> Call[Ticket]:
    """A secret that lets an end user's browser into this one conversation."""
    read = Ticket.model_validate_json
    return Call("POST", conversation_path(id, "/tickets"), read, {"ttl_seconds": ttl_seconds})


def import_file(
    path: str | Path,
    *,
    assistant: str | Sequence[str] | None = None,
    encoding: str | None = None,
    user: str | None = None,
    timezone: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    dry_run: bool = False,
) -> Call[Imported]:
    """With `dry_run`, stores nothing, and the answer's `preview` says what the file holds."""
    fields = {
        "assistant": assistant,
        "encoding": encoding,
        "user": user,
        "timezone": timezone,
        "date_order": date_order,
        "dry_run": dry_run or None,
    }
    return Call("POST", "/api/import", Imported.model_validate_json, fields, Path(path))


def export(id: str, format: Literal["json", "markdown"] = "json") -> Call[str]:
    return Call("GET", conversation_path(id, "/export"), bytes.decode, {"format": format})


def export_user(user: str) -> Call[bytes]:
    """A zip of all that is held on a person. It imports again."""
    return Call("GET", "/api/export", bytes, {"user": user})


def audit_report(id: str) -> Call[str]:
    """One HTML file with the summary's history beside its sources."""
    return Call("GET", conversation_path(id, "/audit"), bytes.decode)


def access() -> Call[Access]:
    """Whose key this is, and whether it may write."""
    return Call("GET", "/api/access", Access.model_validate_json)


def check_model() -> Call[ModelCheck]:
    """Whether the provider takes the server's key and model."""
    return Call("POST", "/api/model/check", ModelCheck.model_validate_json)


def events(conversation_id: str | None = None, **paging: Unpack[Paging]) -> Call[Page[Event]]:
    fields = {"conversation_id": conversation_id, **paging}
    return Call("GET", "/api/events", Page[Event].model_validate_json, fields)


def usage(
    conversation_id: str | None = None,
    *,
    user: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Call[list[UsageTotal]]:
    fields = {"conversation_id": conversation_id, "user": user, **_period(since, until)}
    return Call("GET", "/api/usage", lambda body: Page[UsageTotal].model_validate_json(body).data, fields)


def usage_by(
    *group_by: UsageGrouping,
    user: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Call[list[UsageGroup]]:
    """One total for each user, day or model, or for each mix of them. By user, if none is named."""
    fields = {"group_by": list(group_by) or "user", "user": user, **_period(since, until)}
    return Call("GET", "/api/usage", lambda body: Page[UsageGroup].model_validate_json(body).data, fields)


def audit_entries(
    *, user: str | None = None, since: datetime | None = None, flagged: bool = False, **paging: Unpack[Paging]
) -> Call[Page[AuditEntry]]:
    """What may be wrong with each conversation's summary, last active first."""
    fields = {"user": user, "flagged": flagged, **_period(since), **paging}
    return Call("GET", "/api/audit", Page[AuditEntry].model_validate_json, fields)
