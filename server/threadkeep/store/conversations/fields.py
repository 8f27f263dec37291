"""The columns beside a message's text that may hold a phrase, and how a part is cut out of each."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, select

from threadkeep.objects import PlaceKind, storable
from threadkeep.store.audit.receipts import words_in_steps
from threadkeep.store.conversations.sealed_keys import is_sealed, sealed
from threadkeep.store.db.schema import answers, conversations, messages, receipts, revisions
from threadkeep.text.phrases import Phrase
from threadkeep.text.sentences import sentence_spans

_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')


class Cut(NamedTuple):
    """Names parts of a stored value without quoting them, so it can be kept until it is made."""

    field: str
    row: int
    """A `seq` or a revision."""
    checksum: str
    """Of the value, since the parts of any other are not the ones that were meant."""
    parts: list[int]


@dataclass(frozen=True)
class Field:
    """A value that goes whole."""

    kind: PlaceKind
    column: Column[Any]

    @property
    def name(self) -> str:
        return f"{self.column.table.name}.{self.column.name}"

    def texts(self, value: Any) -> list[str]:
        return [value]

    def holding(self, value: Any, phrase: Phrase) -> list[int]:
        return [index for index, text in enumerate(self.texts(value)) if phrase.is_in(text)]

    def without(self, value: Any, parts: set[int]) -> Any:
        return None


class _Key(Field):
    def texts(self, value: Any) -> list[str]:
        return [] if is_sealed(value) else [value]

    def without(self, value: Any, parts: set[int]) -> Any:
        return sealed(value)


class _Error(Field):
    def texts(self, value: Any) -> list[str]:
        return [value["message"]]


class _Metadata(Field):
    """Loses its top-level entries."""

    def texts(self, value: Any) -> list[str]:
        return [": ".join(_leaves(entry)) for entry in value.items()]

    def without(self, value: Any, parts: set[int]) -> Any:
        return dict(_except(list(value.items()), parts)) or None


_INSTRUCTIONS = ("instructions", "own_system")


class _Options(Field):
    """Loses a turn's instructions, its schema, its tools, its stop sequences, or single passages."""

    def texts(self, value: Any) -> list[str]:
        schema = ": ".join(_leaves(value.get("response_schema") or ()))
        tools = ": ".join(_leaves(value.get("tools") or ()))
        stops = ": ".join((value.get("sampling") or {}).get("stop", ()))
        told = (*map(value.get, _INSTRUCTIONS), (value.get("begun") or {}).get("text"))
        return [": ".join(filter(None, told)), schema, tools, stops, *value.get("passages", ())]

    def loses_schema(self, cut: Cut) -> bool:
        return cut.field == self.name and 1 in cut.parts

    def without(self, value: Any, parts: set[int]) -> Any:
        passages = _except(self.texts(value), parts | {0, 1, 2, 3})
        left = value | dict.fromkeys((*_INSTRUCTIONS, "begun") if 0 in parts else ()) | {"passages": passages}
        if 3 in parts:
            left["sampling"] = {name: each for name, each in value["sampling"].items() if name != "stop"}
        gone = ("response_schema", "tools", "tool_choice") if 2 in parts else ("response_schema",)
        left = {name: each for name, each in left.items() if each and name not in gone}
        if 1 not in parts and value.get("response_schema") is not None:
            left["response_schema"] = value["response_schema"]
        return left or None


class _Request(Field):
    def texts(self, value: Any) -> list[str]:
        return [": ".join(_leaves(list(value.values())))]


class _Steps(Field):
    """What a model wrote to its memory tools. The erasure that makes this cut then erases the receipt."""

    def texts(self, value: Any) -> list[str]:
        return [as_read(text) for text in words_in_steps(value)]

    def without(self, value: Any, parts: set[int]) -> Any:
        return value


class _Prose(Field):
    """Loses sentences, since the rest of a system prompt may hold rules that must go on holding."""

    def texts(self, value: Any) -> list[str]:
        ends = [end for _, end in sentence_spans(value)][:-1]
        return [value[start:end] for start, end in pairwise([0, *ends, len(value)])]

    def holding(self, value: Any, phrase: Phrase) -> list[int]:
        if not phrase.is_in(value):
            return []
        sentences = self.texts(value)
        parts = phrase.touched(sentences)
        still_holds = phrase.is_in(self.without(value, set(parts)) or "")
        return list(range(len(sentences))) if still_holds else parts

    def without(self, value: Any, parts: set[int]) -> Any:
        return "".join(_except(self.texts(value), parts)).strip() or None


TITLE = Field("title", conversations.c.title)
SYSTEM = _Prose("system", revisions.c.system)
OPTIONS = _Options("instructions", messages.c.extras)
STEPS = _Steps("search", receipts.c.plan)
FIELDS = {
    field.name: field
    for field in (
        TITLE,
        Field("key", conversations.c.key),
        _Metadata("metadata", conversations.c.metadata),
        _Error("error", conversations.c.fold_error),
        SYSTEM,
        _Key("key", messages.c.key),
        _Metadata("metadata", messages.c.metadata),
        _Error("error", messages.c.error),
        OPTIONS,
        STEPS,
        # The erasure that makes one of these cuts then drops the whole answer.
        Field("key", answers.c.key),
        _Request("answer", answers.c.request),
        Field("answer", answers.c.content),
        _Steps("answer", answers.c.plan),
    )
}
_ROWS: dict[Any, Callable[[str, int], dict[str, Any]]] = {
    conversations: lambda id, _: {"id": id},
    revisions: lambda id, row: {"conversation_id": id, "revision": row},
    messages: lambda id, row: {"conversation_id": id, "seq": row},
    receipts: lambda id, row: {"conversation_id": id, "seq": row},
    answers: lambda id, row: {"conversation_id": id, "id": row},
}


def checksum(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=4).hexdigest()


def make_cut(connection: Connection, conversation_id: str, cut: Cut) -> bool:
    """False if the value has changed since the cut was planned."""
    field = FIELDS[cut.field]
    column, row = field.column, _ROWS[field.column.table](conversation_id, cut.row)
    value = connection.scalar(select(column).filter_by(**row))
    if checksum(value) != cut.checksum:
        return False
    left = {column.name: field.without(value, set(cut.parts))}
    connection.execute(column.table.update().filter_by(**row).values(left))
    return True


def as_read(value: Any) -> str:
    """What tools and vendors wrote, with JSON's escapes read, since those would hide a phrase."""
    return _ESCAPES.sub(lambda found: storable(json.loads(f'"{found[0]}"')), ": ".join(_leaves(value)))


def _except(items: Sequence[Any], indexes: set[int]) -> list[Any]:
    return [item for index, item in enumerate(items) if index not in indexes]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
