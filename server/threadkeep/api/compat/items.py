"""The items of OpenAI's Responses and Conversations, to our messages and back.

An item's id says where its message is, so nothing is stored for it.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Depends, Query
from pydantic import BaseModel, BeforeValidator

from threadkeep.api.compat.asking import Json, Spoken, given, kind_of, text_in
from threadkeep.api.dependencies import Filter
from threadkeep.api.middleware import MAX_VENDOR_BODY_BYTES
from threadkeep.bodies import MAX_SEQ, Label, NewCall
from threadkeep.context.pictures import ids_in
from threadkeep.errors import NotFoundError, TooLargeError
from threadkeep.objects import Message, ToolCall, storable
from threadkeep.service.assembly import Service
from threadkeep.service.reads import note_reads
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import images, transcripts

_ID = re.compile(r"(resp|msg|fc\d{1,3})_(.+)_(\d{1,10})", re.ASCII)
_FILE = "file-"
_MAX_REFERENCES = 10_000


class Place(NamedTuple):
    conversation_id: str
    seq: int

    def id(self, kind: str) -> str:
        return f"{kind}_{self.conversation_id}_{self.seq}"


def place_of(id: str, what: Literal["response", "item"]) -> Place:
    found = _ID.fullmatch(id)
    if not found or (found[1] == "resp") != (what == "response") or not 0 < int(found[3]) <= MAX_SEQ:
        raise no_such(what)
    return Place(found[2], int(found[3]))


def no_such(what: str) -> NotFoundError:
    return NotFoundError(f"There is no such {what}. Nothing is kept of a call that skips the memory.")


class Reference(BaseModel):
    reference: Label


class _Erased(Spoken):
    """Any words match an erased message, so with these in its place the history is still found."""

    content: str = "[erased]"


def _read(item: Any) -> Spoken | Reference | None:
    """None for reasoning, which no model but its own could read."""
    has_role = isinstance(item, dict) and "role" in item
    served = ("message", "function_call", "function_call_output", "item_reference", "reasoning")
    match kind_of(item, *served, default="message" if has_role else "item_reference"):
        case "message":
            return Spoken(**given(item, "role"), **_said(item.get("content")))
        case "function_call":
            call = given(item, "name", "arguments", id="call_id")
            return Spoken.model_validate({"role": "assistant", "tool_calls": [call]})
        case "function_call_output":
            return Spoken(role="tool", **given(item, tool_call_id="call_id"), **_said(item.get("output")))
        case "item_reference":
            return Reference(reference=text_in(item, "id"))
    return None


def _said(content: Any) -> Json:
    if not isinstance(content, list):
        return {"content": "" if content is None else content}
    texts, urls = [], []
    for part in content:
        kind = kind_of(part, "input_text", "output_text", "text", "refusal", "input_image")
        if kind != "input_image":
            texts.append(text_in(part, "refusal" if kind == "refusal" else "text"))
        elif not part.get("file_id") or part.get("image_url"):
            urls.append(text_in(part, "image_url"))
        elif text_in(part, "file_id").startswith(_FILE) and "." in part["file_id"]:
            urls.append(part["file_id"])
        else:
            raise ValueError("a `file_id` is supported only as this server lists it. Give an `image_url`")
    return {"content": "\n".join(texts), "image_urls": urls}


Item = Annotated[Spoken | Reference | None, BeforeValidator(_read, json_schema_input_type=Json)]


async def spoken_in(service: Service, actor: Actor, items: Sequence[Item]) -> list[Spoken]:
    """With what they refer to looked up, and a reply's text and calls as one message again."""
    fetcher = _Fetcher(service, actor)
    references = [each.reference for each in items if isinstance(each, Reference)]
    referred = iter(await fetcher.items(references) if references else ())
    spoken: list[Spoken] = []
    erased_reply: Spoken | None = None
    for item in filter(None, items):
        each = next(referred) if isinstance(item, Reference) else item
        if each is None:
            continue
        each.image_urls = [await fetcher.image(url) for url in each.image_urls]
        if each.role != "tool":
            erased_reply = each if isinstance(each, _Erased) and each.role == "assistant" else None
        elif erased_reply and each.tool_call_id:
            # Its calls went with their results, and each of those still needs one to answer.
            erased_reply.tool_calls.append(NewCall(id=each.tool_call_id, name="erased"))
            each = _Erased(role="tool", tool_call_id=each.tool_call_id)
        last = spoken[-1] if spoken else None
        if last and last.role == each.role == "assistant" and (last.tool_calls or each.tool_calls):
            text = "\n\n".join(filter(None, (last.content, each.content)))
            spoken[-1] = Spoken(role="assistant", content=text, tool_calls=last.tool_calls + each.tool_calls)
        else:
            spoken.append(each)
    return spoken


