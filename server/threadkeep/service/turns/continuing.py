"""A resent history that ends in the assistant's words asks for the rest of that reply."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from threadkeep.bodies import Beginning
from threadkeep.context.beginnings import Seam, chars_within
from threadkeep.context.budget import Budget
from threadkeep.errors import InvalidRequestError
from threadkeep.providers.base import Finished, Reasoning, Retrying, Text
from threadkeep.store.turns.submission import Resent, Submission, images_of

Events = AsyncGenerator[Text | Reasoning | Retrying | Finished, None]

_SHARE_SHOWN = 1 / 4


def with_beginning(submission: Submission, budget: Budget) -> Submission:
    """The turn is then that of the message before those words."""
    resent = submission.target
    if not (isinstance(resent, Resent) and resent.begun):
        return submission
    if submission.options.response_schema is not None:
        raise InvalidRequestError(
            "A reply to a schema cannot go on from a last assistant message. Leave one of the two out."
        )
    shown = chars_within(resent.begun, int(budget.tokens * _SHARE_SHOWN), budget.count)
    options = submission.options.model_copy(update={"begun": Beginning(text=resent.begun, shown=shown)})
    for asked in resent.history[-2:-1]:
        if asked.role == "user":
            return replace(submission, options=options, content=asked.content, images=images_of(asked))
    return replace(submission, options=options)


async def going_on(begun: str, events: Events, *, lead: str = "") -> Events:
    """Without what the model repeats of `begun`. `lead` goes in front of its first text."""
    seam, has_spoken = Seam(begun), False
    async with aclosing(events):
        async for event in events:
            text = ""
            if isinstance(event, Text):
                text, has_spoken = seam.feed(event.text), True
            elif isinstance(event, Finished):
                text = seam.finish()
            # A model that only repeats the words finds the reply whole.
            is_due = isinstance(event, Finished) and lead and (has_spoken or event.tool_calls)
            if text or is_due:
                yield Text(lead + text)
                lead = ""
            if not isinstance(event, Text):
                yield event
