"""Routes for a conversation's documents."""

from fastapi import APIRouter, Request

from threadkeep.api.dependencies import (
    CONVERSATION,
    ConversationId,
    PathId,
    PathSeq,
    Reader,
    Services,
    Writer,
)
from threadkeep.api.uploads import describe_form, is_json, receive_json, receive_upload
from threadkeep.bodies import DocumentChanges, NewDocument
from threadkeep.memory.documents.reading import MAX_DOCUMENT_BYTES
from threadkeep.objects import Document, DocumentPage, Page
from threadkeep.store.conversations import documents, records

router = APIRouter(prefix=f"{CONVERSATION}/documents", tags=["documents"])

_BODIES = describe_form(encoding="Of a text file. By default, detected.")
_BODIES["requestBody"]["content"]["application/json"] = {"schema": NewDocument.model_json_schema()}


@router.post("", status_code=201, openapi_extra=_BODIES)
async def add_document(
    service: Services, caller: Writer, conversation_id: ConversationId, request: Request
) -> Document:
    """A PDF, DOCX, Markdown or text file, or a paste as JSON. A small one is then whole in every prompt."""
    await service.database.read(records.get_conversation, conversation_id, caller.owner)
    if is_json(request):
        paste = await receive_json(request, MAX_DOCUMENT_BYTES, NewDocument)
        return await service.documents.add_paste(conversation_id, caller, paste)
    async with receive_upload(request, MAX_DOCUMENT_BYTES, "encoding") as upload:
        return await service.documents.add_file(
            conversation_id, caller, upload.name, upload.file, upload.field("encoding")
        )


@router.get("")
async def list_documents(
    service: Services, caller: Reader, conversation_id: ConversationId
) -> Page[Document]:
    """Oldest first."""
    return Page(data=await service.documents.find(conversation_id, caller.owner))


@router.get("/{document_id}/pages/{page}")
async def get_document_page(
    service: Services, caller: Reader, conversation_id: ConversationId, document_id: PathId, page: PathSeq
) -> DocumentPage:
    """Its text as it was read, which is what a report's quote points to. Pages start at 1."""
    read = service.database.read
    return DocumentPage(text=await read(documents.get_page, conversation_id, caller.owner, document_id, page))


@router.patch("/{document_id}")
async def pin_document(
    service: Services,
    caller: Writer,
    conversation_id: ConversationId,
    document_id: PathId,
    body: DocumentChanges,
) -> Document:
    """Has it shown whole in every prompt, or only searched, or leaves that to its size."""
    return await service.documents.pin(conversation_id, caller, document_id, body.pinned)


@router.delete("/{document_id}", status_code=204)
async def delete_document(
    service: Services, caller: Writer, conversation_id: ConversationId, document_id: PathId
) -> None:
    """Erases its text, and the receipts that quoted or named it."""
    await service.undoing.erase_document(conversation_id, caller, document_id)
