from pathlib import Path

import pytest

from tests.support.talk import english
from threadkeep.text.terms import exact_terms, plain, spare_terms, telling_terms, text_terms

# Language | a fact | a question that has the fact's words only in another form. All are model-written.
FACTS = [line.split(" | ") for line in Path(__file__).with_name("facts.txt").read_text("utf-8").splitlines()]


def shared_terms(message, question):
    asked = plain(question)
    return {*telling_terms(asked), *spare_terms(asked)} & text_terms(plain(message))


@pytest.mark.sqlite_only
def test_facts_in_many_languages_in_one_chat_are_recalled_by_other_forms_of_their_words(server):
    chat = server.new_chat()
    # Far enough apart that none is recalled as the neighbour of another.
    chat.append([text for _, fact, _ in FACTS for text in (fact, *["ok"] * 5)])
    chat.append([english(n) for n in range(60)])
    chat.call("/compact")
    missed, strays = [], 0
    for number, (_, _, question) in enumerate(FACTS):
        recalled = chat.call("/context", content=question)["recalled"]
        facts = {each["seq"] // 6 for each in recalled if each["seq"] % 6 == 1}
        missed += [] if number in facts else [question]
        strays += len(facts - {number})
    assert not missed, " | ".join(missed)
    assert strays < 2 * len(FACTS)


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("Wir haben zwei Katzen.", "Katze?"),
        ("Write to the new email from now on.", "My email?"),
        ("Gatos vacunados", "¿Y la gata?"),
        ("We run it all on Kubernetes and Docker.", "Wofür nutzen wir Docker?"),
        ("Wir nutzen dafür Kubernetes.", "What do we do with Kubernetes?"),
        ("She wrote to me, and all that it said was: wir sind bei den Nachbarn", "Wer ist der Nachbar?"),
        ("我的 Nachbarn 很吵", "Wer ist der Nachbar?"),
        ("Мой отец — врач.", "Кто мой отец?"),
        ("Έχω δύο σκύλους.", "Πού είναι ο σκύλος;"),
        ("Saya membeli sepeda.", "Apa yang saya beli?"),
    ],
)
def test_a_question_meets_its_message_whatever_language_either_seems_to_be_in(message, question):
    assert shared_terms(message, question)


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("El cartel es de la tienda.", "Where is my car?"),
        ("The carpet is in the hall.", "Carp?"),
        ("Das ist der Garten.", "Wo ist das Auto?"),
        ("これはペンです。", "猫はどこですか？"),
    ],
)
def test_grammar_and_the_starts_of_english_words_match_nothing(message, question):
    assert not shared_terms(message, question)


def test_an_english_question_keeps_its_terms_though_two_are_danish_stop_words():
    assert telling_terms("when did she put up an ad for her store?") == ["put", "ad", "store"]


def test_english_is_indexed_by_its_stems_alone():
    assert text_terms(plain("She bought the tortoises")) == {"she", "buy", "the", "tortois"}


@pytest.mark.parametrize(
    ("message", "words"),
    [("The budget is fine.", "budgets"), ("Мы взяли собаку.", "собака"), ("ฉันเลี้ยงแมวสองตัว", "แมว")],
)
def test_a_text_holds_every_exact_term_of_its_words(message, words):
    assert set() < set(exact_terms(plain(words))) <= text_terms(plain(message))
