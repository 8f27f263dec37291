"""What a model takes: what its provider tells, and what its refusals have shown."""

import math
import time
from dataclasses import dataclass, field

from threadkeep.providers.base import Ability

REMEMBER_SECONDS = 600
"""A refusal is not believed for ever, since a server can be restarted with what it lacked."""
REMEMBER_QUOTA_SECONDS = 3600


@dataclass
class Abilities:
    told: dict[Ability, bool | None] = field(default_factory=dict)
    _lacks_until: dict[Ability, float] = field(default_factory=dict)
    _quota: int = 0
    _quota_until: float = -math.inf

    def has(self, ability: Ability) -> bool | None:
        if time.monotonic() < self._lacks_until.get(ability, -math.inf):
            return False
        return self.told.get(ability)

    def note_lack(self, ability: Ability) -> None:
        self._lacks_until[ability] = time.monotonic() + REMEMBER_SECONDS

    def note_quota(self, tokens: int) -> None:
        self._quota, self._quota_until = tokens, time.monotonic() + REMEMBER_QUOTA_SECONDS

    def within_quota(self, window: int) -> int:
        """No request can be larger than a minute's quota, if that counts its output limit too."""
        return min(window, self._quota) if time.monotonic() < self._quota_until else window
