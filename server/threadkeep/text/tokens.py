"""Token counters: tiktoken with no network, a Hugging Face tokenizer, or an estimate."""

import base64
import gzip
import math
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from types import FunctionType

from threadkeep.errors import ConfigurationError
from threadkeep.objects import PromptMessage
from threadkeep.text.memo import memoized

MESSAGE_OVERHEAD = 4
REQUEST_OVERHEAD = 3
CALL_OVERHEAD = 24
"""What a template puts around a call and its result, the id included."""

# Byte-pair merging is quadratic in an unbroken run, and a very long one overflows tiktoken's stack.
_SLICE_CHARS = 4000
# A word that a slice ends in can take a token more whole than in its two parts.
_MID_WORD = re.compile(r"\S{24}")
# The system message comes round on every turn, and a fold counts its request more than once.
_REMEMBERED_SLICES = 2048


@dataclass(frozen=True)
class TokenCounter:
    """Call it with a text to get that text's size in tokens."""

    name: str
    count_slice: Callable[[str], int]

    def __call__(self, text: str, *, stop_after: float = math.inf) -> int:
        """Past `stop_after` the result is only a lower bound, which makes refusing huge text cheap."""
        if len(text) <= _SLICE_CHARS:
            return self.count_slice(text) if text else 0
        total = 0
        for start in range(0, len(text), _SLICE_CHARS):
            total += self.count_slice(text[start : start + _SLICE_CHARS])
            if start and _MID_WORD.match(text, start - 12):
                total += 1
            if total > stop_after:
                break
        return total

    def request(self, messages: Iterable[PromptMessage]) -> int:
        """Without the images, whose cost is the vendor's rule and not the tokenizer's."""
        total = REQUEST_OVERHEAD
        for message in messages:
            total += self(message["content"]) + MESSAGE_OVERHEAD
            if "tool_calls" in message:
                total += sum(self.call(**call["function"]) for call in message["tool_calls"])
        return total

    def call(self, name: str, arguments: str) -> int:
        """The name counts twice, since most vendors repeat it with the result."""
        return 2 * self(name) + self(arguments) + CALL_OVERHEAD


_loaded: dict[str, TokenCounter] = {}
_loading = threading.Lock()


def load_counter(name: str = "o200k_base") -> TokenCounter:
    """`o200k_base`, `cl100k_base`, `estimate` or `hf:NAME_OR_PATH`. Loading can take a second."""
    if name not in _loaded:
        # A vocabulary takes some 80 MB to load, so threads that ask at once must not each load it.
        with _loading:
            if name not in _loaded:
                _loaded[name] = TokenCounter(name, memoized(_REMEMBERED_SLICES)(_slice_counter(name)))
    return _loaded[name]


def _slice_counter(name: str) -> Callable[[str], int]:
    if name == "estimate":
        return _estimate
    if name.startswith("hf:"):
        return _hugging_face(name.removeprefix("hf:"))
    if name in ("o200k_base", "cl100k_base"):
        return _tiktoken(name)
    raise ConfigurationError(f"Unknown tokenizer {name!r}. Use o200k_base, cl100k_base, estimate or hf:NAME.")


_PIECES = re.compile(
    r"(?P<letters>[A-Za-z]+)|(?P<digits>[0-9]+)|(?P<space>[ \t\r\n]+)"
    r"|(?P<cjk>[\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef]+)|.",
    re.DOTALL,
)


def _estimate(text: str) -> int:
    """Errs high: a low guess overflows the window, while a high one only folds a little early."""
    total = 0.0
    for piece in _PIECES.finditer(text):
        length = piece.end() - piece.start()
        match piece.lastgroup:
            case "letters":
                total += max(1.15, length / 4.5)
            case "digits":
                total += 1 + length / 2.5
            case "space":
                total += 0 if piece.group() == " " else 1 + length / 16
            case "cjk":
                total += 1.6 * length
            case _:
                total += max(1, 0.75 * len(piece.group().encode(errors="replace")))
    return math.ceil(total)


def _tiktoken(name: str) -> Callable[[str], int]:
    import tiktoken
    from tiktoken_ext import openai_public

    def shipped_ranks(*_: object, **__: object) -> dict[bytes, int]:
        vocabulary = files(__package__).joinpath("vocabularies", f"{name}.tiktoken.gz")
        with vocabulary.open("rb") as packed, gzip.open(packed, "rt") as lines:
            return {base64.b64decode(token): int(rank) for token, rank in map(str.split, lines)}

    # tiktoken's definition holds the split pattern but downloads the ranks, so run a copy that reads ours.
    definition = FunctionType(
        getattr(openai_public, name).__code__, vars(openai_public) | {"load_tiktoken_bpe": shipped_ranks}
    )
    parts = definition()
    encoding = tiktoken.Encoding(**parts)
    # The encoder has made its own copy, and keeps this one only to be pickled.
    parts["mergeable_ranks"].clear()
    return lambda text: len(encoding.encode_ordinary(text))


def _hugging_face(name_or_path: str) -> Callable[[str], int]:
    try:
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer
    except ImportError:
        raise ConfigurationError(
            "A Hugging Face tokenizer needs threadkeep's `hf` extra. Install it, "
            "or set THREADKEEP_TOKENIZER=o200k_base."
        ) from None
    path = Path(name_or_path).expanduser()
    try:
        if path.is_dir():
            path /= "tokenizer.json"
        elif not path.exists():
            path = Path(hf_hub_download(name_or_path, "tokenizer.json"))
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises plain Exception
        raise ConfigurationError(
            f"Cannot load the tokenizer hf:{name_or_path} ({type(error).__name__}). "
            "Set THREADKEEP_TOKENIZER to a model name on the hub or a folder that holds tokenizer.json."
        ) from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # A typed "<|im_end|>" is text, and takes as many tokens as text does.
    tokenizer.encode_special_tokens = True
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))
