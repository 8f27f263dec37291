"""What real models answered to the benchmark's chats, played back."""

import json
from pathlib import Path

import pytest

from benchmarks.folds import RULES, labelled, load_chats
from tests.support.trial import fold_sittings
from threadkeep import Summarizer

ANSWERS = json.loads(Path(__file__).with_name("real_answers.json").read_text(encoding="utf-8"))
CHATS = {chat["name"]: labelled(chat) for chat in load_chats()}


@pytest.mark.parametrize("name", CHATS)
async def test_extractive_keeps_every_fact_and_no_stale_form(name):
    _, score = await fold_sittings(CHATS[name], None, RULES)
    assert (score.kept, score.faults) == (score.facts, ())


@pytest.mark.parametrize(("model", "name"), [(model, name) for model in ANSWERS for name in ANSWERS[model]])
async def test_a_real_model_does_as_well(model, name):
    answers = iter(ANSWERS[model][name])

    async def complete(_):
        return next(answers)

    _, score = await fold_sittings(CHATS[name], Summarizer(complete, 4000), RULES)
    assert (score.kept, score.faults) == (score.facts, ())
