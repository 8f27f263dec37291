"""The one retry policy: which failures get another try, and after what pause."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import tenacity

from threadkeep import metrics
from threadkeep.logs import log
from threadkeep.objects import Purpose
from threadkeep.providers.base import TransientProviderError

MAX_PAUSE_SECONDS = 60


@dataclass(frozen=True)
class RetryPolicy:
    max_attempts: int
    backoff_seconds: float

    def tries(
        self, purpose: Purpose, may_repeat: Callable[[], bool] = lambda: True
    ) -> Iterator[tuple[float | None, tenacity.AttemptManager]]:
        """Each try, to be run as a `with` block, and the pause to make before it (None for the first).

        The caller sleeps, not tenacity, so that a stream can first announce the pause.
        """
        pauses: list[float] = []
        for attempt in tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, TransientProviderError) and may_repeat()
            ),
            stop=tenacity.stop_after_attempt(self.max_attempts),
            wait=self._pause,
            sleep=pauses.append,
            before_sleep=lambda state: _report(state, purpose),
            reraise=True,
        ):
            yield float(pauses.pop()) if pauses else None, attempt

    def _pause(self, state: tenacity.RetryCallState) -> float:
        hint = _error(state).retry_after_seconds
        if hint is None:
            # Never under half: a pause near zero would waste one of the few tries.
            ceiling = tenacity.wait_exponential(self.backoff_seconds, max=MAX_PAUSE_SECONDS)(state)
            return ceiling * random.uniform(0.5, 1)
        if hint > MAX_PAUSE_SECONDS:
            raise TransientProviderError(
                f"{_error(state)} It asks for a wait of {math.ceil(hint)} seconds.",
                reason=_error(state).reason,
                retry_after_seconds=hint,
            )
        return hint


def _error(state: tenacity.RetryCallState) -> TransientProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, TransientProviderError)
    return error


def _report(state: tenacity.RetryCallState, purpose: Purpose) -> None:
    metrics.RETRIES.labels(purpose).inc()
    log.warning("provider_retry", purpose=purpose, attempt=state.attempt_number, error=_error(state).message)
