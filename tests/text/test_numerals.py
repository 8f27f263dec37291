from datetime import date

import pytest

from threadkeep.text.languages import languages_of
from threadkeep.text.numerals import date_keys, find_numerals, numeral_spans


def numerals(text):
    return find_numerals(text, languages_of(text))[0]


def proves(source, claim):
    needed = [numeral.accepts for numeral in numerals(claim) if numeral.accepts]
    assert needed
    offered = {key for numeral in numerals(source) for key in numeral.offers}
    return all(keys & offered for keys in needed)


@pytest.mark.parametrize(
    ("spelled", "digits", "other"),
    [
        ("two hundred and five", "205", "200"),
        ("twenty-one", "21", "20"),
        ("a three-year-old", "3 years", "3 months"),
        ("one year", "1 year", "1 week"),
        ("two dozen", "24", "12"),
        ("1.5 million", "1,500,000", "1.5"),
        ("$6.5k", "6,500 dollars", "6,500 euros"),
        ("the third of March", "March 3", "March 4"),
        ("two and five", "2, 5", "7"),
        ("一万五", "15000", "10005"),
        ("三点五公里", "3.5 km", "3.5 kg"),
        ("周五", "Friday", "Monday"),
        ("il y en a quatre-vingt-dix-sept", "97", "80"),
        ("são dois mil e quinhentos", "2500", "2000"),
        ("es sind dreihundertzwölf", "312", "300"),
        ("dura tres semanas", "3 weeks", "3 days"),
        ("у нас двести пятьдесят", "250", "200"),
        ("am 3. März ist es", "3 March", "3 April"),
    ],
)
def test_a_number_is_the_same_however_it_is_written(spelled, digits, other):
    assert proves(spelled, digits)
    assert proves(digits, spelled)
    assert not proves(spelled, other)


@pytest.mark.parametrize(
    "text",
    ["the first one", "wait a second", "you may march", "Jan came", "我们一起去", "十分好", "c'est un chat"],
)
def test_a_word_that_only_looks_like_a_number_needs_no_proof(text):
    assert not any(numeral.accepts for numeral in numerals(text))


def test_a_code_keeps_its_leading_zeros():
    assert not proves("room 007", "room 7")


def test_a_messages_date_proves_a_day_but_no_amount():
    keys = date_keys(date(2026, 3, 4))
    assert all(numeral.accepts & keys for numeral in numerals("4 March 2026"))
    assert not any(numeral.accepts & keys for numeral in numerals("4 cats"))


def test_numbers_are_taken_out_of_the_text():
    assert find_numerals("I have two cats")[1].split() == ["I", "have", "#", "cats"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is $6,500 by 3 March.", ["$6,500", "3 March"]),
        ("From two hundred and five to twenty-one", ["two hundred and five", "twenty-one"]),
        ("Ten days in a two-bedroom flat, for 90 euros", ["Ten days", "two", "90 euros"]),
        ("Le loyer est de neuf cents euros", ["neuf cents euros"]),
    ],
)
def test_a_numeral_is_found_where_it_was_spelled(text, expected):
    assert [text[start:end] for start, end, _ in numeral_spans(text)] == expected
