import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.text.sentences import MAX_SENTENCE_CHARS, cut_length, sentence_spans


def sentences(text):
    return [text[start:end] for start, end in sentence_spans(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Reyes met J. Ito, e.g. at 3.5 km.", "It matters to me.", "Really?"],
        ['She said "Go."', "Then she left…", "ok"],
        ["Set id = db.Column(1) at example.org/a.b now.", "Done!"],
        ["我很好。", "他說「走吧！」", "你呢？"],
        ["मैं ठीक हूँ।", "तुम कैसे हो?"],
        ["هل أنت بخير؟", "نعم."],
    ],
)
def test_sentences_end_where_a_reader_ends_them(expected):
    assert sentences(" ".join(expected)) == expected


def test_each_line_is_a_sentence_without_its_list_mark():
    assert sentences("## Plan\n\n- buy milk\n2. call Ana\n> quoted") == [
        "Plan",
        "buy milk",
        "call Ana",
        "quoted",
    ]


@pytest.mark.parametrize("unit", ["word ", "字", "a, "])
def test_an_endless_sentence_comes_in_pieces_and_loses_nothing(unit):
    pieces = sentences(unit * 1000)
    assert max(map(len, pieces)) <= MAX_SENTENCE_CHARS
    assert "".join(pieces).replace(" ", "") == (unit * 1000).replace(" ", "")


@given(st.text('ab 字.!。\n-1"', max_size=60))
def test_spans_are_in_order_trimmed_and_hold_every_letter(text):
    edges = [edge for span in sentence_spans(text) for edge in span]
    assert edges == sorted(edges)
    assert all(piece and piece == piece.strip() for piece in sentences(text))
    assert sum(map(str.isalpha, "".join(sentences(text)))) == sum(map(str.isalpha, text))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Short.", "Short."),
        ("It is all over. And so, on we go", "It is all over."),
        ("When it is over, we all go home", "When it is over,"),
        ("nothing but some plain words", "nothing but some "),
        ("x" * 30, "x" * 20),
    ],
)
def test_a_cut_falls_at_the_best_boundary_near_the_limit(text, kept):
    assert text[: cut_length(text, 20)] == kept
