"""Writes a reply in short blocking steps, so that its caller can stop between any two."""

from collections.abc import Iterator

from threadkeep.objects import Usage
from threadkeep.providers.base import ChatRequest, Finished, PromptTooLargeError, Text
from threadkeep.providers.local.chat_format import ChatFormat
from threadkeep.providers.local.files import CONFIG, Need, fetch
from threadkeep.providers.local.network import Network
from threadkeep.providers.local.sampling import Sampler
from threadkeep.text.tokens import load_counter

_WEIGHTS_FILE = "model.safetensors"
_READ_TOKENS_PER_STEP = 64


class ChatModel:
    def __init__(self, model: str, chat_format: ChatFormat) -> None:
        folder = fetch(model, [CONFIG, Need("its weights in one file", [_WEIGHTS_FILE])])
        self._format = chat_format
        self._count = load_counter(chat_format.tokenizer_name)
        self._network = Network(chat_format.llama, folder / _WEIGHTS_FILE)

    def reply(self, request: ChatRequest) -> Iterator[Text | Finished | None]:
        """None marks a step with nothing to show. A reply that is left unfinished must not be resumed."""
        self._check_size(request)
        prompt = self._format.encode(request.messages)
        cached = self._network.rewind(prompt)
        for start in range(cached, len(prompt), _READ_TOKENS_PER_STEP):
            logits = self._network.read(prompt[start : start + _READ_TOKENS_PER_STEP])
            yield None

        earlier = [
            self._format.encode_text(m["content"]) for m in request.messages if m["role"] == "assistant"
        ]
        sampler = Sampler(request.temperature, earlier, request.sampling)
        # Any control token ends the reply: past one, the model would write the user's next turn.
        stops = set(self._format.control_tokens.values())

        def tokens() -> Iterator[int]:
            token = sampler.choose(logits)
            yield token
            while token not in stops and len(sampler.chosen) < request.max_output_tokens:
                token = sampler.choose(self._network.read([token]))
                yield token

        for piece in self._format.decode(tokens()):
            yield Text(piece) if piece else None
        usage = Usage(input_tokens=len(prompt), cached_tokens=cached, output_tokens=len(sampler.chosen))
        yield Finished("complete" if sampler.chosen[-1] in stops else "truncated", usage)

    def _check_size(self, request: ChatRequest) -> None:
        """Counts as the server does. The cache grows on demand, so the template's own tokens always fit."""
        window = min(request.context_window, self._format.llama.positions)
        size, limit = self._count.request(request.messages), window - request.max_output_tokens
        if size > limit:
            raise PromptTooLargeError(
                f"The prompt has {size} tokens, and the model's window of {window} leaves room for {limit}.",
                prompt_tokens=size,
                limit_tokens=limit,
            )
