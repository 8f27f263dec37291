"""Stores a turn only if some prompt can hold its message."""

from collections.abc import Sequence
from dataclasses import replace

from threadkeep.bodies import TurnRequest
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.objects import ConversationSettings
from threadkeep.service.resources import Resources, factor_of
from threadkeep.service.turns.prompting import check_fits, count_text
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.turns.queue import Accepted, accept_turn

_NO_OVERRIDES = ConversationSettings()
_MAX_GUESSES = 4096


class _OtherSettings(Exception):
    def __init__(self, actual: ConversationSettings) -> None:
        self.actual = actual


class Admitter:
    """The check is made under the conversation's lock, but finding its model may mean asking a provider.

    So the model is found first, from a guess at the settings, and again if the guess was wrong.
    """

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._guesses: dict[str, ConversationSettings] = {}

    async def store(self, conversation_id: str, owner: str, request: TurnRequest) -> Accepted:
        overrides = self._guesses.pop(conversation_id, _NO_OVERRIDES)
        while True:
            try:
                accepted = await self._store_with(overrides, conversation_id, owner, request)
                break
            except _OtherSettings as other:
                overrides = other.actual
        if len(self._guesses) >= _MAX_GUESSES:
            self._guesses.clear()
        self._guesses[conversation_id] = overrides
        return accepted

    async def _store_with(
        self, overrides: ConversationSettings, conversation_id: str, owner: str, request: TurnRequest
    ) -> Accepted:
        resources = self._resources
        model, uncorrected = await resources.model_with(overrides)
        tokens = await count_text(model.count, request.content or "", stop_after=model.budget)

        def admit(conversation: ConversationRecord, pinned: Sequence[HistoryMessage]) -> Budget:
            if conversation.overrides != overrides:
                raise _OtherSettings(conversation.overrides)
            budget = replace(uncorrected, factor=factor_of(model, conversation.token_factors))
            check_fits(budget, conversation.system, pinned, request.content, tokens, request.instructions)
            return budget

        return await resources.database.write(
            accept_turn, conversation_id, owner, request, tokens, admit, resources.settings.lease_seconds
        )
