"""However a stream is cut into chunks, the same payloads and the same text come out."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.errors import ProviderError
from threadkeep.providers.framing import Lines, ServerSentEvents
from threadkeep.providers.reply_text import ReplyText, without_unopened_thinking


def cuttings(whole):
    """Whole, one item at a time, and in three at every pair of places."""
    yield [whole[n : n + 1] for n in range(len(whole))]
    for first in range(len(whole) + 1):
        for second in range(first, len(whole) + 1):
            yield [whole[:first], whole[first:second], whole[second:]]


def payloads(frames, chunks):
    found = [payload for chunk in chunks if chunk for payload in frames.feed(chunk)]
    return [json.loads(payload) for payload in found + frames.finish()]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_events_survive_any_line_end_and_any_cut(end):
    stream = ': hi\n\nevent: x\ndata: ["a\u2028",\ndata:"é"]\n\ndata: [DONE]\n\nid: 4\ndata: 2'
    for chunks in cuttings(stream.replace("\n", end).encode()):
        assert payloads(ServerSentEvents(), chunks) == [["a\u2028", "é"], 2]


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_a_bare_json_error_in_an_event_stream_is_a_payload(indent):
    error = {"error": {"code": 503, "details": [{"a": 1}]}}
    stream = b"data: 1\n\n" + json.dumps(error, indent=indent).encode()
    assert payloads(ServerSentEvents(), [stream]) == [1, error]


@given(st.lists(st.text()), st.lists(st.integers(0, 200)), st.sampled_from(["\n", "\r\n"]))
def test_json_lines_survive_any_text_and_any_cut(texts, cuts, end):
    stream = end.join(json.dumps(text, ensure_ascii=False) for text in texts).encode()
    chunks = [stream[start:stop] for start, stop in pairwise([0, *sorted(cuts), None])]
    assert payloads(Lines(), chunks) == texts


def test_an_endless_line_is_refused():
    frames = ServerSentEvents()
    with pytest.raises(ProviderError, match="16 MB"):
        for _ in range(300):
            frames.feed(b"x" * 65536)


@pytest.mark.parametrize(
    ("model", "sent", "shown"),
    [
        ("qwen", "\n<think>a < b</think>\n\nYes.", "Yes."),
        ("qwen", "<think></think>Yes <think>no</think>", "Yes <think>no</think>"),
        ("qwen", "<think>a</think><think>b</think>Yes", "Yes"),
        ("qwen", "<think>never closed</thi", ""),
        ("qwen", "</think>\nYes.", "Yes."),
        ("qwen", "<thing> and <think>", "<thing> and <think>"),
        ("qwen", "<thi", "<thi"),
        ("qwen", "It is <end_of_turn>", "It is <end_of_turn>"),
        ("gemma-4", "Bye.<end_of_turn>\n", "Bye."),
        ("Gemma-4", "<end_of_turn>", ""),
        ("gemma-4", "a <end_of_turn> b <end", "a <end_of_turn> b <end"),
        ("gemma-4", "\ud83d\ude00\0\ud83d<end_of_turn>", "😀\ufffd\ufffd"),
        ("any", "\ude00\ud83d\ud83d\ude00\ud83d", "\ufffd\ufffd😀\ufffd"),
    ],
    ids=ascii,
)
def test_reply_text_does_not_depend_on_where_chunks_end(model, sent, shown):
    for pieces in cuttings(sent):
        reply = ReplyText(model)
        assert "".join(map(reply.feed, pieces)) + reply.finish() == shown


def test_ordinary_text_is_not_held_back():
    reply = ReplyText("gemma-4")
    assert [reply.feed(piece) for piece in ("a", " < b", "\n")] == ["a", " < b", "\n"]


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ("Let me see.\n</think>\n\nNONE", "NONE"),
        ("fact: The tag is </think> in Qwen.", "fact: The tag is </think> in Qwen."),
        ("It writes\n<think>\n</think>\nfirst.", "It writes\n<think>\n</think>\nfirst."),
    ],
)
def test_a_whole_answer_loses_thinking_that_was_never_opened(answer, kept):
    assert without_unopened_thinking(answer) == kept
