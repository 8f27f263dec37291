"""Long histories, made quickly: the server stores and indexes one stretch, and SQL copies it."""

from itertools import cycle, islice

from sqlalchemy import insert, literal, select, update

from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.schema import conversations, messages
from threadkeep.store.search import vectors
from threadkeep.store.search.backlog import index_backlog
from threadkeep.store.search.packing import BLOCK_SLOTS
from threadkeep.store.search.tables import search_blocks as blocks
from threadkeep.store.search.tables import search_terms as terms
from threadkeep.store.summaries.versions import Coverage, NewVersion, add_version
from threadkeep.text.tokens import load_counter

RECENT = 40


class Histories:
    def __init__(self, server, database, provider, texts):
        self._server, self._database, self._provider, self._texts = server, database, provider, texts

    def chat(self, length, **body):
        """Folding this much would take hours, so all but its end is marked as summarised."""
        chat = self._server.new_chat(**body)
        stretch = BLOCK_SLOTS * (length > BLOCK_SLOTS)
        copies = (length - RECENT) // BLOCK_SLOTS
        if stretch:
            self._add(chat, 0, stretch)
            self._database.write_and_wait(_repeat, chat.id, stretch, copies)
        self._add(chat, 0, length - copies * stretch)
        self._database.write_and_wait(_cover, chat.id, length - RECENT)
        index_backlog(self._database, chat.id)
        return chat

    def many(self, number, length, **body):
        """Conversations too short to have been folded."""
        originals = [self._server.new_chat(**body) for _ in range(min(number, len(self._texts) // length))]
        for index, chat in enumerate(originals):
            self._add(chat, index * length, length)
        ids = islice(cycle(chat.id for chat in originals), number - len(originals))
        self._database.write_and_wait(_clone, list(ids))

    def _add(self, chat, start, length):
        chat.append(list(islice(cycle(self._texts), start, start + length)))
        index_backlog(self._database, chat.id)
        if model := self._server.settings.get("embeddings"):
            while batch := self._database.read_and_wait(vectors.next_batch, chat.id, model, 500, 2000):
                embeddings = self._provider.embed(model, list(batch.texts.values()))
                self._database.write_and_wait(vectors.save, batch, model, embeddings)


def _cover(connection, conversation_id, through):
    version = NewVersion("fold", [], Coverage(through, through))
    add_version(connection, get_conversation(connection, conversation_id), version, load_counter())


def _repeat(connection, conversation_id, stretch, copies):
    for copy in range(1, copies):
        _copy_messages(connection, conversation_id, conversation_id, stretch, copy * stretch)
    connection.execute(update(conversations).filter_by(id=conversation_id).values(last_seq=copies * stretch))


def _clone(connection, originals):
    for index, original in enumerate(originals):
        clone = f"{original}{index}"
        _copy(connection, conversations, conversations.c.id == original, id=clone, family=clone, number=None)
        _copy_messages(connection, original, clone, BLOCK_SLOTS, 0)


def _copy_messages(connection, source, target, through, shift):
    """With their index and embeddings."""
    for table, place in ((messages, "seq"), (vectors.vectors, "position")):
        these = (table.c.conversation_id == source) & (table.c[place] <= through)
        _copy(connection, table, these, conversation_id=target, **{place: table.c[place] + shift})
    filed = select(blocks).filter_by(conversation_id=source).where(blocks.c.last <= through)
    for block in connection.execute(filed).all():
        row = {name: value for name, value in block._asdict().items() if name != "id"}
        row |= {"conversation_id": target, "first": block.first + shift, "last": block.last + shift}
        copy = connection.scalar(insert(blocks).returning(blocks.c.id), row)
        _copy(connection, terms, terms.c.block_id == block.id, block_id=copy)


def _copy(connection, table, condition, **changes):
    """A column that is changed to None gets its default."""
    values = {name: value for name, value in (dict(table.c) | changes).items() if value is not None}
    columns = [literal(value) if isinstance(value, str | int) else value for value in values.values()]
    connection.execute(insert(table).from_select(list(values), select(*columns).where(condition)))
