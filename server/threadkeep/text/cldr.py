"""Each language's words for numbers, months, weekdays and relative dates, from Unicode's CLDR."""

import re
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from threadkeep.text.languages import Language

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_SPELLED = (*range(100), *range(100, 1000, 100), *range(1000, 10_000, 1000), 10**4, 10**5, 10**6, 10**9)


@cache
def date_words(language: Language) -> dict[str, Any]:
    """dateparser's data for a language. Importing the package itself would cost 10 MB."""
    package: Any = find_spec("dateparser")
    folder = f"{package.submodule_search_locations[0]}/data/date_translation_data"
    spec: Any = PathFinder.find_spec({"no": "nb"}.get(language.code, language.code), [folder])
    if spec is None:
        return {}
    spec.loader.exec_module(module := module_from_spec(spec))
    return dict(module.info)


@cache
def months(language: Language) -> dict[str, int]:
    """From 1, in full and abbreviated."""
    return _numbered(language, _MONTHS, 1)


@cache
def weekdays(language: Language) -> dict[str, int]:
    """From 0 for Monday. Abbreviations are left out, since "sat" and "sun" are words."""
    names = _numbered(language, _WEEKDAYS, 0)
    return {
        name: day
        for name, day in names.items()
        if len(name) > (3 if language.script in ("LATIN", "CYRILLIC") else 1)
        and not any(len(other) > len(name) + 1 and other.startswith(name) for other in names)
    }


@cache
def number_words(language: Language, *, ordinal: bool = False) -> dict[str, int]:
    """The numbers up to 100, and round ones above, in each gender and case."""
    from unicode_rbnf import FormatPurpose, RbnfEngine

    if language.code not in RbnfEngine.get_supported_languages():
        return {}
    engine = RbnfEngine.for_language(language.code)
    purpose = FormatPurpose.ORDINAL if ordinal else FormatPurpose.CARDINAL
    return {
        spelling.lower().replace("\u200b", ""): number
        for number in reversed(_SPELLED)
        for ruleset, spelling in engine.format_number(number, purpose).text_by_ruleset.items()
        if spelling and not re.search("financial|days", ruleset) and not re.search(r"\d", spelling)
    }


def _numbered(language: Language, keys: str, start: int) -> dict[str, int]:
    words = date_words(language)
    return {name.lower(): n for n, key in enumerate(keys.split(), start) for name in words.get(key, ())}
