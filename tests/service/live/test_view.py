from datetime import UTC, datetime
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from threadkeep.frames import DeltaFrame, MessageFrame
from threadkeep.objects import Message
from threadkeep.service.live.view import View


def reply(status, content="", seq=2):
    created_at = datetime(2024, 3, 1, tzinfo=UTC)
    return Message(seq=seq, role="assistant", status=status, content=content, created_at=created_at)


def delta(offset, text, seq=2):
    return DeltaFrame(seq=seq, offset=offset, text=text)


def take(view, *events):
    """The frames that result, each as its status or its offset, with its text."""
    return [
        (frame.message.status, frame.message.content)
        if isinstance(frame, MessageFrame)
        else (frame.offset, frame.text)
        for event in events
        for frame in (view.take_message if isinstance(event, Message) else view.take_delta)(event)
    ]


def streaming(content):
    view = View()
    take(view, reply("streaming", content))
    return view


def test_a_reply_is_announced_as_streaming_before_its_first_delta():
    view = View()
    assert take(view, reply("queued"), reply("queued"), delta(0, "Hel"), delta(3, "lo")) == [
        ("queued", ""),
        ("streaming", ""),
        (0, "Hel"),
        (3, "lo"),
    ]
    assert (view.last_seq, view.open_seqs) == (2, [2])
    assert take(view, reply("complete", "Hello")) == [("complete", "Hello")]
    assert view.open_seqs == []


def test_only_the_new_part_of_a_delta_or_of_saved_text_is_sent():
    view = streaming("Hello")
    assert take(view, delta(0, "Hel"), delta(3, "lo"), reply("streaming", "Hell"), reply("queued")) == []
    assert take(view, delta(3, "lo, 世"), reply("streaming", "Hello, 世界🐢"), delta(10, "!")) == [
        (5, ", 世"),
        (8, "界🐢"),
        (10, "!"),
    ]


def test_deltas_past_a_gap_wait_until_it_is_filled():
    view = streaming("a")
    assert take(view, delta(4, "e"), delta(2, "cd"), delta(6, "g")) == []
    assert take(view, reply("streaming", "abc")) == [(1, "bc"), (3, "d"), (4, "e")]
    assert view.has_gap
    assert take(view, delta(5, "f")) == [(5, "f"), (6, "g")]
    assert not view.has_gap


def test_the_final_message_closes_a_gap_and_nothing_follows_it():
    view = streaming("a")
    assert take(view, delta(2, "c"), reply("cancelled", "ab")) == [("cancelled", "ab")]
    assert not view.has_gap
    assert take(view, delta(2, "c"), reply("streaming", "abc"), reply("cancelled", "ab")) == []


def test_what_the_subscriber_already_holds_or_has_not_met_is_passed_over():
    view = View(last_seq=2)
    assert take(view, reply("complete", "Old"), delta(0, "Early", seq=4)) == []
    assert (view.last_seq, view.open_seqs, view.has_gap) == (2, [], False)


def test_queued_replies_are_followed_apart():
    view = streaming("First")
    take(view, reply("queued", seq=4), reply("queued", seq=6))
    assert take(view, reply("complete", "First."), reply("streaming", "Second", seq=4)) == [
        ("complete", "First."),
        ("streaming", ""),
        (0, "Second"),
    ]
    assert (view.last_seq, view.open_seqs) == (6, [4, 6])


def test_an_open_reply_is_seen_with_the_text_that_was_sent():
    view = View()
    take(view, reply("queued"), delta(0, "Hel"), delta(3, "lo"), delta(9, "later"))
    assert view.as_seen(reply("complete", "Hello, a later text")) == reply("streaming", "Hello")
    assert view.as_seen(reply("complete", "Other", seq=1)) == reply("complete", "Other", seq=1)


@given(st.lists(st.text("ab世🐢", min_size=1, max_size=3), min_size=1, max_size=8), st.data())
def test_events_lost_repeated_or_out_of_order_give_all_the_text_that_can_be_known(pieces, data):
    text = "".join(pieces)
    edges = [len("".join(pieces[:n])) for n in range(len(pieces) + 1)]
    possible = [(start, end, delta(start, text[start:end])) for start, end in pairwise(edges)]
    possible += [(0, end, reply("streaming", text[:end])) for end in edges[1:3]]
    view, shown, heard = streaming(""), "", set()
    for start, end, event in data.draw(st.lists(st.sampled_from(possible), min_size=1, max_size=20)):
        for offset, piece in take(view, event):
            assert (offset, bool(piece)) == (len(shown), True)
            shown += piece
        heard |= set(range(start, end))
        first_unheard = min(set(range(len(text) + 1)) - heard)
        assert shown == text[:first_unheard]
        assert view.has_gap == (max(heard) > first_unheard)
