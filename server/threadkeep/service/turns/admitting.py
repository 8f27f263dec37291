"""Works out a turn's terms, and has it stored on them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cachetools import LRUCache

from threadkeep.context.pictures import marked
from threadkeep.errors import ThreadkeepError
from threadkeep.objects import ConversationSettings
from threadkeep.service.resources import Resources, count_text, factor_key
from threadkeep.service.turns import stepping
from threadkeep.service.turns.continuing import with_beginning
from threadkeep.service.turns.seeing import image_tokens
from threadkeep.service.turns.structuring import schema_of, with_room_to_repair
from threadkeep.store.turns.admission import Accepted, OtherSettings, Terms, accept_turn
from threadkeep.store.turns.long_histories import TooLong, in_steps
from threadkeep.store.turns.marks import note_refusal
from threadkeep.store.turns.resending import MayBeErased
from threadkeep.store.turns.submission import Resent, Submission

_NO_OVERRIDES = ConversationSettings()
_MAX_GUESSES = 4096


class Admitter:
    """A turn is checked under the conversation's lock, but finding its model may mean asking a provider.

    So the model is found first, from a guess at the settings, and again if the guess was wrong.
    """

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._guesses: LRUCache[int, ConversationSettings] = LRUCache(_MAX_GUESSES)

    async def store(self, submission: Submission) -> Accepted:
        self._resources.models.check_allowed(submission.settings)
        await schema_of(submission.options)
        target = submission.target
        if isinstance(target, Resent) and target.is_long:
            await asyncio.to_thread(target.marks, submission.actor.owner, target.user)
        # A hash, so that an erased user's name is not kept. A collision is only a wrong guess.
        whose = hash(
            (submission.actor.owner, target if isinstance(target, str) else target.name or target.user)
        )
        attempt = None
        if guess := self._guesses.pop(whose, None):
            # These may be another conversation's settings, which must not get this turn refused.
            with suppress(ThreadkeepError):
                attempt = await self._assuming(guess, submission)
        attempt = attempt or await self._assuming(_NO_OVERRIDES, submission)
        while True:
            try:
                accepted = await self._accept(*attempt)
            except OtherSettings as other:
                attempt = await self._assuming(other.actual, submission)
            except MayBeErased as refusal:
                if refusal.to_note:
                    await self._resources.database.write(note_refusal, *refusal.to_note)
                raise
            else:
                self._guesses[whose] = accepted.conversation.overrides
                return accepted

    async def _accept(self, submission: Submission, terms: Terms) -> Accepted:
        database = self._resources.database
        try:
            return await database.write(accept_turn, submission, terms)
        except TooLong as batch:
            return await database.run_job(
                in_steps, lambda connection, staged: accept_turn(connection, submission, terms, staged), batch
            )

    async def _assuming(
        self, assumed: ConversationSettings, submission: Submission
    ) -> tuple[Submission, Terms]:
        resources = self._resources
        submission = await with_output_limit(resources, submission, assumed)
        model, budget = await resources.model_with(assumed.under(submission.settings))
        budget = with_room_to_repair(budget, submission.options)
        submission = with_beginning(submission, budget)
        tokens = await count_text(
            model.count, marked(submission.content or "", submission.images), stop_after=model.budget
        )
        settings = resources.settings
        terms = Terms(
            assumed, budget, factor_key(model), tokens, settings.lease_seconds, settings.user_tokens_per_day
        )
        if tools := submission.options.tools:
            terms = replace(terms, tool_tokens=await asyncio.to_thread(model.tool_tokens, tools))
        try:
            resources.models.check_allowed(assumed.under(submission.settings))
            model.check(tools=tools)
        except ThreadkeepError as refusal:
            # Not raised here, since this may be the model of a wrong guess.
            terms = replace(terms, refusal=refusal)
        if stepping.is_on(settings, assumed.memory_tools) and not terms.refusal:
            terms = replace(terms, refusal=stepping.refusal_of(submission.options, model))
        if submission.images:
            terms = replace(terms, image_tokens=partial(image_tokens, model))
        return submission, terms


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
