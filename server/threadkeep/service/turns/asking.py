"""Uses a conversation's memory without adding to it: a preview of a prompt, or an answer to a question."""

from datetime import UTC, datetime
from itertools import count

from threadkeep.bodies import TurnRequest
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.objects import Answer, Receipt
from threadkeep.providers.base import Call, PromptTooLargeError
from threadkeep.providers.catalog import Model
from threadkeep.service.resources import Resources, count_text
from threadkeep.service.turns.gaps import GapCloser
from threadkeep.service.turns.prompt import Prompt
from threadkeep.service.turns.prompting import Prompter
from threadkeep.service.turns.reply import no_text_error
from threadkeep.store.audit.usage import record_calls
from threadkeep.store.conversations.records import get_conversation


async def preview(
    resources: Resources, conversation_id: str, owner: str, request: TurnRequest, *, may_embed: bool
) -> Receipt:
    prompter, model, budget = await _set_up(resources, conversation_id, owner, request, may_embed)
    return _receipt(await prompter.build(budget), model)


async def ask(resources: Resources, conversation_id: str, owner: str, request: TurnRequest) -> Answer:
    prompter, model, budget = await _set_up(resources, conversation_id, owner, request, True)
    calls: list[Call] = []
    try:
        for shrinks in count():
            receipt = _receipt(prompt := await prompter.build(budget), model)
            try:
                answer = await model.complete(
                    prompt.context.messages, input_tokens=receipt.tokens.total, purpose="ask", calls=calls
                )
                break
            except PromptTooLargeError as error:
                budget = prompt.smaller_budget(error, shrinks)
    finally:
        if calls:
            await resources.database.write(record_calls, owner, conversation_id, calls)
    if not answer.text.strip():
        raise no_text_error(answer.reason)
    return Answer(content=answer.text, status=answer.reason, usage=answer.usage, receipt=receipt)


async def _set_up(
    resources: Resources, conversation_id: str, owner: str, request: TurnRequest, may_embed: bool
) -> tuple[Prompter, Model, Budget]:
    conversation = await resources.database.read(get_conversation, conversation_id, owner)
    model, budget = await resources.model_for(conversation)
    tokens = await count_text(budget.count, request.content or "", stop_after=budget.tokens)
    gaps, now = GapCloser(resources), datetime.now(UTC)
    message = (
        HistoryMessage("user", request.content, created_at=now, tokens=tokens) if request.content else None
    )
    prompter = Prompter(
        resources, gaps, conversation_id, now, request.options, unstored=message, may_embed=may_embed
    )
    return prompter, model, budget


def _receipt(prompt: Prompt, model: Model) -> Receipt:
    new = prompt.receipt(model)
    return new.plan.receipt(prompt.past.conversation.id, prompt.context.messages, new.sha256)
