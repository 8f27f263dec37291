"""The levels of thinking to try in turn. Models differ in which they take, and few providers tell."""

from threadkeep.bodies import Effort

NEAREST: dict[Effort, tuple[Effort, ...]] = {
    "none": ("none", "minimal", "low"),
    "minimal": ("minimal", "low"),
    "low": ("low",),
    "medium": ("medium", "high"),
    "high": ("high",),
    "xhigh": ("xhigh", "high"),
    "max": ("max", "xhigh", "high"),
}
HARDLY: tuple[Effort, ...] = ("none", "minimal")
"""A model that takes no level at all is simply called without."""
TAKES_NO_LEVEL = ("unrecognized request argument", "unsupported parameter", "not enabled", "support thinking")
