"""What an image costs in tokens, by each vendor's rule. Where a rule is in doubt, it errs high."""

import math
import re

UNKNOWN_SIDE = 4096
"""An image known only by its URL is counted as a square this large."""
OPEN_MODEL_SIDE = 1792
"""An open model is sent nothing larger, since its server may not scale an image down."""

_TILED = re.compile(r"(?:chat)?gpt-4o|gpt-4\.[15](?!-mini|-nano)|gpt-4-|gpt-5(?:\.1)?(?:$|-chat|-2)|o[13]")
_OLDER_CLAUDE = re.compile(r"claude-3|claude-(?:sonnet|haiku)-4|claude-opus-4(?:[-.][0-6](?!\d)|-2025|$)")
_CLOSED = re.compile(r"^(?:chat)?gpt-\d|^o\d|claude|gemini")


def of_any_model(model: str, width: int, height: int) -> int:
    """Gateways serve every vendor's models through OpenAI's API, so there the name decides."""
    name = model.lower().rpartition("/")[2]
    if "claude" in name:
        return of_anthropic(name, width, height)
    if "gemini" in name:
        return of_gemini(name, width, height)
    return (of_an_open_model if is_open(name) else of_openai)(name, width, height)


def is_open(model: str) -> bool:
    return not _CLOSED.search(model.lower().rpartition("/")[2])


def of_openai(model: str, width: int, height: int) -> int:
    if _TILED.match(model):
        scale = min(1, 2048 / max(width, height), 768 / min(width, height))
        tiles = _patches(max(1, round(width * scale)), max(1, round(height * scale)), 512)
        return 2833 + 5667 * tiles if model.startswith("gpt-4o-mini") else 85 + 170 * tiles
    if "-nano" in model or "-mini" in model:
        return math.ceil(min(_patches(width, height, 32), 1536) * (2.46 if "nano" in model else 1.72))
    return math.ceil(min(_patches(width, height, 32), 10_000) * 1.2)


def of_anthropic(model: str, width: int, height: int) -> int:
    return min(_patches(width, height, 28), 1568 if _OLDER_CLAUDE.search(model) else 4784)


def of_gemini(model: str, width: int, height: int) -> int:
    if "gemma" in model.lower():
        return of_an_open_model(model, width, height)
    if "gemini-2" not in model:
        return 1120
    if max(width, height) <= 384:
        return 258
    return 258 * _patches(width, height, min(max(int(min(width, height) / 1.5), 256), 768))


def of_an_open_model(model: str, width: int, height: int) -> int:
    """Gemma's cost is fixed. Qwen's grows with the size, and Ollama itself guesses 768 for any image."""
    if "gemma" in model.lower():
        return 300
    scale = min(1, OPEN_MODEL_SIDE / max(width, height))
    return max(_patches(round(width * scale), round(height * scale), 28), 768)


def _patches(width: int, height: int, side: int) -> int:
    return math.ceil(width / side) * math.ceil(height / side)
