"""How a fold of a profile differs from a summary's."""

from collections.abc import Sequence
from dataclasses import replace

from threadkeep.memory.summary.drafts import Schema, Summarizer, SummarizerAnswer, SummaryDraft
from threadkeep.objects import PromptMessage, Statement

_FOCUS = """

These notes are the user's profile, and the messages come from many conversations. Note only what will still \
be true in months: who they are, their health, likes and dislikes, habits and long goals. Skip errands and \
passing tasks."""


def about_the_person(summarizer: Summarizer) -> Summarizer:
    """The summary's own request with a paragraph at its end, so that a provider's cache serves both."""

    async def complete(messages: list[PromptMessage], schema: Schema) -> SummarizerAnswer | str:
        assert summarizer.complete_json
        last: PromptMessage = {"role": "user", "content": messages[-1]["content"] + _FOCUS}
        return await summarizer.complete_json([*messages[:-1], last], schema)

    room = summarizer.budget_tokens - summarizer.count(_FOCUS) - 2
    return replace(summarizer, complete_json=complete, budget_tokens=room)


def what_holds(draft: SummaryDraft, before: Sequence[Statement]) -> SummaryDraft:
    """A profile goes into every conversation, so it takes no statement that fails its check."""
    old = {each.id: each for each in before}
    kept = [each for each in draft.statements if each.id in old or each.supported]
    # An archive can be read after newer words were. What it says must not replace those.
    written = [*kept, *(each for each, _ in draft.removed)]
    back = {id for each in written for id in each.replaces if id in old and _is_older(each, old[id])}
    kept = [each for each in kept if each.id in old or back.isdisjoint(each.replaces)]
    removed = [(each, why) for each, why in draft.removed if each.id not in back]
    return replace(draft, statements=kept + [old[id] for id in sorted(back)], removed=removed, missed=[])


def _is_older(one: Statement, other: Statement) -> bool:
    return bool(one.said_at and other.said_at and one.said_at < other.said_at)
