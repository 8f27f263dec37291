"""Messages to tokens and tokens to text, by a model's own tokenizer and chat template."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from threadkeep.errors import ProviderError
from threadkeep.objects import PromptMessage
from threadkeep.providers.local.files import CONFIG, TOKENIZER, Need, UnusableModelError, fetch, read_json
from threadkeep.providers.local.llama import Llama

_SETTINGS_FILE = "tokenizer_config.json"
_TEMPLATE_FILE = "chat_template.jinja"
_PLACEHOLDER = re.compile(r"\x00(\d+)\x00")


class ChatFormat:
    """All that is known of a chat model without its weights."""

    def __init__(self, model: str) -> None:
        self.llama = Llama.read(fetch(model, [CONFIG]))
        folder = fetch(
            model, [CONFIG, TOKENIZER, Need("a chat template", [_SETTINGS_FILE])], [_TEMPLATE_FILE]
        )
        self.tokenizer_name = f"hf:{folder / 'tokenizer.json'}"
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder()
        self.control_tokens: dict[str, int] = {t.content: number for number, t in added.items() if t.special}

        settings = read_json(folder / _SETTINGS_FILE)
        file = folder / _TEMPLATE_FILE
        source = file.read_text(encoding="utf-8") if file.is_file() else settings.get("chat_template")
        if not isinstance(source, str) or not self.control_tokens:
            raise UnusableModelError("it has no chat template, so it needs its instruction-tuned variant")
        names = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token")
        }
        self._template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
            source, globals=names | {"raise_exception": _refuse}
        )
        longest_first = sorted(self.control_tokens, key=len, reverse=True)
        self._control_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))})")

    def encode(self, messages: Sequence[PromptMessage]) -> list[int]:
        # The template sees placeholders, so only its own control tokens count and typed ones stay text.
        blanks = [{"role": m["role"], "content": f"\0{index}\0"} for index, m in enumerate(messages)]
        layout = self._template.render(messages=blanks, add_generation_prompt=True)
        tokens = []
        for piece in self._control_pattern.split(layout):
            if piece in self.control_tokens:
                tokens.append(self.control_tokens[piece])
            else:
                text = _PLACEHOLDER.sub(lambda match: messages[int(match[1])]["content"], piece)
                tokens += self.encode_text(text)
        return tokens

    def encode_text(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Iterable[int]) -> Iterator[str]:
        """One piece for each token, empty while a character is incomplete."""
        stream = DecodeStream(skip_special_tokens=True)
        for token in tokens:
            # PostgreSQL cannot store a NUL.
            yield (stream.step(self._tokenizer, token) or "").replace("\0", "")


def _refuse(reason: str) -> NoReturn:
    raise ProviderError(f"The model's chat template refused the prompt: {reason}")
