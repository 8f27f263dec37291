from types import SimpleNamespace

import pytest

from threadkeep.store.db import steps


def test_a_job_rests_longer_while_others_write(monkeypatch):
    clock, pauses = SimpleNamespace(now=100.0), []
    monkeypatch.setattr(steps, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=pauses.append))
    pacer = steps.Pacer()
    for seconds, is_wanted in (
        (0.03, False),
        (0.03, True),
        (1, True),
        (0.03, False),
        (0.001, True),
        (0, False),
    ):
        with pacer.turn():
            clock.now += seconds / 2
            if is_wanted:
                pacer.note_other_write()
            clock.now += seconds / 2
    assert pauses == pytest.approx([0, 0.006, 0.03, 0.05, 0.006], abs=1e-6)
