"""Refuses a misspelt filter, which would otherwise be ignored and widen the answer.

Any other unknown parameter passes, such as a cache-buster.
"""

from collections.abc import Collection
from difflib import get_close_matches

from fastapi import Request
from fastapi.routing import APIRoute

from threadkeep.errors import InvalidRequestError
from threadkeep.objects import storable

_METADATA = "metadata."
_MAX_METADATA_FILTERS = 16
_TAKES_METADATA = ("GET", "/api/conversations")
_FILTER_STEMS = ("user", "conversation", "meta", "query", "search", "since", "until", "closed")
_LEAST_LIKENESS = 0.7


def refuse_misspelt_filters(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    if not (request.scope["query_string"] and route.path.startswith("/api/")):
        return
    known = [field.alias for field in route.dependant.query_params]
    takes_metadata = (request.method, route.path) == _TAKES_METADATA
    for name in request.query_params:
        is_known = name in known or (takes_metadata and name.startswith(_METADATA))
        if known and not is_known and _looks_meant(name[:60].lower(), known):
            taken = ", ".join(f"`{each}`" for each in known + [f"{_METADATA}KEY"] * takes_metadata)
            raise InvalidRequestError(
                storable(f"This route has no parameter `{name[:60]}`. It takes {taken}.")
            )


def metadata_filters(request: Request) -> dict[str, str]:
    given = [each for each in request.query_params.multi_items() if each[0].startswith(_METADATA)]
    filters = {storable(name.removeprefix(_METADATA)): storable(value) for name, value in given}
    if len(given) > min(len(filters), _MAX_METADATA_FILTERS):
        raise InvalidRequestError(f"Filter by at most {_MAX_METADATA_FILTERS} keys of `metadata`, each once.")
    return filters


def _looks_meant(name: str, known: Collection[str]) -> bool:
    return bool(name.startswith(_FILTER_STEMS) or get_close_matches(name, known, 1, _LEAST_LIKENESS))
