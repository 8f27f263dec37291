import pytest

from threadkeep.text.phrases import Phrase, excerpt


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("blue heron", "The BLUE\n  Heron."),
        ("ab-7391", "ＡＢ－７３９１"),
        ("STRASSE", "Hauptstraße"),
        ("istanbul", "İSTANBUL"),
        ("café noir", "cafe\u0301 noir"),
        ("o'brien", "O’Brien"),
        ("passcode", "pass\u00adco\u200bde"),
        ("ｶﾞｲﾄﾞ本", "ガイド本"),
        ("保险箱密码7391", "保險箱密\n碼 7391"),
        ("頭髮乾", "头发干了"),
        ("我叫乾", "我叫乾隆"),
    ],
)
def test_a_phrase_is_found_however_it_is_written(phrase, text):
    assert Phrase(phrase).is_in(text)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [("cafe", "café"), ("a.c", "abc"), ("10%", "100"), ("now here", "nowhere"), ("비밀하", "비밀한")],
)
def test_other_text_is_not_taken_for_it(phrase, text):
    assert not Phrase(phrase).is_in(text)


def test_a_phrase_is_found_across_pieces():
    phrase = Phrase("blue heron")
    assert phrase.first_in(["A blue", "heron flew."])
    assert phrase.first_in(["A blue he", "ron flew."])
    assert not phrase.first_in(["A blue", "sky.", "heron"])
    assert phrase.touched(["Hi.", " A blue", " heron.", " Bye.", " Blue heron", "!"]) == [1, 2, 4]


@pytest.mark.parametrize("filler", ["ﬃ Straße ", "word \n\n", "很長的 訊息"])
def test_an_excerpt_shows_the_phrase_far_into_a_long_text(filler):
    shown = excerpt(f"{filler * 3000} Blue Heron {filler * 3000}", [Phrase("absent"), Phrase("blue heron")])
    assert "Blue Heron" in shown
    assert shown[0] == shown[-1] == "…"
    assert len(shown) <= 202
