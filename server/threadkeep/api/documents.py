"""Routes for a conversation's documents."""

from fastapi import APIRouter, Request

from threadkeep.api.dependencies import CONVERSATION, ConversationId, PathId, Reader, Services, Writer
from threadkeep.api.uploads import describe_form, receive_upload
from threadkeep.memory.documents.reading import MAX_DOCUMENT_BYTES
from threadkeep.objects import Document, Page
from threadkeep.store.conversations import documents, records

router = APIRouter(prefix=f"{CONVERSATION}/documents", tags=["documents"])


@router.post(
    "", status_code=201, openapi_extra=describe_form(encoding="Of a text file. By default, detected.")
)
async def add_document(
    service: Services, caller: Writer, conversation_id: ConversationId, request: Request
) -> Document:
    """A PDF, DOCX, Markdown or text file, whose passages are then recalled like messages."""
    await service.database.read(records.get_conversation, conversation_id, caller.owner)
    async with receive_upload(request, MAX_DOCUMENT_BYTES, "encoding") as upload:
        return await service.conversations.add_document(
            conversation_id, caller, upload.name, upload.file, upload.field("encoding")
        )


@router.get("")
async def list_documents(
    service: Services, caller: Reader, conversation_id: ConversationId
) -> Page[Document]:
    """Oldest first."""
    return Page(data=await service.database.read(documents.list_documents, conversation_id, caller.owner))


@router.delete("/{document_id}", status_code=204)
async def delete_document(
    service: Services, caller: Writer, conversation_id: ConversationId, document_id: PathId
) -> None:
    """Erases its text, and the receipts that quoted it."""
    await service.undoing.erase_document(conversation_id, caller, document_id)
