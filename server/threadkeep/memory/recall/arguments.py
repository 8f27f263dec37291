"""Reads the arguments of a call to a memory tool. Small models write them loosely."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from threadkeep.context.layout.steps import SEARCH, Fault
from threadkeep.memory.recall.query import Lookup
from threadkeep.objects import ToolCall

_QUERY_CHARS = 400


def _unless_blank(value: Any) -> Any:
    return (value.strip() or None) if isinstance(value, str) else value


def _words(value: Any) -> Any:
    return _unless_blank(" ".join(map(str, value)) if isinstance(value, list) else value)


def _day(value: Any) -> date | None:
    """Pydantic would take a bare year for seconds since 1970."""
    return date.fromisoformat(str(given)[:10]) if (given := _unless_blank(value)) else None


class _Search(BaseModel, coerce_numbers_to_str=True):
    query: Annotated[str | None, BeforeValidator(_words)] = None
    from_date: Annotated[date | None, BeforeValidator(_day)] = None
    to_date: Annotated[date | None, BeforeValidator(_day)] = None


class _Read(BaseModel):
    first: int
    last: int
    conversation: Annotated[str | None, BeforeValidator(_unless_blank)] = None


def read_call(call: ToolCall) -> tuple[str, Lookup] | Fault:
    """The words and the rest of what it asks for, or what is wrong with it."""
    return _search(call.arguments) if call.name == SEARCH else _read(call.arguments)


def _search(arguments: str) -> tuple[str, Lookup] | Fault:
    try:
        asked = _Search.model_validate_json(arguments)
    except ValidationError as error:
        return "dates" if error.errors()[0]["loc"] in (("from_date",), ("to_date",)) else "search"
    words = (asked.query or "")[:_QUERY_CHARS]
    if not (asked.from_date or asked.to_date):
        return (words, Lookup()) if words else "search"
    first, last = asked.from_date or date.min, asked.to_date or date.max
    return (words, Lookup(days=(first, last))) if first <= last else "dates"


def _read(arguments: str) -> tuple[str, Lookup] | Fault:
    try:
        asked = _Read.model_validate_json(arguments)
    except ValidationError:
        return "read"
    if asked.first > asked.last:
        return "read"
    return "", Lookup(seqs=(asked.first, asked.last), conversation_id=asked.conversation)
