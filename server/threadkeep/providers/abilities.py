"""Whether a model takes tools and images: what its provider tells, and what its refusals have shown."""

import math
import time
from dataclasses import dataclass, field

from threadkeep.providers.base import Ability

REMEMBER_SECONDS = 600
"""A refusal is not believed for ever, since a server can be restarted with what it lacked."""


@dataclass
class Abilities:
    told: dict[Ability, bool | None] = field(default_factory=dict)
    _lacks_until: dict[Ability, float] = field(default_factory=dict)

    def has(self, ability: Ability) -> bool | None:
        if time.monotonic() < self._lacks_until.get(ability, -math.inf):
            return False
        return self.told.get(ability)

    def note_lack(self, ability: Ability) -> None:
        self._lacks_until[ability] = time.monotonic() + REMEMBER_SECONDS
