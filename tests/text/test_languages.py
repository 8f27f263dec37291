import pytest

from threadkeep.text.languages import is_other_language, languages_of

PORTUGUESE = "Eu moro em Lisboa com a minha irmã e não gosto de café. O meu orçamento é de 6500 euros."
TRADITIONAL = "我對花生過敏，下個月要搬到臺北，預算是三萬元。"
SIMPLIFIED = "我对花生过敏，下个月要搬到台北，预算是三万元。"


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Did my son die in the war?", ["en"]),
        ("budget", ["en"]),
        ("Hi, Jon!", ["en"]),
        ("Nice job!", ["en"]),
        ("I met José at the café", ["en"]),
        ("Die Katze war im Garten", ["de"]),
        (PORTUGUESE, ["pt"]),
        ("Где я живу и что это было?", ["ru"]),
        ("猫の名前は何ですか", ["ja"]),
        ("我的 cat is called Mimi", ["zh", "en"]),
    ],
)
def test_a_text_shows_its_languages(text, codes):
    assert [language.code for language in languages_of(text)] == codes


@pytest.mark.parametrize(
    ("note", "source"),
    [
        ("The user is allergic to peanuts.", TRADITIONAL),
        ("Allergic to peanuts", "我对花生过敏，我用 Python 和 Docker。"),
        ("The user lives in Lisbon with their sister.", PORTUGUESE),
        ("用户对花生过敏", TRADITIONAL),
        ("用戶對花生過敏", SIMPLIFIED),
        ("用户住在里斯本", "I live in Lisbon."),
        ("預算是9,000。", "The budget is 9,000."),
        ("Le budget est de 9 000 et il est allergique.", "預算是9000元。先從G、C、D和Em開始。"),
        ("Das Budget beträgt 9,000.", "The budget is 9,000, and that is all that I have for it."),
        ("The user lives in Moscow.", "Я живу в Москве."),
        ("O utilizador não gosta de café", "I have told you that I do not like coffee, and it is true."),
    ],
)
def test_a_translation_is_noticed(note, source):
    assert is_other_language(note, source)


@pytest.mark.parametrize(
    ("note", "source"),
    [
        ("O utilizador mora em Lisboa com a irmã.", PORTUGUESE),
        ("Orçamento: 6500 euros", PORTUGUESE),
        ("用戶對花生過敏", TRADITIONAL),
        ("用户对花生过敏", SIMPLIFIED),
        ("用户使用 Python 和 PostgreSQL", "我用 Python 和 PostgreSQL。"),
        ("`min(2**attempt, 30)`", SIMPLIFIED),
        ("The user has a cat.", f"{PORTUGUESE} Sorry, I have a cat and she is on the keyboard."),
        ("The user has a cat.", f"{SIMPLIFIED} I have a cat."),
        ("The user owns a car.", "Bought car yesterday"),
        ("", PORTUGUESE),
        ("The user has a cat.", "123"),
    ],
)
def test_a_note_in_its_sources_language_or_in_doubt_is_no_translation(note, source):
    assert not is_other_language(note, source)
