"""Works out a turn's terms, and has it stored on them."""

from dataclasses import replace

from cachetools import LRUCache

from threadkeep.objects import ConversationSettings
from threadkeep.service.resources import Resources, count_text, factor_key
from threadkeep.store.turns.admission import Accepted, OtherSettings, Terms, accept_turn
from threadkeep.store.turns.submission import Submission

_NO_OVERRIDES = ConversationSettings()
_MAX_GUESSES = 4096


class Admitter:
    """A turn is checked under the conversation's lock, but finding its model may mean asking a provider.

    So the model is found first, from a guess at the settings, and again if the guess was wrong.
    """

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._guesses: LRUCache[tuple[str, str | None], ConversationSettings] = LRUCache(_MAX_GUESSES)

    async def store(self, submission: Submission) -> Accepted:
        target = submission.target
        whose = submission.actor.owner, target if isinstance(target, str) else target.name or target.user
        assumed = self._guesses.pop(whose, _NO_OVERRIDES)
        while True:
            try:
                accepted = await self._store_assuming(assumed, submission)
            except OtherSettings as other:
                assumed = other.actual
            else:
                self._guesses[whose] = accepted.conversation.overrides
                return accepted

    async def _store_assuming(self, assumed: ConversationSettings, submission: Submission) -> Accepted:
        resources = self._resources
        submission = await with_output_limit(resources, submission, assumed)
        model, budget = await resources.model_with(assumed.under(submission.settings))
        tokens = await count_text(model.count, submission.content or "", stop_after=model.budget)
        terms = Terms(assumed, budget, factor_key(model), tokens, resources.settings.lease_seconds)
        return await resources.database.write(accept_turn, submission, terms)


async def with_output_limit(
    resources: Resources, submission: Submission, stored: ConversationSettings
) -> Submission:
    """A lower limit is this turn's alone. A higher one stays, since folds must leave room for it."""
    limit, options = submission.output_limit, submission.options
    if limit is None:
        return submission
    model, _ = await resources.model_with(stored.under(submission.settings))
    if limit <= model.output_reserve:
        lowered = options.settings.under(ConversationSettings(output_reserve=limit))
        return replace(submission, options=options.model_copy(update={"settings": lowered}))
    raised = ConversationSettings(output_reserve=max(model.output_reserve, min(limit, model.window // 2)))
    return replace(submission, settings=submission.settings.under(raised))
