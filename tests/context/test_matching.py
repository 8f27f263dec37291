"""Histories are written a letter to a message: a user's in lower case, a reply in upper case.

`-` is a user's message that was erased, and `_` an erased reply.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.context.marking import marks
from threadkeep.context.matching import Run, Said, align, run_around, run_at_the_end

ERASED = {"-": Said("user", None), "_": Said("assistant", None)}


def said(letters):
    return [
        ERASED.get(each) or Said("user" if each.islower() else "assistant", each.lower()) for each in letters
    ]


def numbers(run):
    return run and (run.sent_end, run.stored_end, run.length)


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
    assert numbers(run_around(said(sent), said(stored), *boundary)) == expected


def test_a_match_is_from_the_start_only_if_neither_side_has_more_before_it():
    assert Run(4, 4, 4).is_from_the_start
    assert not any(Run(*each).is_from_the_start for each in [(4, 6, 4), (6, 4, 4), (4, 4, 3)])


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
    assert numbers(run_at_the_end(said(sent), said(stored), is_retry=False)) == as_new
    assert numbers(run_at_the_end(said(sent), said(stored), is_retry=True)) == as_retry


@pytest.mark.parametrize(
    ("sent", "stored", "expected"),
    [
        pytest.param("aBx", "aBcDeFgHiJ", (2, 2, 2), id="an early edit"),
        pytest.param("aBc", "aBcDeFgHiJ", (3, 3, 3), id="an early reply regenerated"),
        pytest.param("cDeFx", "aBcDeFgHiJkLmN", (4, 6, 4), id="trimmed, then edited"),
        pytest.param("JkLm", "aBcDeFgHiJ", (1, 10, 1), id="overlaps the end by one"),
        pytest.param("gHi", "aBcDeFgHiJ", (3, 9, 3), id="trimmed, and the last reply regenerated"),
        pytest.param("gHx", "aBcDeFgHiJ", (2, 8, 2), id="trimmed, and the last message edited"),
        pytest.param("xDyZw", "aBcDeFgHiJ", None, id="one message in the middle of both is chance"),
        pytest.param("xYcDeFg", "aBcDeF", (6, 6, 4), id="the client rewrote the beginning"),
        pytest.param("aBHiJx", "aBcDeFgHiJ", (5, 10, 3), id="the first exchange and the last three"),
        pytest.param("aNNx", "aNcNeN", (3, 6, 1), id="the first exchange and a last reply like it"),
        pytest.param("aNx", "aNcNeN", (2, 2, 2), id="an edit among replies that are alike"),
        pytest.param("aNxNy", "aNcNeN", (2, 2, 2), id="another branch among them"),
        pytest.param("xYgNgNgNg", "pYgNgNgN", (8, 8, 7), id="the same words again after a new preamble"),
        pytest.param("aBcDfOx", "aBfOcD", (4, 6, 2), id="files that move behind the newest reply"),
        pytest.param("aBeFx", "aB-_eF", (4, 6, 4), id="the client dropped what was erased"),
        pytest.param("cDeFx", "aBcDeFcDeFgHiJkL", (4, 10, 4), id="the later of two equal places"),
        pytest.param("aBcDeFx", "a_cD-FgHiJkL", (6, 6, 6), id="erased since"),
        pytest.param("cDeFgHx", "aBcD-FgHiJkLmN", (6, 8, 6), id="trimmed around an erased message"),
        pytest.param("cDeFgHx", "aBcD-_gHiJkLmN", (6, 8, 6), id="trimmed around an erased exchange"),
        pytest.param("wXyZv", "aB-_-_gHiJkLmN", None, id="erased messages alone identify nothing"),
        pytest.param("cDx", "aB-_", (2, 4, 2), id="but at the end they may be all that is sent"),
        pytest.param("xYz", "aBcD", None, id="nothing in common"),
        pytest.param("aBc", "", None, id="nothing stored"),
    ],
)
def test_what_is_new_begins_after_the_run_that_reaches_furthest(sent, stored, expected):
    assert numbers(align(said(sent), said(stored)).last) == (expected or (0, len(stored), 0))


@pytest.mark.parametrize(
    ("role", "sent", "stored", "agrees"),
    [
        ("user", "Who?", "<context>\nA long passage.\n</context>\nWho?", True),
        ("user", "誰？", "資料：一段很長很長很長很長很長很長的文字。\n問題誰？請回答", True),
        ("user", "no", "A long passage that I know.\nAnd another.", False),
        ("user", "Who?", "Who? I mean, who was it that came in last?", False),
        ("assistant", '"a": 1}', '{"a": 1}', True),
        ("assistant", "One two.\n\nThree.", "One two. Three.", True),
        ("assistant", "One two.", "One two. Three.", False),
    ],
)
def test_an_earlier_message_may_lack_its_wrapping_or_its_beginning(role, sent, stored, agrees):
    earlier, stored = [Said(role, sent), *said("z")], [Said(role, stored)]
    assert run_around(earlier, stored, 0, 0).length == agrees
    assert run_around(earlier[:1], stored, 0, 0).length == 0


histories = st.text("abAB", min_size=1, max_size=14)


@given(histories, st.text("abAB-_", max_size=14), st.booleans())
def test_every_run_is_true_and_cannot_be_longer(sent, stored, is_retry):
    def agree(at_sent, at_stored):
        if not (0 <= at_sent < len(sent) and 0 <= at_stored < len(stored)):
            return False
        return stored[at_stored] in (sent[at_sent], "-" if sent[at_sent].islower() else "_")

    for run in align(said(sent), said(stored), is_retry=is_retry).runs:
        backwards = [agree(run.sent_end - n, run.stored_end - n) for n in range(run.length + 2)]
        assert backwards == [False, *[True] * run.length, False]


@given(histories, st.data())
def test_any_trimmed_history_is_found_at_the_end(stored, data):
    kept = data.draw(st.integers(1, len(stored)))
    assert numbers(align(said(stored[-kept:] + "z"), said(stored)).last) == (kept, len(stored), kept)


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
