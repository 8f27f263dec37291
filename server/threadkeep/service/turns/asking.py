"""Uses a conversation's memory without adding to it: a preview of a prompt, or an answer to a question."""

from datetime import UTC, datetime

from threadkeep.bodies import TurnRequest
from threadkeep.context.history import HistoryMessage
from threadkeep.objects import Answer, Receipt
from threadkeep.providers.base import Call, PromptTooLargeError
from threadkeep.service.resources import Resources
from threadkeep.service.turns.prompting import Occasion, Prompter, count_text
from threadkeep.service.turns.reply import no_text_error
from threadkeep.store.audit.usage import record_calls
from threadkeep.store.conversations.records import ConversationRecord, get_conversation


async def preview(
    resources: Resources, conversation_id: str, owner: str, request: TurnRequest, *, may_embed: bool
) -> Receipt:
    conversation = await resources.database.read(get_conversation, conversation_id, owner)
    return await _next_receipt(await _prompter(resources, conversation, request, may_embed), conversation_id)


async def ask(resources: Resources, conversation_id: str, owner: str, request: TurnRequest) -> Answer:
    conversation = await resources.database.read(get_conversation, conversation_id, owner)
    prompter = await _prompter(resources, conversation, request)
    calls: list[Call] = []
    try:
        while True:
            receipt = await _next_receipt(prompter, conversation_id)
            try:
                answer = await prompter.model.complete(
                    receipt.messages or [], input_tokens=receipt.tokens.total, purpose="ask", calls=calls
                )
                break
            except PromptTooLargeError as error:
                prompter.shrink(error)
    finally:
        if calls:
            await resources.database.write(record_calls, owner, conversation_id, calls)
    if not answer.text.strip():
        raise no_text_error(answer.reason)
    return Answer(content=answer.text, status=answer.reason, usage=answer.usage, receipt=receipt)


async def _prompter(
    resources: Resources, conversation: ConversationRecord, request: TurnRequest, may_embed: bool = True
) -> Prompter:
    message = None
    if request.content:
        _, budget = await resources.model_for(conversation)
        tokens = await count_text(budget.count, request.content, stop_after=budget.tokens)
        message = HistoryMessage("user", request.content, tokens=tokens)
    occasion = Occasion(
        datetime.now(UTC), request.instructions, request.passages, unstored=message, may_embed=may_embed
    )
    return await Prompter.load(resources, conversation, occasion)


async def _next_receipt(prompter: Prompter, conversation_id: str) -> Receipt:
    context = await prompter.prepare()
    new = prompter.receipt(context)
    return new.plan.receipt(conversation_id, context.messages, new.sha256)
