"""ShareGPT: `conversations` is a list of turns, each with `from` and `value`."""

from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Reading, Record
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.readers.fields import (
    as_object,
)
from threadkeep.formats.readers.openai import is_turn, listed

NAME, TITLE = "sharegpt", "ShareGPT"


def owns(record: Any) -> bool:
    turns = as_object(record).get("conversations")
    return isinstance(turns, ARRAY) and any(map(is_turn, turns))


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    return (listed(NAME, record, record["conversations"], reading) for record in records)
