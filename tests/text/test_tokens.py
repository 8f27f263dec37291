import socket
from concurrent.futures import ThreadPoolExecutor
from random import Random
from string import ascii_lowercase

import pytest

from threadkeep.errors import ConfigurationError
from threadkeep.text.tokens import load_counter

SAMPLES = {
    "english": "We moved the billing service to PostgreSQL in March, and it took about six weeks.",
    "chinese": "我上一份工作負責支付系統的後端，帶領五個人的團隊完成了資料庫遷移。",
    "code": "def f(x):\n    return {k: v**2 for k, v in x.items() if v > 0}  # 0x1F\n",
    "emoji": "👩‍👩‍👧‍👦🎉🧪🇹🇼" * 3,
    "digits": "4111 1111 1111 1111, 2026-03-14T09:26:53Z",
}


@pytest.mark.parametrize(("name", "tokens"), [("o200k_base", 2), ("cl100k_base", 2)])
def test_tokens_are_counted_with_no_network(name, tokens, monkeypatch, tmp_path):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("the network was used"))
    monkeypatch.setattr("threadkeep.text.tokens._loaded", {})
    assert load_counter(name)("hello world") == tokens


def test_a_vocabulary_is_loaded_once_however_it_is_asked_for(monkeypatch):
    monkeypatch.setattr("threadkeep.text.tokens._loaded", {})
    with ThreadPoolExecutor(3) as threads:
        counters = list(threads.map(lambda names: load_counter(*names), [(), ("o200k_base",), ()]))
    assert counters[0] is counters[1] is counters[2]


@pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)
def test_the_estimate_errs_high_but_not_wildly(text):
    most = max(load_counter(name)(text) for name in ("o200k_base", "cl100k_base"))
    assert 0.9 * most <= load_counter("estimate")(text) <= 2.5 * most


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base", "estimate"])
def test_awkward_text_is_counted_as_text(name):
    count = load_counter(name)
    assert count("<|endoftext|>") > 1
    assert count("\ud83d\x00") > 0
    assert 100 < count(" " * 900_000, stop_after=100) < 900_000


def test_one_long_word_is_never_counted_short():
    count, random = load_counter(), Random(0)
    for _ in range(60):
        word = "".join(random.choices(ascii_lowercase, k=4100))
        assert 0 <= count(word) - count.count_slice(word) <= 3


def test_an_unknown_tokenizer_is_named():
    with pytest.raises(ConfigurationError, match="gpt2"):
        load_counter("gpt2")
