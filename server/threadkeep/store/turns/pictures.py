"""Loads images for a prompt. A message with none asks nothing of the database."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from threadkeep.context.pictures import STORED, Entries, Picture, ids_in
from threadkeep.errors import ConflictError, InvalidRequestError
from threadkeep.store.db.schema import image_files, images


def pictures_of(connection: Connection, conversation_id: str, entries: Entries) -> list[Picture | None]:
    """None for each that is erased or unknown."""
    found = {}
    if ids := ids_in(entries):
        query = select(images).where(images.c.conversation_id == conversation_id, images.c.id.in_(ids))
        found = {
            row.id: Picture(STORED + row.sha256, row.id, row.width, row.height, row.size)
            for row in connection.execute(query)
        }
    return [None if each is None else found.get(each) if each in ids else Picture(each) for each in entries]


def named_pictures(connection: Connection, conversation_id: str, ids: Entries) -> list[Picture]:
    """Those that a turn names, which must all be there."""
    found = pictures_of(connection, conversation_id, ids)
    if None in found:
        raise InvalidRequestError(
            f"`images.{found.index(None)}` is not an image of this conversation. It may have been erased, "
            "or have gone unused for a day. Upload it again."
        )
    return list(filter(None, found))


def files_of(
    connection: Connection, conversation_id: str, ids: Collection[str]
) -> dict[str, tuple[str, bytes]]:
    """The media type and the bytes of each, by its URL in a prompt."""
    query = (
        select(images.c.sha256, images.c.media_type, image_files.c.data)
        .join_from(images, image_files)
        .where(images.c.conversation_id == conversation_id, images.c.id.in_(ids))
    )
    files = {STORED + sha256: (media_type, data) for sha256, media_type, data in connection.execute(query)}
    if len(files) < len(ids):
        raise ConflictError("An image of the prompt was erased just now. Ask again.")
    return files
