import os
import random

from tests.memory.summary.talking import Talk, notes
from tests.memory.summary.test_changes import CHANGES, NO_CHANGES
from tests.memory.summary.test_standing import LATER, NO_REQUESTS, REQUESTS
from threadkeep import BadAnswerError
from threadkeep.context.layout import summary_block

SENTENCES = [*(text for row in (*CHANGES, *NO_CHANGES, *LATER) for text in row[:2]), *REQUESTS, *NO_REQUESTS]


def spliced(chance):
    one, other = (text.replace("|", " ") for text in chance.sample(SENTENCES, 2))
    return chance.choice(
        [one, one, one[: chance.randrange(len(one))] + other[chance.randrange(len(other)) :]]
    )


async def test_any_talk_and_any_answer_give_a_summary_that_fits_and_loses_nothing_unrecorded():
    for seed in range(int(os.environ.get("SEEDS", 8))):
        chance, talk, users = random.Random(seed), Talk(limit_tokens=300), []
        for _ in range(5):
            lines = [chance.choice(["", "", "assistant|"]) + spliced(chance) for _ in range(6)]
            users += [line for line in lines if "|" not in line]
            written = [
                {"text": text, "kind": chance.choice(["fact", "request"]), "replaces": [chance.randrange(9)]}
                for text in (*chance.sample(lines, 2), spliced(chance))
            ]
            before = talk.statements
            try:
                await talk.fold(*lines, answers=chance.choice([None, notes(*written, drop=["S1"])]))
            except BadAnswerError:
                continue
            assert talk.rules.count(summary_block(talk.statements)) <= 300, seed
            assert {*before} <= {*talk.statements, *(old for old, _ in talk.draft.removed)}, seed
            for statement in talk.statements:
                if statement.standing and not statement.replaces:
                    assert any(statement.text.removeprefix("user: ") in line for line in users), seed
