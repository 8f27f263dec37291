"""Folds a few lines at a time, as the server does."""

import json
from datetime import UTC, datetime, timedelta

from threadkeep import HistoryMessage, Summarizer, load_counter
from threadkeep.service.folds.batch import FoldRules, fold_batch

FIRST_DAY = datetime(2025, 3, 2, 12, tzinfo=UTC)


class Talk:
    """Each call of `fold` is a sitting, 30 days after the last."""

    def __init__(self, limit_tokens=1000):
        self.rules = FoldRules(limit_tokens, load_counter(), 2, "fallback")
        self.statements, self.seq, self.day = [], 0, FIRST_DAY

    async def fold(self, *lines, answers=None):
        """A line is the user's, unless it opens with `assistant|`. With no `answers`, `extractive` folds."""
        messages = []
        for line in lines:
            self.seq += 1
            role, _, text = line.rpartition("|")
            messages.append(HistoryMessage(role or "user", text, self.seq, created_at=self.day))
        self.day += timedelta(30)
        waiting = [answers] if isinstance(answers, str) else list(answers or ())

        async def complete(_):
            return waiting.pop(0) if len(waiting) > 1 else waiting[0]

        summarizer = Summarizer(complete, 8000) if waiting else None
        self.draft = (await fold_batch(self.statements, messages, summarizer, self.rules)).draft
        self.statements = self.draft.statements
        return self

    @property
    def texts(self):
        return [statement.text for statement in self.statements]

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def standing(self):
        return [each.text.removeprefix("user: ") for each in self.statements if each.standing]


def notes(*texts, drop=()):
    """A model's JSON. Each is a text, or the fields of a note."""
    fields = [each if isinstance(each, dict) else {"text": each} for each in texts]
    return json.dumps({"notes": [{"kind": "fact", "replaces": []} | each for each in fields], "drop": drop})
