from hypothesis import given
from hypothesis import strategies as st

from threadkeep.text.documents import PASSAGE_BYTES, page_texts, split_page, with_gaps

PIECES = (
    "word",
    " and",
    ". Then",
    "\nline",
    "\n\n    Indented",
    "我住在台北。",
    "，養貓",
    "x" * 300,
    "貓" * 90,
)


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(1, 30)), min_size=1, max_size=20))
def test_passages_join_into_the_page_again(runs):
    page = "".join(piece * times for piece, times in runs).strip()
    passages = list(split_page(3, page))
    assert all(0 < len(each.text.encode()) <= PASSAGE_BYTES for each in passages)
    assert page_texts(passages) == [(3, page)]
    [(_, guessed)] = page_texts(with_gaps((3, each.text, None) for each in passages))
    assert "".join(guessed.split()) == "".join(page.split())


def test_the_gaps_that_the_first_release_lost_are_worked_out():
    for page in (
        "A sentence of plain prose goes here. " * 60,
        "words with no stop " * 100,
        "- A line of a list\n" * 100,
        "- A line that ends.\n" * 100,
        "A paragraph. It has two sentences, and ends here.\n\n" * 40,
        "我住在台北，養了三隻貓。" * 80,
        "貓" * 900,
        "x" * 2000,
    ):
        rows = [(1, each.text, None) for each in split_page(1, page)]
        assert page_texts(with_gaps([*rows, (2, "Next.", None)])) == [(1, page.strip()), (2, "Next.")]
