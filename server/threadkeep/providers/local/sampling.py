"""Chooses a reply's tokens. Left alone, a tiny model repeats a sentence, or its last reply, for ever."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from threadkeep.bodies import Sampling
from threadkeep.providers.base import NO_WISHES

_DEFAULT_TEMPERATURE = 0.3
_CANDIDATES = 40
_REUSED_TOKEN_PENALTY = 1.0
_PHRASE_TOKENS = 3
# Charged for each earlier time that a token followed the same phrase, so every loop ends.
_REPEATED_PHRASE_PENALTY = 3.0
# Only the newest count, or a long chat would use up every common phrase.
_REMEMBERED_REPLIES = 3


class Sampler:
    def __init__(
        self,
        temperature: float | None,
        earlier_replies: Sequence[Sequence[int]] = (),
        wishes: Sampling = NO_WISHES,
    ) -> None:
        self.chosen: list[int] = []
        self._temperature = _DEFAULT_TEMPERATURE if temperature is None else temperature
        self._followers: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        self._random = np.random.default_rng(None if wishes.seed is None else wishes.seed % 2**64)
        self._wishes = wishes
        for reply in earlier_replies[-_REMEMBERED_REPLIES:]:
            for position, token in enumerate(reply):
                self._followers[tuple(reply[max(0, position - _PHRASE_TOKENS) : position])][token] += 1

    def choose(self, logits: NDArray[np.float32]) -> int:
        scores = logits.copy()
        scores[self.chosen] -= _REUSED_TOKEN_PENALTY + (self._wishes.presence_penalty or 0)
        if penalty := self._wishes.frequency_penalty:
            np.subtract.at(scores, self.chosen, penalty)
        followers = self._followers[tuple(self.chosen[-_PHRASE_TOKENS:])]
        for follower, times in followers.items():
            scores[follower] -= _REPEATED_PHRASE_PENALTY * times
        best = np.argpartition(scores, -_CANDIDATES)[-_CANDIDATES:]
        if self._wishes.top_p is not None and self._temperature:
            best = _nucleus(best, scores[best] / self._temperature, self._wishes.top_p)
        # Adding Gumbel noise and taking the highest is sampling from the softmax, and holds at zero too.
        noise = self._temperature * self._random.gumbel(size=len(best))
        token = int(best[np.argmax(scores[best] + noise)])
        followers[token] += 1
        self.chosen.append(token)
        return token


def _nucleus(tokens: NDArray[np.intp], scores: NDArray[np.floating], share: float) -> NDArray[np.intp]:
    """The fewest of the likeliest tokens that together have this share of the probability."""
    order = np.argsort(-scores)
    totals = np.cumsum(np.exp(scores[order] - scores.max()))
    return tokens[order[: np.searchsorted(totals, share * totals[-1]) + 1]]
