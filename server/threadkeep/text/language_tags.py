"""Languages as people name them: BCP 47 tags, and their names from Unicode's CLDR."""

from contextlib import suppress
from functools import cache

from babel import Locale, UnknownLocaleError

from threadkeep.text.languages import CHINESE, LANGUAGES, main_language, script_of
from threadkeep.text.words import unify

TRADITIONAL, SIMPLIFIED = "zh-Hant", "zh-Hans"


def known_tag(name: str) -> str:
    """From a tag such as `zh-TW`, or a name such as `French` or `繁體中文`. Only Chinese keeps its script."""
    name = _tags_by_name().get(name.strip().casefold(), name.strip())
    with suppress(ValueError, UnknownLocaleError):
        locale = Locale.parse(name.replace("-", "_"))
        if locale.language != "root":
            return f"zh-{locale.script or 'Hans'}" if locale.language == "zh" else locale.language
    raise ValueError("is not a known language. Give a tag, such as en or zh-TW")


def tag_of_text(text: str) -> str:
    language = main_language(text)
    if language is not CHINESE:
        return language.code
    letters = {letter for letter in set(text) if script_of(letter) == "CJK"}
    traditional = sum(unify(letter) != letter for letter in letters)
    # About a third of the characters in use differ between the two scripts.
    return TRADITIONAL if traditional * 10 >= len(letters) else SIMPLIFIED


def name_of(tag: str) -> str:
    """In English, and then in itself."""
    locale = Locale.parse(tag, sep="-")
    english = Locale("en").languages.get(str(locale)) or locale.english_name
    return str(english) if tag == "en" else f"{english} ({locale.languages.get(str(locale), tag)})"


@cache
def _tags_by_name() -> dict[str, str]:
    tags = {name.casefold(): tag for tag, name in Locale("en").languages.items()}
    for tag in [*LANGUAGES, "zh_Hans", "zh_Hant"]:
        with suppress(UnknownLocaleError, KeyError):
            tags[Locale.parse(tag).languages[tag].casefold()] = tag
    return tags
