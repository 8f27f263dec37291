"""How much of the evidence for a question reaches the prompt, beside a sliding window and plain BM25."""

import math
import random
import re
import statistics
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta

from benchmarks import harness
from tests.support.server import succeeded
from threadkeep.store.db.database import Database
from threadkeep.store.search import vectors
from threadkeep.text.tokens import MESSAGE_OVERHEAD, load_counter
from threadkeep.text.words import CJK

WINDOW, RESERVE = 4500, 500
BUDGET = WINDOW - RESERVE
METHODS = ("sliding window", "plain BM25", "threadkeep")
TUNED_ON = ("beam-1", "beam-9", "beam-13", "locomo-1", "locomo-2", "locomo-3")

count = load_counter("o200k_base")


def generated_conversation():
    """Each question holds three words of one message, among five of another."""
    chance = random.Random(0)
    texts = harness.generated_texts(1500)
    start = datetime(2024, 1, 1, tzinfo=UTC)
    messages = [
        {
            "role": ("user", "assistant")[n % 2],
            "content": text,
            "created_at": (start + timedelta(hours=n)).isoformat(),
        }
        for n, text in enumerate(texts)
    ]
    questions = []
    for index in chance.sample(range(len(texts)), 100):
        words = chance.sample(texts[index].split(), 3) + chance.sample(chance.choice(texts).split(), 5)
        questions.append({"question": f"What about {' '.join(words)}?", "evidence": [[index]]})
    return {"messages": messages, "questions": questions}


def evidence_recall(question, messages, prompt):
    """The share of the question's groups of which some message is in the prompt word for word.

    Where messages are long, the data names each one's key sentence, and that is what counts.
    """
    if sentences := question.get("sentences"):
        collapsed = " ".join(prompt.split())
        return statistics.mean(" ".join(sentence.split()) in collapsed for sentence in sentences)
    return statistics.mean(
        any(messages[index]["content"] in prompt for index in group) for group in question["evidence"]
    )


def is_held_out(name, number):
    """Whether a file's question is one that no weight was chosen on."""
    return number % 2 == 1 if name.startswith("lifebench") else name not in TUNED_ON


class Baselines:
    def __init__(self, messages):
        self.texts = [message["content"] for message in messages]
        self.sizes = [count(text) + MESSAGE_OVERHEAD for text in self.texts]
        self.postings = defaultdict(dict)
        self.lengths = []
        for index, text in enumerate(self.texts):
            terms = Counter(plain_terms(text))
            self.lengths.append(terms.total())
            for term, times in terms.items():
                self.postings[term][index] = times

    def sliding_window(self):
        """The newest messages, in the whole budget."""
        return self._joined(self._newest(BUDGET))

    def bm25(self, question, summary):
        """The same shares as threadkeep's: its summary, a quarter for the newest, half for the best."""
        recent = self._newest(BUDGET // 4)
        scores, usual = Counter(), statistics.fmean(self.lengths)
        for term in dict.fromkeys(plain_terms(question)):
            holders = self.postings.get(term, {})
            rarity = math.log(1 + (len(self.texts) - len(holders) + 0.5) / (len(holders) + 0.5))
            for index, times in holders.items():
                scores[index] += rarity * times / (times + 1.2 * (0.25 + 0.75 * self.lengths[index] / usual))
        chosen, room = [], BUDGET // 2
        for index, _ in scores.most_common():
            if index not in recent and self.sizes[index] <= room:
                chosen.append(index)
                room -= self.sizes[index]
        return f"{summary}\n{self._joined([*chosen, *recent])}"

    def _newest(self, room):
        first = len(self.texts)
        while first and (room := room - self.sizes[first - 1]) >= 0:
            first -= 1
        return range(first, len(self.texts))

    def _joined(self, indexes):
        return "\n".join(self.texts[index] for index in indexes)


def plain_terms(text):
    """Lower-case words, and CJK as single characters and pairs."""
    runs = re.findall(f"[{CJK}]+", text)
    pieces = [run[start : start + n] for run in runs for n in (1, 2) for start in range(len(run) - n + 1)]
    return re.findall(rf"[^\W{CJK}]+", text.lower()) + pieces


def wait_for_embeddings(database_url, conversation_id, model):
    """They are made in the background, and no route tells when they are done."""
    with closing(Database(database_url)) as database:
        for _ in range(3600):
            with database.transaction(write=False) as connection:
                if not vectors.next_batch(connection, conversation_id, model, limit=1, chars=1):
                    return
            time.sleep(0.5)
    sys.exit("The messages were not embedded in half an hour. Check --embeddings.")


def measure(server, conversation, embeddings):
    """For each question, its evidence recall by each method."""
    messages = conversation["messages"]
    chat = server.new_chat()
    chat.append(messages)
    while (answer := chat.post("/compact")).status_code == 202:
        pass
    summary = succeeded(answer)["text"]
    if embeddings:
        wait_for_embeddings(server.settings["database_url"], chat.id, embeddings)
    baselines = Baselines(messages)
    window = baselines.sliding_window()
    for question in conversation["questions"]:
        receipt = chat.call("/context", content=question["question"])
        assert count.request(receipt["messages"]) <= BUDGET
        ours = "\n".join(message["content"] for message in receipt["messages"])
        prompts = window, baselines.bm25(question["question"], summary), ours
        yield [evidence_recall(question, messages, prompt) for prompt in prompts]


def report(name, results):
    shares = (f"{statistics.fmean(column):>16.1%}" for column in zip(*results, strict=True))
    print(f"{name:<36}{len(results):>10}", *shares, sep="", flush=True)


def main():
    parser = harness.arguments(__doc__, data=True, postgres=True)
    parser.add_argument("--only", default="*", help="a pattern for the files' names, such as 'locomo-*'")
    parser.add_argument("--embeddings", help="as THREADKEEP_EMBEDDINGS, such as local:intfloat/e5-small-v2")
    options = parser.parse_args()
    conversations = (
        harness.data_sets(options.data, options.only)
        if options.data
        else {"generated text": generated_conversation()}
    )
    print(f"{'PostgreSQL' if options.postgres else 'SQLite'}, embeddings: {options.embeddings or 'none'}")
    print(f"{'data':<36}{'questions':>10}", *(f"{method:>16}" for method in METHODS), sep="")
    groups = defaultdict(list)
    settings = {"context_window": WINDOW, "output_reserve": RESERVE, "embeddings": options.embeddings}
    with (
        harness.empty_database(options.postgres) as url,
        harness.provider_process() as provider,
        harness.server_process(provider, url, **settings) as server,
    ):
        for name, conversation in conversations.items():
            results = list(measure(server, conversation, options.embeddings))
            report(name, results)
            data = name.rpartition("-")[0] or name
            for number, (question, result) in enumerate(zip(conversation["questions"], results, strict=True)):
                part = "held out" if is_held_out(name, number) else "tuned on"
                for group in filter(None, ("all", part, question.get("kind"))):
                    groups[f"{data}, {group}"].append(result)
    for group, results in sorted(groups.items()) if options.data else ():
        report(group, results)


if __name__ == "__main__":
    main()
