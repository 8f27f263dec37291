"""A call and its results in a prompt, at any window size."""

import json
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from tests.support.fake_vendor import check_order
from threadkeep.context.budget import Budget
from threadkeep.context.build import ContextInput, build_context
from threadkeep.context.groups import Loop, groups, step_start
from threadkeep.context.history import HistoryMessage, Quotation, trim_context
from threadkeep.context.layout import PromptParts, render
from threadkeep.errors import ContextOverflowError
from threadkeep.objects import RecalledMessage, ToolCall

START = datetime(2026, 3, 2, 23, 30, tzinfo=UTC)


def made_up(chance):
    said = []

    def add(role, words, **fields):
        seq, at = len(said) + 1, START + timedelta(minutes=5 * len(said))
        said.append(HistoryMessage(role, words and f"#{seq} {words}", seq, created_at=at, **fields))

    def text():
        return chance.choice(["word ", "字", '"\\']) * chance.choice([0, 3, 3, 10, 40, 300, 1500])

    for _ in range(chance.randint(1, 9)):
        if chance.random() < 0.45:
            add(chance.choice(["user", "user", "assistant", "system"]), text()[:1500])
            continue
        arguments = (json.dumps({"text": text()}) for _ in range(chance.randint(1, 3)))
        calls = [
            ToolCall(id=f"{len(said)}x{n}", name="f", arguments=each) for n, each in enumerate(arguments)
        ]
        add("assistant", text()[:50], tool_calls=calls, state_tokens=chance.choice([0, 0, 50, 2000]))
        for call in chance.sample(calls, chance.choice([len(calls), chance.randint(0, len(calls))])):
            add("tool", text(), tool_call_id=call.id, is_error=chance.random() < 0.2)
    return said


def test_no_prompt_holds_a_call_or_a_result_without_the_other():
    built = cuts = 0
    for seed in range(300):
        chance = random.Random(seed)
        said = made_up(chance)
        budget = Budget(int(2 ** chance.uniform(8, 13)), max_messages=chance.choice([None, None, 1, 3]))
        start = step_start(said)
        request = next((each for each in said[::-1] if each.role == "user" and not each.is_blank), None)
        source = ContextInput(
            said[:start],
            loop=None if start is None else Loop(request, said[start:]),
            tool_tokens=chance.choice([0, 60]),
            now=said[-1].created_at,
        )
        recalled = [Quotation(RecalledMessage(conversation_id="c", seq=1), "old " * 60, "user", START)]
        firsts = {group[0].seq for group in groups(said)}
        assert all(each.seq in firsts for each in trim_context(said, max_tokens=budget.window)[:1])
        with suppress(ContextOverflowError):
            context = build_context(source, budget, recalled[: seed % 2])
            built += 1
            recent, prompt = context.parts.recent, context.messages
            check_order(prompt)
            hidden = source.tool_tokens + sum(each.state_tokens for each in recent if source.loop)
            assert budget.count.request(prompt) + hidden <= context.tokens.total <= budget.tokens, seed
            assert [each.seq for each in (*context.omitted, *recent)] == [each.seq for each in said], seed
            assert all(each.seq in firsts for each in recent[:1]), seed
            shown = "".join(each["content"] for each in prompt)
            assert all(each.content in shown for each in recent if each.role == "tool"), seed
            assert all(json.loads(call.arguments) for each in recent for call in each.tool_calls), seed
            if source.loop and request:
                assert context.parts.request.content in shown, seed
            cuts += "Cut for lack of room" in shown
    assert built > 280 and cuts > 50


def test_the_wording_of_a_loop_is_pinned():
    def at(seq, role, text, **fields):
        return HistoryMessage(role, text, seq, created_at=START + timedelta(minutes=5 * seq), **fields)

    calls = [ToolCall(id=id, name="f", arguments="{}") for id in "ab"]
    recent = [at(8, "assistant", "", tool_calls=calls), at(9, "tool", "Fine.", tool_call_id="b")]
    parts = PromptParts(
        recent=recent, request=at(1, "user", "Go."), instructions="Hurry.", now=recent[1].created_at
    )
    assert render(parts)[2:] == [
        {"role": "tool", "content": "This call was not run.", "tool_call_id": "a", "is_error": True},
        {"role": "tool", "content": "Fine.", "tool_call_id": "b"},
    ]
    assert render(parts)[0]["content"].split("\n\n") == [
        "Hurry.",
        "(Today is Monday, 2026-03-02.)",
        "Go.",
        "(You have made calls for this request that are no longer shown. The latest follow.)",
        "(Time has passed since. Today is now Tuesday, 2026-03-03.)",
    ]
