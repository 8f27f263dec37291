"""Routes for a conversation's images."""

from fastapi import APIRouter, Request, Response

from threadkeep.api.dependencies import CONVERSATION, ConversationId, PathId, Reader, Services, Writer
from threadkeep.api.uploads import describe_form, receive_upload
from threadkeep.memory.images import MAX_IMAGE_BYTES
from threadkeep.objects import Image
from threadkeep.store.conversations import images, records

router = APIRouter(prefix=f"{CONVERSATION}/images", tags=["images"])

# A valid image can also be a valid page or script. With `nosniff`, which every response has, it never runs.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Content-Disposition": "attachment",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@router.post("", status_code=201, openapi_extra=describe_form())
async def add_image(
    service: Services, caller: Writer, conversation_id: ConversationId, request: Request
) -> Image:
    """A PNG, JPEG, WebP or GIF, for a turn's `images`. If no message uses it within a day, it is deleted."""
    await service.database.read(records.get_conversation, conversation_id, caller.owner)
    async with receive_upload(request, MAX_IMAGE_BYTES, advice="Scale it down.") as upload:
        return await service.images.add(conversation_id, caller, upload.file)


@router.get("/{image_id}", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def get_image(
    service: Services, caller: Reader, conversation_id: ConversationId, image_id: PathId
) -> Response:
    """The bytes, as they were uploaded."""
    media_type, data = await service.database.read(images.get_image, conversation_id, caller.owner, image_id)
    return Response(data, media_type=media_type, headers=_HEADERS)


@router.delete("/{image_id}", status_code=204)
async def delete_image(
    service: Services, caller: Writer, conversation_id: ConversationId, image_id: PathId
) -> None:
    """Erases it, and the receipts that held it. Its messages keep their text."""
    await service.undoing.erase_image(conversation_id, caller, image_id)
