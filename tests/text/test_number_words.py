import pytest

from threadkeep.text.wording import read_wording


@pytest.mark.parametrize(("word", "number"), [("iki", 2), ("İki", 2), ("altı", 6), ("ALTI", 6), ("Kırk", 40)])
def test_a_turkish_number_keeps_its_value_in_any_case(word, number):
    said, in_digits = (f"{each} kedim var ve bu çok güzel bir şey." for each in (word, number))
    assert read_wording(said).numbers == read_wording(in_digits).numbers
