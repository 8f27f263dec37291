"""Chooses a reply's tokens. Left alone, a very small model repeats one sentence until it is cut off."""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

_DEFAULT_TEMPERATURE = 0.3
_CANDIDATES = 40
_REUSED_TOKEN_PENALTY = 1.0
_PHRASE_TOKENS = 3
# Charged for each earlier time that a token followed the same phrase, so every loop ends.
_REPEATED_PHRASE_PENALTY = 3.0


class Sampler:
    def __init__(self, temperature: float | None) -> None:
        self.chosen: list[int] = []
        self._temperature = _DEFAULT_TEMPERATURE if temperature is None else temperature
        self._followers: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        self._random = np.random.default_rng()

    def choose(self, logits: NDArray[np.float32]) -> int:
        scores = logits.copy()
        scores[self.chosen] -= _REUSED_TOKEN_PENALTY
        followers = self._followers[tuple(self.chosen[-_PHRASE_TOKENS:])]
        for follower, times in followers.items():
            scores[follower] -= _REPEATED_PHRASE_PENALTY * times
        best = np.argpartition(scores, -_CANDIDATES)[-_CANDIDATES:]
        # Adding Gumbel noise and taking the highest is sampling from the softmax, and holds at zero too.
        noise = self._temperature * self._random.gumbel(size=_CANDIDATES)
        token = int(best[np.argmax(scores[best] + noise)])
        followers[token] += 1
        self.chosen.append(token)
        return token
