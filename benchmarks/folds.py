"""How true a summary is after several sittings: facts kept, stale forms, wrong facts and failed folds.

The summariser is `extractive`, or with --configured the one that the THREADKEEP_ settings name. With
--questions that model also answers questions, from threadkeep's prompt and from a sliding window.
"""

import argparse
import asyncio
import hashlib
import json
import re
import tomllib
from collections import Counter
from contextlib import aclosing
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path

from tests.support.trial import fold_sittings
from threadkeep import Budget, ContextInput, HistoryMessage, SummarizerAnswer, build_context, load_counter
from threadkeep.memory.summary.scoring import LabelledChat, Score, line_of
from threadkeep.objects import ConversationSettings
from threadkeep.providers.catalog import Models
from threadkeep.service.folds.batch import FoldRules
from threadkeep.service.folds.fold import SummaryModel
from threadkeep.settings import load_settings

CHATS = Path(__file__).with_name("fold_chats.toml")
RULES = FoldRules(limit_tokens=1000, count=load_counter(), max_retries=2, on_overflow="fallback")
QUESTION_BUDGET = Budget(window=4000, output_reserve=100, count=RULES.count)
BRIEFLY = "Answer in a few words."


def load_chats():
    return tomllib.loads(CHATS.read_text(encoding="utf-8"))["chats"]


def labelled(chat):
    return LabelledChat(
        **{key: value for key, value in chat.items() if key not in ("name", "part", "questions")}
    )


class Answers:
    """Keeps a model's answers in a folder, by the hash of the request, so that a rerun costs nothing."""

    def __init__(self, model, folder):
        self.model, self.folder = model, folder
        self.summarizer = SummaryModel(model, None).summarizer

    async def __call__(self, request, schema=None):
        key = hashlib.sha256(json.dumps([self.model.id, request, schema]).encode()).hexdigest()
        path = self.folder and self.folder / f"{key}.json"
        if path and path.exists():
            return SummarizerAnswer(**json.loads(path.read_text()))
        answer = await self.summarizer.complete_json(request, schema)
        if path:
            path.write_text(json.dumps(asdict(answer)))
        return answer


async def answered(chat, statements, ask):
    """Right answers from the summary alone, and from a window that has slid on to the last sitting."""
    last = labelled(chat).messages()[-1]
    sources = {"threadkeep": ContextInput(statements=statements), "window": ContextInput(history=last)}

    async def is_right(way, question, right):
        current = HistoryMessage("user", question, 1000, created_at=last[0].created_at + timedelta(30))
        source = replace(sources[way], current=current, system=BRIEFLY)
        answer = await ask(build_context(source, QUESTION_BUDGET).messages)
        return Counter({way: bool(re.search(right, answer.text, re.IGNORECASE))})

    asking = (is_right(way, *question) for way in sources for question in chat["questions"])
    return sum(await asyncio.gather(*asking), Counter(asked=len(chat["questions"])))


async def measure(options):
    settings = load_settings()
    async with aclosing(Models(settings)) as models:
        model = await models.for_summaries(ConversationSettings()) if options.configured else None
        ask = Answers(model, options.cache) if model else None
        summarizer = replace(ask.summarizer, complete_json=ask) if ask else None
        totals, questions = {}, Counter()
        for chat in load_chats():
            if options.only and not {chat["part"], chat["name"]} & set(options.only):
                continue
            statements, score = await fold_sittings(labelled(chat), summarizer, RULES)
            totals[chat["part"]] = totals.get(chat["part"], Score()) + score
            print(f"  {chat['name']}: {score}", flush=True)
            if options.show:
                print(
                    *(
                        f"      {'!' * each.standing}{'?' * (not each.supported)}{line_of(each)}"
                        for each in statements
                    ),
                    sep="\n",
                )
                print(f"      Faults: {score.faults}")
            if options.questions and ask:
                questions += await answered(chat, statements, ask)
    for part, score in totals.items():
        print(f"{model.id if model else 'extractive'}, {part}: {score}")
    if questions:
        print(
            f"Right answers of {questions['asked']}: {questions['threadkeep']} from threadkeep's prompt, "
            f"{questions['window']} from a sliding window"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configured", action="store_true", help="use the summariser that the settings name")
    parser.add_argument("--only", nargs="+", help="parts or chats, such as held-out")
    parser.add_argument("--cache", type=Path, help="a folder for the model's answers")
    parser.add_argument("--questions", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each summary and its faults")
    options = parser.parse_args()
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    asyncio.run(measure(options))


if __name__ == "__main__":
    main()
