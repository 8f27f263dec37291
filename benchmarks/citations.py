"""How well the server finds and checks a statement's sources, through real folds of 40 messages.

A fake summariser answers each fold with the data's own statements and cites nothing. It then does the same
with one name, number or negation changed in each, in several ways.
"""

import asyncio
import random
import re
from collections import Counter, defaultdict
from datetime import datetime

from benchmarks.harness import arguments, data_sets
from threadkeep import HistoryMessage, Statement, Summarizer, summarize_messages

FOLD_MESSAGES = 40
STRANGERS = ["Priya", "Marcus", "Helen", "Tomasz", "Grace", "Oliver", "Mark", "Denver", "Lisbon", "Kenji"]
NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twelve", "twenty"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = ["January", "February", "March", "April", "June", "July", "August", "September", "October"]

# These patterns are the benchmark's own, so that it also changes what the server fails to see as a name.
INNER_NAME = re.compile(rf"(?<=[a-z,] )(?!{'|'.join(DAYS + MONTHS)})[A-Z][a-z]{{2,}}\b")
NUMBER = re.compile(rf"\b\d+\b|\b(?:{'|'.join(NUMBER_WORDS)})\b")
CALENDAR_WORD = re.compile("|".join(DAYS + MONTHS))
NEGATION = re.compile(r" (?:not(?! only| just)|never)\b|(?<!ca)(?<!wo)n't\b")
FIRST_VERB = re.compile(r"([A-Z][a-z]+) (is|was|[a-z]+(?:s|ed))\b")


class Changes:
    """Ways to make a statement false. Each returns None if the statement has nothing of that sort."""

    def __init__(self, messages, speakers):
        self.chance = random.Random(0)
        self.speakers = speakers
        self.speaker = re.compile(rf"\b(?:{'|'.join(map(re.escape, speakers))})\b")
        text = "\n".join(message["content"] for message in messages)
        nicknames = tuple(speaker[:2] for speaker in speakers)
        self.names = sorted({name for name in INNER_NAME.findall(text) if not name.startswith(nicknames)})
        self.numbers = sorted(set(NUMBER.findall(text)))

    def stranger_for_a_speaker(self, text):
        return self._swap(text, self.speaker.finditer(text), STRANGERS)

    def the_other_speaker(self, text):
        return self._swap(text, self.speaker.finditer(text), self.speakers, may_repeat=True)

    def name_from_the_batch_for_a_speaker(self, text):
        return self._swap(text, self.speaker.finditer(text), self.names)

    def stranger_for_another_name(self, text):
        return self._swap(text, self._other_names(text), STRANGERS)

    def name_from_the_batch_for_another_name(self, text):
        return self._swap(text, self._other_names(text), self.names)

    def number_in_digits(self, text):
        return self._swap(text, NUMBER.finditer(text), [str(number) for number in range(1, 32)])

    def number_in_words(self, text):
        return self._swap(text, NUMBER.finditer(text), NUMBER_WORDS)

    def number_from_the_batch(self, text):
        return self._swap(text, NUMBER.finditer(text), self.numbers)

    def weekday_or_month(self, text):
        found = CALENDAR_WORD.search(text)
        return found and self._swap(text, [found], DAYS if found[0] in DAYS else MONTHS)

    def negation_added(self, text):
        if NEGATION.search(text) or not (verb := FIRST_VERB.match(text)):
            return None
        if verb[2] in ("is", "was"):
            return f"{verb[0]} not{text[verb.end() :]}"
        return f"{verb[1]} never {text[verb.start(2) :]}"

    def negation_dropped(self, text):
        return NEGATION.sub("", text, count=1) if NEGATION.search(text) else None

    def _other_names(self, text):
        return [found for found in INNER_NAME.finditer(text) if found[0] not in self.speakers]

    def _swap(self, text, places, choices, may_repeat=False):
        if not (places := list(places)):
            return None
        place = self.chance.choice(places)
        choices = [
            choice
            for choice in choices
            if in_digits(choice) != in_digits(place[0]) and (may_repeat or choice not in text)
        ]
        return choices and text[: place.start()] + self.chance.choice(choices) + text[place.end() :]


WAYS = [name for name in vars(Changes) if not name.startswith("_")]


def in_digits(word):
    return str(dict(zip(NUMBER_WORDS, [*range(2, 11), 12, 20], strict=True)).get(word, word))


