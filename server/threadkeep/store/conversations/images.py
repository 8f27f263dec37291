"""A conversation's images. Their bytes are stored once an owner, and go when the last image of them does."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, exists, func, literal, select

from threadkeep.context.pictures import ImageFile, ids_in
from threadkeep.errors import NotFoundError, RateLimitedError
from threadkeep.objects import Image, new_id
from threadkeep.store.audit.digests import message_digest
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.messages import IS_THE_MESSAGE, check_open
from threadkeep.store.conversations.records import get_conversation, lock_conversation, lock_row
from threadkeep.store.db.dialects import insert_unless_present, literals
from threadkeep.store.db.schema import image_files, images, messages

MAX_UNUSED = 64
KEPT_UNUSED = timedelta(days=1)

_IS_ORPHAN = ~exists().where(images.c.file_id == image_files.c.id)


def add_image(connection: Connection, conversation_id: str, actor: Actor, file: ImageFile) -> Image:
    """The same bytes again are the same image."""
    check_open(lock_conversation(connection, conversation_id, actor.owner))
    now = datetime.now(UTC)
    id = keep_image(connection, conversation_id, actor.owner, file, now)
    unused = (images.c.conversation_id == conversation_id, images.c.unused_since.is_not(None))
    if connection.execute(select(func.count()).where(*unused)).scalar_one() > MAX_UNUSED:
        raise RateLimitedError(
            f"This conversation has {MAX_UNUSED} images that no message uses. Send or delete some first."
        )
    connection.execute(images.update().where(*unused, images.c.id == id).values(unused_since=now))
    record_event(connection, actor, "add_image", conversation_id, image_id=id)
    return Image(id=id, media_type=file.media_type, width=file.width, height=file.height)


def keep_image(
    connection: Connection,
    conversation_id: str,
    owner: str,
    file: ImageFile,
    unused_since: datetime | None,
    id: str | None = None,
) -> str:
    """In a locked conversation. Returns the id, which is that of these bytes if it has them already."""
    file_id = file_id_of(owner, file.sha256)
    key = {"conversation_id": conversation_id, "file_id": file_id}
    if known := connection.scalar(select(images.c.id).filter_by(**key)):
        return str(known)
    # Locked, since another conversation may be erasing the same bytes.
    while not connection.scalar(select(image_files.c.id).filter_by(id=file_id).with_for_update(read=True)):
        row = {"id": file_id, "data": file.data}
        connection.execute(insert_unless_present(image_files, connection.dialect.name), row)
    id = id or new_id("i")
    connection.execute(
        images.insert().values(
            **key,
            id=id,
            sha256=file.sha256,
            media_type=file.media_type,
            width=file.width,
            height=file.height,
            size=len(file.data),
            unused_since=unused_since,
        )
    )
    return id


def file_id_of(owner: str, sha256: str) -> str:
    return f"{sha256}:{owner}"


def facts_of(connection: Connection, owner: str, hashes: Collection[str]) -> dict[str, tuple[str, int, int]]:
    """The media type, width and height of those that the owner has stored."""
    file_ids = [file_id_of(owner, each) for each in hashes]
    wanted = images.c.file_id.in_(file_ids)
    rows = connection.execute(select(*images.c["sha256", "media_type", "width", "height"]).where(wanted))
    return {row.sha256: (row.media_type, row.width, row.height) for row in rows}


def get_image(connection: Connection, conversation_id: str, owner: str, id: str) -> tuple[str, bytes]:
    """Its media type and its bytes."""
    get_conversation(connection, conversation_id, owner)
    query = select(images.c.media_type, image_files.c.data).join_from(images, image_files)
    row = connection.execute(
        query.where(images.c.conversation_id == conversation_id, images.c.id == id)
    ).first()
    if row is None:
        raise no_such_image()
    return row.media_type, row.data


def no_such_image() -> NotFoundError:
    return NotFoundError("This conversation has no such image.")


def mark_used(connection: Connection, conversation_id: str, ids: Collection[str]) -> None:
    these = images.update().where(images.c.conversation_id == conversation_id, images.c.id.in_(ids))
    connection.execute(these.values(unused_since=None))


def ids_in_use(connection: Connection, conversation_id: str) -> set[str]:
    """By any message, retired ones too."""
    held = select(messages.c.images).filter_by(conversation_id=conversation_id)
    return set().union(*map(ids_in, connection.scalars(held.where(messages.c.images.is_not(None)))))


def copy_images(connection: Connection, parent_id: str, child_id: str, ids: Collection[str]) -> None:
    if ids:
        columns = {**images.c, "conversation_id": literal(child_id)}
        wanted = images.c.id.in_(literals(ids))
        rows = select(*columns.values()).where(images.c.conversation_id == parent_id, wanted)
        connection.execute(images.insert().from_select(list(columns), rows))


def take_off_messages(connection: Connection, conversation_id: str, id: str) -> list[int]:
    """Returns their seqs. Each keeps a place for it, so that its marker, and what quotes that, stay true."""
    query = select(messages).filter_by(conversation_id=conversation_id).where(messages.c.images.is_not(None))
    holders = [row for row in connection.execute(query.order_by(messages.c.seq)) if id in row.images]
    for row in holders:
        left = [None if each == id else each for each in row.images]
        digest = message_digest(
            row.seq, row.role, row.name, row.status, row.created_at, row.content, images=left
        )
        connection.execute(
            messages.update().where(IS_THE_MESSAGE),
            {"conversation": conversation_id, "at": row.seq, "images": left, "digest": digest},
        )
    return [row.seq for row in holders]


def remove_images(connection: Connection, conversation_id: str, *conditions: ColumnElement[bool]) -> int:
    """With the bytes that no other conversation holds. Returns how many there were."""
    gone = images.delete().where(images.c.conversation_id == conversation_id, *conditions)
    file_ids = connection.scalars(gone.returning(images.c.file_id)).all()
    for file_id in sorted(file_ids):
        _drop_if_orphan(connection, file_id)
    return len(file_ids)


def remove_unless_in_use(connection: Connection, conversation_id: str, ids: set[str]) -> None:
    if gone := ids and ids - ids_in_use(connection, conversation_id):
        remove_images(connection, conversation_id, images.c.id.in_(gone))


def find_expired(connection: Connection) -> list[tuple[str, str]]:
    """The uploads that have gone unused for too long."""
    expired = connection.execute(select(images.c.conversation_id, images.c.id).where(_is_expired()))
    return [(row.conversation_id, row.id) for row in expired]


def drop_if_expired(connection: Connection, conversation_id: str, id: str) -> None:
    lock_row(connection, conversation_id)
    remove_images(connection, conversation_id, images.c.id == id, _is_expired())


def _drop_if_orphan(connection: Connection, file_id: str) -> None:
    # The lock comes first, so that whoever is adding or removing an image of it has committed.
    connection.execute(select(image_files.c.id).filter_by(id=file_id).with_for_update())
    connection.execute(image_files.delete().filter_by(id=file_id).where(_IS_ORPHAN))


def _is_expired() -> ColumnElement[bool]:
    return images.c.unused_since < datetime.now(UTC) - KEPT_UNUSED
