"""Brings back the old messages and document passages that the current message needs, word for word."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from threadkeep.context.history import Quotation
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.recall.embeddings import Embed, Embeddings, RecordCalls
from threadkeep.memory.recall.query import RecallQuery, Searched
from threadkeep.memory.recall.question import Question, read_question, without_speakers
from threadkeep.memory.recall.rebuilding import Rebuilder
from threadkeep.memory.recall.search import find_quotations
from threadkeep.memory.recall.stocking import IndexBehind
from threadkeep.store.db.database import Database
from threadkeep.store.search import indexing
from threadkeep.store.search.backlog import index_backlog, index_if_little, sweep_conversation
from threadkeep.text.terms import plain

__all__ = ["Recall", "RecallQuery", "catch_up"]

# A message that asks nothing gets only its best matches, which saves the provider's tokens on most turns.
_TOKENS_FOR_A_REMARK = 500
_QUOTATIONS_FOR_A_REMARK = 6
_TOKENS_IN_PASSING = 800


class Recall:
    def __init__(
        self, database: Database, embed: Embed | None, embedding_model: str | None, record_calls: RecordCalls
    ) -> None:
        self._database = database
        self._rebuilder = Rebuilder(database)
        self._indexing: set[asyncio.Task[None]] = set()
        self._embeddings = (
            Embeddings(database, embed, embedding_model, record_calls) if embed and embedding_model else None
        )

    def start(self) -> None:
        self._rebuilder.start()

    async def find(self, query: RecallQuery) -> list[Quotation]:
        """Best first, and a little more than `max_tokens` at most. Usually one read and no write."""
        if query.max_tokens <= 0 or query.text is None:
            return []
        if not (query.wants_own_messages or query.wanted_user or query.documents):
            return []
        question = read_question(query.text, query.recent, query.now.date())
        if question is None:
            return []
        if not question.asks:
            max_tokens = min(query.max_tokens, _TOKENS_FOR_A_REMARK)
            query = replace(query, max_tokens=max_tokens, max_quotations=_QUOTATIONS_FOR_A_REMARK)
        elif question.in_passing and not query.documents:
            query = replace(query, max_tokens=min(query.max_tokens, _TOKENS_IN_PASSING))
        return await self._search(query, question)

    async def look_up(self, query: RecallQuery) -> list[Quotation]:
        """As `find`, for a model's own `lookup`. Its words are taken as they are, and name no dates."""
        text = query.text or ""
        question = Question(text, plain(text), "", (), asks=True, of_the_assistant=False, for_advice=False)
        return await self._search(query, question)

    async def _search(self, query: RecallQuery, question: Question) -> list[Quotation]:
        conversation = query.conversation
        self._rebuilder.prefer(conversation.id)
        meaning = None
        if self._embeddings and query.may_embed and question.text:
            text = without_speakers(question.text, query.recent)
            meaning = await self._embeddings.meaning_of(conversation, text)
        try:
            found = await self._database.read(find_quotations, query, question, meaning, insist=True)
        except IndexBehind as behind:
            await _sweep(self._database, behind.unswept)
            await _index(self._database, behind.conversation_ids)
            found = await self._database.read(find_quotations, query, question, meaning, insist=False)
        if self._embeddings and meaning and meaning.unembedded:
            # This is what embeds text from before a restart or a change of model.
            self._embeddings.note(conversation, meaning.unembedded)
        return found

    async def take_in(self, conversation: Searched) -> None:
        """Index a fork or a document now, so that the next turn need not."""
        await _index(self._database, [conversation.id])
        self.note_new_text(conversation)

    def index_soon(self, conversation_ids: Sequence[str]) -> None:
        """In the background. A search that needs one sooner, or after a failure, indexes it itself."""

        async def work() -> None:
            with suppress(ThreadkeepError):
                # From the end, since such a search is likely to begin with the first.
                for conversation_id in reversed(conversation_ids):
                    await self._database.run_job(index_backlog, conversation_id)

        self._indexing.add(task := asyncio.create_task(work()))
        task.add_done_callback(self._indexing.discard)

    def note_new_text(self, conversation: Searched) -> None:
        """Have the conversation's new text embedded in the background, if there is a model for that."""
        if self._embeddings:
            self._embeddings.note(conversation)

    async def aclose(self) -> None:
        for task in self._indexing:
            task.cancel()
        await asyncio.gather(*self._indexing, return_exceptions=True)
        await self._rebuilder.aclose()
        if self._embeddings:
            await self._embeddings.aclose()


async def catch_up(database: Database, owner: str, user: str | None) -> None:
    """So that `q=` sees the newest messages of an owner or a user, and none that an edit has retired."""
    await _sweep(database, await database.read(indexing.unswept_conversations, owner, user))
    await _index(database, await database.read(indexing.behind_conversations, owner, user))


async def _sweep(database: Database, conversation_ids: Iterable[str]) -> None:
    for conversation_id in conversation_ids:
        await database.run_job(sweep_conversation, conversation_id)


async def _index(database: Database, conversation_ids: Iterable[str]) -> None:
    for conversation_id in conversation_ids:
        if not await database.write(index_if_little, conversation_id):
            await database.run_job(index_backlog, conversation_id)
