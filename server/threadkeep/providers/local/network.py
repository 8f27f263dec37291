"""Runs a converted Llama model, and keeps its attention cache from one prompt to the next."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from threadkeep.providers.local.convert import LlamaGraph, converted
from threadkeep.providers.local.llama import Llama
from threadkeep.providers.local.session import open_session

Logits = NDArray[np.float32]

_CAPACITY_STEP = 512


class Network:
    """Not for two threads at once."""

    def __init__(self, llama: Llama, weights: Path) -> None:
        self._llama = llama
        self._session = open_session(converted(LlamaGraph, llama, weights))
        self._tokens: list[int] = []
        self._cache = np.zeros((2 * llama.layers, 1, llama.cache_heads, 0, llama.head_size), np.float32)

    def rewind(self, prompt: Sequence[int]) -> int:
        """Keeps what the cache shares with `prompt`, and says how many tokens that is."""
        shared = 0
        # The last token is always read again, because its logits are not kept.
        for cached, token in zip(self._tokens, prompt[:-1], strict=False):
            if cached != token:
                break
            shared += 1
        del self._tokens[shared:]
        return shared

    def read(self, tokens: Sequence[int]) -> Logits:
        """Appends `tokens` to what was read before, and scores each token that could come next."""
        length = len(self._tokens) + len(tokens)
        if length > self._cache.shape[3]:
            self._grow(length + _CAPACITY_STEP)
        binding = self._binding
        binding.bind_cpu_input("tokens", np.array([tokens], np.int64))
        binding.bind_cpu_input("last_position", np.array([length - 1], np.int32))
        binding.bind_cpu_input("length", np.array(length, np.int32))
        self._session.run_with_iobinding(binding)
        self._tokens += tokens
        return np.array(binding.get_outputs()[0].numpy()[0])

    def _grow(self, capacity: int) -> None:
        llama, old, used = self._llama, self._cache, len(self._tokens)
        cache = np.zeros((*old.shape[:3], capacity, llama.head_size), np.float32)
        cache[..., :used, :] = old[..., :used, :]
        frequencies = llama.rope_theta ** -(np.arange(0, llama.head_size, 2) / llama.head_size)
        angles = np.outer(np.arange(capacity), frequencies)
        rotations = {"cos": np.cos(angles).astype(np.float32), "sin": np.sin(angles).astype(np.float32)}

        binding = self._session.io_binding()
        binding.bind_output("logits")
        for name, table in rotations.items():
            binding.bind_cpu_input(name, table)
        # Past and present share their memory, so a step writes its own positions and copies nothing.
        for slot, array in enumerate(cache):
            memory = ("cpu", 0, np.float32, array.shape, array.ctypes.data)
            binding.bind_input(f"past.{slot}", *memory)
            binding.bind_output(f"present.{slot}", *memory)
        # The binding only points at the arrays, so they must be kept with it.
        self._binding, self._cache, self._rotations = binding, cache, rotations