def folds_of(conversation, way=None):
    """Each fold's messages, and its statements' true seqs by text. A statement goes with its last source."""
    messages = conversation["messages"]
    speakers = sorted({message["name"] for message in messages})
    by_fold = defaultdict(list)
    for statement in conversation["statements"]:
        by_fold[max(statement["sources"]) // FOLD_MESSAGES].append(statement)
    for start in range(0, len(messages), FOLD_MESSAGES):
        batch = messages[start : start + FOLD_MESSAGES]
        change = getattr(Changes(batch, speakers), way) if way else str
        yield (
            batch,
            {
                text: {index + 1 for index in statement["sources"]}
                for statement in by_fold[start // FOLD_MESSAGES]
                if (text := change(" ".join(statement["text"].split())))
            },
        )


async def measure(conversation, way=None):
    """Counts the statements, those that cite a true source, and those that are supported."""
    tally = Counter()
    for number, (batch, truths) in enumerate(folds_of(conversation, way)):
        messages = [
            HistoryMessage(each["role"], each["content"], seq, each["name"], _moment(each.get("created_at")))
            for seq, each in enumerate(batch, number * FOLD_MESSAGES + 1)
        ]

        async def complete(_, truths=truths):
            return "\n".join(f"add fact: {text}" for text in truths) or "NONE"

        draft = await summarize_messages(messages, summarizer=Summarizer(complete, 32_000))
        checked = {each.text: each for each in draft.written}
        for text, seqs in truths.items():
            # One that the server lost or reworded counts against it either way.
            found = checked.get(text, Statement(text=text, supported=bool(way)))
            tally.update(all=1, cited=not seqs.isdisjoint(found.sources), supported=found.supported)
    return tally


def _moment(text):
    return text and datetime.fromisoformat(text)


def generated_conversation(seed, length=400):
    """Two people trade small talk and facts. Each fact has a statement that retells it."""
    chance = random.Random(seed)
    facts = [
        ("I adopted {n} {pet} from a shelter in {town}.", "{who} adopted {n} {pet} in {town}."),
        ("My cousin {name} is teaching me {hobby}!", "{who} is learning {hobby} from a cousin, {name}."),
        (
            "We drive to {town} on {day} for the {hobby} fair.",
            "{who} goes to a {town} {hobby} fair on {day}.",
        ),
        ("I've been doing {hobby} for {n} years now.", "{who} has {n} years of experience in {hobby}."),
        ("{name} and I spent {n} days in {town}.", "{who} stayed {n} days in {town} with {name}."),
    ]
    talk = ["That sounds great, {other}!", "Thanks, {other}. How was your week?", "Wow, tell me more."]
    fillers = {
        "n": [*NUMBER_WORDS, *map(str, range(13, 20))],
        "pet": ["rabbits", "kittens", "parrots", "ferrets", "goats"],
        "town": ["Leeds", "Austin", "Osaka", "Quito", "Bergen", "Nairobi", "Perth", "Turin"],
        "name": ["Farid", "Ingrid", "Chloe", "Mateo", "Yusuf", "Wanda", "Rose", "Hugo"],
        "hobby": ["pottery", "fencing", "chess", "archery", "baking", "weaving", "surfing", "origami"],
        "day": DAYS,
    }
    messages, statements = [], []
    for index in range(length):
        who, other = ("Nadia", "Ben")[:: -1 if index % 2 else 1]
        values = {key: chance.choice(choices) for key, choices in fillers.items()}
        content = chance.choice(talk)
        if chance.random() < 0.35:
            said, retold = chance.choice(facts)
            content += " " + said
            statements.append({"text": retold.format(who=who, **values), "sources": [index]})
        role = ("user", "assistant")[index % 2]
        messages.append({"role": role, "name": who, "content": content.format(other=other, **values)})
    return {"messages": messages, "statements": statements}


def share(part, whole):
    return f"{part / whole:6.1%} of {whole}" if whole else "none to try"


def main():
    data = arguments(__doc__, data=True).parse_args().data
    conversations = data_sets(data, "locomo-*") if data else {"generated text": generated_conversation(0)}
    print("Data:", ", ".join(conversations))

    def total(way=None):
        return sum((asyncio.run(measure(each, way)) for each in conversations.values()), Counter())

    true = total()
    print(f"{'A true source is cited':48}{share(true['cited'], true['all'])}  (target 93%)")
    print(f"{'Supported':48}{share(true['supported'], true['all'])}  (target 85%)")
    print("Flagged after one change (target 95%):")
    changed = Counter()
    for way in WAYS:
        changed += (tally := total(way))
        print(f"  {way.replace('_', ' '):46}{share(tally['all'] - tally['supported'], tally['all'])}")
    print(f"  {'all':46}{share(changed['all'] - changed['supported'], changed['all'])}")


if __name__ == "__main__":
    main()
