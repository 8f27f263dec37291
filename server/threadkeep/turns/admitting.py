"""Stores a turn only if some prompt can hold its message."""

from collections.abc import Sequence
from dataclasses import replace

from threadkeep.bodies import TurnRequest
from threadkeep.context.budget import Budget
from threadkeep.context.build import ContextInput, free_tokens
from threadkeep.context.history import HistoryMessage
from threadkeep.objects import ConversationSettings
from threadkeep.store.conversations import ConversationRecord
from threadkeep.store.queue import Accepted, accept_turn
from threadkeep.turns.prompting import measured
from threadkeep.turns.resources import Resources, factor_of


class _OtherSettings(Exception):
    def __init__(self, actual: ConversationSettings) -> None:
        self.actual = actual


async def store_turn(
    resources: Resources,
    conversation_id: str,
    owner: str,
    request: TurnRequest,
    expected: ConversationSettings | None,
) -> Accepted:
    """The check is made under the conversation's lock, but finding its model may mean asking a provider.

    So the model is found first, from the `expected` settings, and again if they turn out to be others.
    """
    overrides = expected or ConversationSettings()
    model, unfitted = await resources.model_with(overrides)
    current = await measured(request.content, replace(unfitted, factor=1))

    def admit(conversation: ConversationRecord, pinned: Sequence[HistoryMessage]) -> Budget:
        if conversation.overrides != overrides:
            raise _OtherSettings(conversation.overrides)
        budget = replace(unfitted, factor=factor_of(model, conversation.token_factors))
        parts = ContextInput(
            current=current, system=conversation.system, pinned=pinned, instructions=request.instructions
        )
        free_tokens(parts, budget)
        return budget

    try:
        return await resources.database.write(
            accept_turn,
            conversation_id,
            owner,
            request,
            current.tokens,
            admit,
            resources.settings.lease_seconds,
        )
    except _OtherSettings as other:
        return await store_turn(resources, conversation_id, owner, request, other.actual)