@dataclass
class _Fetcher:
    service: Service
    actor: Actor
    bytes_left: int = MAX_VENDOR_BODY_BYTES

    async def items(self, ids: Sequence[str]) -> list[Spoken | None]:
        if len(ids) > _MAX_REFERENCES:
            raise TooLargeError(f"A request may refer to {_MAX_REFERENCES:,} items. Use `conversation`.")
        await note_reads(self.service, self.actor, (place_of(id, "item").conversation_id for id in ids))
        found: list[Spoken | None] = []
        last: tuple[Place, Message] | None = None
        for id in ids:
            place = place_of(id, "item")
            if is_new := not last or last[0] != place:
                last = (
                    place,
                    await self.service.database.read(transcripts.message_at, *place, self.actor.owner),
                )
                self._spend(len(last[1].content) + sum(len(each.arguments) for each in last[1].tool_calls))
            assert last
            message = last[1]
            if message.status == "erased":
                found.append(_Erased(role=message.role, tool_call_id=id) if is_new else None)
            else:
                item = _read(item_named(id, place.conversation_id, message))
                found.append(item if isinstance(item, Spoken) else None)
        return found

    async def image(self, url: str) -> str:
        if not url.startswith(_FILE):
            return url
        conversation_id, _, id = url.removeprefix(_FILE).rpartition(".")
        kind, data = await self.service.database.read(
            images.get_image, storable(conversation_id), self.actor.owner, storable(id)
        )
        self._spend(len(data))
        await note_reads(self.service, self.actor, [conversation_id])
        return f"data:{kind};base64,{b64encode(data).decode()}"

    def _spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise TooLargeError("What the request refers to is over the limit of 64 MB. Use `conversation`.")


def text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def message_item(place: Place, content: list[Json], status: str, role: str = "assistant") -> Json:
    return {"id": place.id("msg"), "type": "message", "role": role, "status": status, "content": content}


def output_items(place: Place, text: str, calls: Sequence[ToolCall], status: str) -> list[Json]:
    return [message_item(place, [text_part(text)], status)] * bool(text) + [
        {"id": place.id(f"fc{n}"), "type": "function_call", "status": "completed", "call_id": call.id}
        | {"name": call.name, "arguments": call.arguments}
        for n, call in enumerate(calls)
    ]


def item_status(status: str) -> str:
    return {"complete": "completed", "queued": "in_progress", "streaming": "in_progress"}.get(
        status, "incomplete"
    )


def items_of(conversation_id: str, message: Message) -> list[Json]:
    place, status = Place(conversation_id, message.seq), item_status(message.status)
    if message.status == "erased":
        return []
    if message.role == "assistant":
        return output_items(place, message.content, message.tool_calls, status)
    if message.role == "tool":
        result = {"call_id": message.tool_call_id, "output": message.content}
        return [{"id": place.id("msg"), "type": "function_call_output", "status": status, **result}]
    stored = ids_in(message.images)
    parts: list[Json] = [{"type": "input_text", "text": message.content}] * bool(message.content)
    parts += [
        {"type": "input_image", "detail": "auto"}
        | ({"file_id": f"{_FILE}{conversation_id}.{each}"} if each in stored else {"image_url": each})
        for each in message.images
    ]
    return [message_item(place, parts, status, message.role)]


def item_named(id: str, conversation_id: str, message: Message) -> Json:
    for item in items_of(conversation_id, message):
        if item["id"] == id:
            return item
    raise no_such("item")


def item_list(items: Sequence[Json], has_more: bool = False) -> Json:
    first, last = (items[0]["id"], items[-1]["id"]) if items else (None, None)
    return {"object": "list", "data": items, "first_id": first, "last_id": last, "has_more": has_more}


@dataclass(frozen=True)
class Paging:
    after: str | None
    limit: int
    is_descending: bool

    async def page(
        self, service: Service, owner: str, conversation_id: str, below: int | None = None
    ) -> Json:
        start = place_of(self.after, "item") if self.after else None
        if start and start.conversation_id != conversation_id:
            raise no_such("item")
        # The cursor's own message comes too, since the page may have ended among its calls.
        messages, has_more = await service.database.read(
            transcripts.spoken_messages,
            conversation_id,
            owner,
            start=start.seq if start else None,
            below=below,
            limit=self.limit + 1,
            newest_first=self.is_descending,
        )
        items = []
        for message in messages:
            own = items_of(conversation_id, message)[:: -1 if self.is_descending else 1]
            if start and message.seq == start.seq:
                own = list(dropwhile(lambda item: item["id"] != self.after, own))[1:]
            items += own
        return item_list(items[: self.limit], has_more or len(items) > self.limit)


async def _paging(
    after: Filter = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    order: Literal["asc", "desc"] = "desc",
) -> Paging:
    return Paging(after, limit, order == "desc")


Paged = Annotated[Paging, Depends(_paging)]
