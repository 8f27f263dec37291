import pytest

from threadkeep.context.beginnings import Seam, cue_of

LONG = "The ferry leaves at nine, and the crossing to the island takes about"


@pytest.mark.parametrize(
    ("begun", "written", "whole"),
    [
        ("{", '{"a": 1}', '{"a": 1}'),
        ("{", '"a": 1}', '{"a": 1}'),
        ("Dear ", "Dear Ana,", "Dear Ana,"),
        ("Dear Ana", "Dearest, hello.", "Dear AnaDearest, hello."),
        (LONG, f"\n{cue_of(LONG)} an hour.", f"{LONG} an hour."),
        (LONG, f"{LONG} an hour.", f"{LONG} an hour."),
        (LONG, "takes about an hour.", f"{LONG} an hour."),
        (LONG, " an hour.", f"{LONG} an hour."),
        (LONG, cue_of(LONG), LONG),
        ("渡輪九點開", "渡輪九點開，約一小時。", "渡輪九點開，約一小時。"),
    ],
)
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_what_a_model_repeats_is_dropped_however_it_is_split(begun, written, whole, size):
    seam = Seam(begun)
    pieces = [seam.feed(written[at : at + size]) for at in range(0, len(written), size)]
    assert begun + "".join(pieces) + seam.finish() == whole
