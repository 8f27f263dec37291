"""Tries a summariser on a labelled chat, and stores nothing."""

from collections.abc import Sequence

from threadkeep.memory.summary.drafts import BadAnswerError, Summarizer
from threadkeep.memory.summary.scoring import LabelledChat, Score, score_summary
from threadkeep.objects import Statement
from threadkeep.service.folds.batch import FoldRules, fold_batch


async def fold_sittings(
    chat: LabelledChat, summarizer: Summarizer | None, rules: FoldRules
) -> tuple[Sequence[Statement], Score]:
    """Folds each sitting in turn. After a bad answer `extractive` takes over, as in the end in a server."""
    statements: Sequence[Statement] = ()
    written: list[Statement] = []
    score = Score()
    for messages in chat.messages():
        while messages:
            try:
                folded = await fold_batch(statements, messages, summarizer, rules)
                failed = folded.draft.is_extracted
            except BadAnswerError:
                folded, failed = await fold_batch(statements, messages, None, rules), True
            score += Score(folds=1, failed_folds=int(failed))
            written += folded.draft.written
            statements, messages = folded.draft.statements, folded.rest_of(messages)
    return statements, score + score_summary(chat, statements, written)
