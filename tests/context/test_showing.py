from hypothesis import given
from hypothesis import strategies as st

from threadkeep.context.history import HistoryMessage
from threadkeep.context.pictures import Picture, marked
from threadkeep.context.showing import MAX_EARLIER_BYTES, MAX_SHOWN, showing, shown_in, with_earlier_images

pictures = st.builds(
    Picture, st.just("sha256:0"), width=st.integers(1, 300), size=st.sampled_from([1, 1, 1, 20 * 2**20])
)
texts = st.sampled_from(["", "Look.", "Ends a line\n", "[image omitted]"])


@given(st.lists(st.tuples(texts, st.lists(st.none() | pictures, max_size=16))), st.integers(-5, 9000))
def test_the_newest_images_are_shown_within_every_limit_and_the_rest_are_marked(said, tokens):
    messages = [HistoryMessage("user", marked(text, images), images=images) for text, images in said]
    result = with_earlier_images(messages, tokens, lambda each: each.width)

    def fits(some):
        return (
            sum(each.width for each in some) <= tokens
            and len(some) <= MAX_SHOWN
            and sum(each.size for each in some) <= MAX_EARLIER_BYTES
        )

    shown, every = shown_in(result), [each for _, images in said for each in images if each]
    assert shown == every[len(every) - len(shown) :]
    assert not shown or fits(shown)
    assert shown == every or not fits(every[-len(shown) - 1 :])
    for (text, images), before, after in zip(said, messages, result, strict=True):
        assert after.content == marked(text, images[len(after.shown) :])
        assert showing(before, after.shown) == after
