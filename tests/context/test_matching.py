"""Histories are written a letter to a message: a user's in lower case, a reply in upper case.

`-` is a user's message that was erased, and `_` an erased reply.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.context.matching import Match, Said, marks, match_anywhere, match_around, match_at_the_end

ERASED = {"-": Said("user", None), "_": Said("assistant", None)}


def said(letters):
    return [
        ERASED.get(each) or Said("user" if each.islower() else "assistant", each.lower()) for each in letters
    ]


def as_match(numbers):
    return numbers and Match(*numbers)


@pytest.mark.parametrize(
    ("sent", "stored", "boundary", "expected"),
    [
        ("aBcD", "aBcD", (2, 2), (4, 4, 4)),
        ("xBcY", "aBcD", (2, 2), (3, 3, 2)),
        ("cDe", "aBcD", (1, 3), (2, 4, 2)),
        ("aB", "xY", (1, 1), (1, 1, 0)),
        ("aB", "ab", (0, 0), (1, 1, 1)),
        ("aBcD", "a_-D", (0, 0), (4, 4, 4)),
        ("aB", "a-", (0, 0), (1, 1, 1)),
        ("aB", "", (0, 0), (0, 0, 0)),
    ],
)
def test_a_run_grows_both_ways_until_a_role_or_a_text_differs(sent, stored, boundary, expected):
    assert match_around(said(sent), said(stored), *boundary) == Match(*expected)


def test_a_match_is_from_the_start_only_if_neither_side_has_more_before_it():
    assert Match(4, 4, 4).is_from_the_start
    assert not any(Match(*each).is_from_the_start for each in [(4, 6, 4), (6, 4, 4), (4, 4, 3)])


@pytest.mark.parametrize(
    ("sent", "stored", "as_new", "as_retry"),
    [
        pytest.param("a", "", (0, 0, 0), (0, 0, 0), id="the first message"),
        pytest.param("aBc", "aB", (2, 2, 2), (2, 2, 2), id="the next message"),
        pytest.param("Dx", "aBcD", (1, 4, 1), (1, 4, 1), id="trimmed"),
        pytest.param("aBcDe", "-Bc_", (4, 4, 4), (4, 4, 4), id="erased since"),
        pytest.param("aBc", "aBc", None, (3, 3, 3), id="stored but not answered"),
        pytest.param("aBc", "aBcD", None, (3, 3, 3), id="stored and answered"),
        pytest.param("a", "aB", (0, 2, 0), (1, 1, 1), id="one message, twice"),
        pytest.param("aBa", "aBaB", (2, 4, 2), (3, 3, 3), id="the same words again"),
        pytest.param("aBx", "aBcD", None, None, id="an edit"),
        pytest.param("xBcDe", "aBcD", None, None, id="another beginning"),
        pytest.param("aBcDe", "cD", None, None, id="more than is stored"),
    ],
)
def test_a_history_that_goes_on_from_the_stored_end(sent, stored, as_new, as_retry):
    assert match_at_the_end(said(sent), said(stored), is_retry=False) == as_match(as_new)
    assert match_at_the_end(said(sent), said(stored), is_retry=True) == as_match(as_retry)


@pytest.mark.parametrize(
    ("sent", "stored", "expected"),
    [
        pytest.param("aBx", "aBcDeFgHiJ", (2, 2, 2), id="an early edit"),
        pytest.param("aBc", "aBcDeFgHiJ", (3, 3, 3), id="an early reply regenerated"),
        pytest.param("cDeFx", "aBcDeFgHiJkLmN", (4, 6, 4), id="trimmed, then edited"),
        pytest.param("DeFx", "aBcDeFgHiJkLmN", None, id="too short to be sure in the middle"),
        pytest.param("JkLm", "aBcDeFgHiJ", (1, 10, 1), id="overlaps the end by one"),
        pytest.param("gHi", "aBcDeFgHiJ", (3, 9, 3), id="trimmed, and the last reply regenerated"),
        pytest.param("gHx", "aBcDeFgHiJ", (2, 8, 2), id="trimmed, and the last message edited"),
        pytest.param("gXy", "aBcDeFgHiJ", None, id="one message near the end is chance"),
        pytest.param("xYcDeFg", "aBcDeF", (6, 6, 4), id="the client rewrote the beginning"),
        pytest.param("cDeFx", "aBcDeFcDeFgHiJkL", (4, 10, 4), id="the later of two equal places"),
        pytest.param("aBcDeFx", "a_cD-FgHiJkL", (6, 6, 6), id="erased since"),
        pytest.param("cDeFgHx", "aBcD-FgHiJkLmN", (6, 8, 6), id="trimmed around an erased message"),
        pytest.param("cDeFgHx", "aBcD-_gHiJkLmN", (6, 8, 6), id="trimmed around an erased exchange"),
        pytest.param("wXyZv", "aB-_-_gHiJkLmN", None, id="erased messages alone identify nothing"),
        pytest.param("xYz", "aBcD", None, id="nothing in common"),
        pytest.param("aBc", "", None, id="nothing stored"),
    ],
)
def test_a_named_conversation_is_matched_where_most_is_explained(sent, stored, expected):
    assert match_anywhere(said(sent), said(stored)) == as_match(expected)


histories = st.text("abAB", min_size=1, max_size=14)


@given(histories, st.text("abAB-_", max_size=14), st.booleans())
def test_every_match_is_true_and_cannot_be_longer(sent, stored, is_retry):
    def agree(at_sent, at_stored):
        if not (0 <= at_sent < len(sent) and 0 <= at_stored < len(stored)):
            return False
        return stored[at_stored] in (sent[at_sent], "-" if sent[at_sent].islower() else "_")

    pair = said(sent), said(stored)
    for match in filter(None, [match_anywhere(*pair), match_at_the_end(*pair, is_retry=is_retry)]):
        backwards = [agree(match.sent_end - n, match.stored_end - n) for n in range(match.length + 2)]
        assert backwards == [False, *[True] * match.length, False]


@given(histories, st.data())
def test_any_trimmed_history_is_found_at_the_end(stored, data):
    kept = data.draw(st.integers(1, len(stored)))
    pair = said(stored[-kept:] + "z"), said(stored)
    assert match_at_the_end(*pair, is_retry=False) == match_anywhere(*pair) == Match(kept, len(stored), kept)


def test_each_reply_after_a_users_message_has_a_mark():
    assert list(marks("ana", None, said("GaBcdEF"))) == [2, 5, 6]


@pytest.mark.parametrize("user", [None, "u1"])
def test_a_mark_stays_as_the_history_grows_and_is_one_owners_and_users(user):
    found = marks("ana", user, said("aBcD"))
    assert found.items() < marks("ana", user, said("aBcDeF")).items()
    others = [("ben", user, "aBcD"), ("ana", "u2", "aBcD"), ("ana", user, "aBCD"), ("ana", user, "xBcD")]
    assert found[3] not in {marks(owner, who, said(letters))[3] for owner, who, letters in others}


def test_only_a_known_users_mark_survives_trimming():
    def survives(user, trimmed):
        return marks("ana", user, said("aBcDeF"))[5] == marks("ana", user, said(trimmed))[len(trimmed) - 1]

    assert [survives("u1", "cDeF"), survives("u1", "DeF"), survives(None, "cDeF")] == [True, False, False]
