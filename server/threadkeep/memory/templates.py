"""Named system prompts: sandboxed Jinja, with variables trimmed until the result fits."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, UndefinedError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel

from threadkeep.errors import ConfigurationError, ContextOverflowError, InvalidRequestError
from threadkeep.objects import storable

CUT_MARKER = "[… cut here to fit …]"

_BUILT_IN = Path(__file__).parent / "prompt_templates"
_SUFFIXES = (".j2", ".jinja", ".jinja2", ".md", ".txt")
_DESCRIPTION = re.compile(r"\s*\{#-?(.*?)-?#\}", re.DOTALL)
_SHORTEST_CUT_CHARS = 60
_TITLE_CHARS = 200
_BULLET = re.compile(r"^[-*•] ")


def _points(value: Any) -> str:
    """A list, or a text's lines, as bullets. None of them can close the tag that they are quoted in."""
    items = value if isinstance(value, list) else str(value).splitlines()
    lines = (_BULLET.sub("", " ".join(str(item).split())) for item in items)
    return "\n".join(f"- {line}" for line in lines if line).replace("</", "< /")


_SANDBOX = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_SANDBOX.filters["points"] = _points


class Filled(NamedTuple):
    text: str
    title: str | None
    """What the template set as `conversation_title`."""


class TemplateInfo(BaseModel):
    name: str
    description: str
    variables: list[str]
    required: list[str]


@dataclass(frozen=True)
class _Loaded:
    info: TemplateInfo
    template: Template


class Templates:
    """The built-in templates and those in `folder`, which win where a name is the same."""

    def __init__(self, folder: Path | None = None) -> None:
        self._by_name = {
            path.stem: _load_built_in(path) if place is _BUILT_IN else _load(path)
            for place in filter(None, (_BUILT_IN, folder))
            for path in sorted(place.iterdir())
            if path.suffix.lower() in _SUFFIXES and path.is_file() and not path.name.startswith(".")
        }

    def list(self) -> list[TemplateInfo]:
        return [self._by_name[name].info for name in sorted(self._by_name)]

    def render(
        self, name: str, variables: Mapping[str, Any], *, max_tokens: int, count: Callable[[str], int]
    ) -> Filled:
        """The longest texts among the variables are cut first, and only as far as `max_tokens` demands."""
        if name not in self._by_name:
            raise InvalidRequestError(
                f"There is no template {name[:80]!r}. Use one of: {', '.join(sorted(self._by_name))}."
            )
        loaded = self._by_name[name]
        given = {key: value for key, value in variables.items() if value is not None}
        _check_variables(loaded.info, given)

        def filled(max_chars: int) -> Filled:
            return _fill(loaded, _trimmed(given, max_chars))

        def overflows(max_chars: int) -> bool:
            return count(filled(max_chars).text) > max_tokens

        if overflows(fits := _SHORTEST_CUT_CHARS):
            raise ContextOverflowError(
                f"The template {name!r} does not fit in {max_tokens} tokens, even with its variables cut. "
                "Shorten it, pass long lists as text, or raise the context window."
            )
        # Grown from below, so that a huge variable is never counted whole.
        longest = _longest(given)
        while fits < longest and not overflows(fits * 2):
            fits *= 2
        if fits < longest:
            fits += bisect_left(range(fits + 1, fits * 2), True, key=overflows)
        return filled(fits)


def _load(path: Path) -> _Loaded:
    try:
        source = path.read_text(encoding="utf-8-sig")
        tree = _SANDBOX.parse(source)
        variables = meta.find_undeclared_variables(tree)
        template = _SANDBOX.from_string(source)
    except TemplateSyntaxError as error:
        raise ConfigurationError(
            f"THREADKEEP_TEMPLATES_DIR: {path.name}, line {error.lineno}: {error.message}"
        ) from None
    except (OSError, UnicodeError):
        raise ConfigurationError(
            f"THREADKEEP_TEMPLATES_DIR: cannot read {path.name}. Save it as UTF-8 and check its permissions."
        ) from None
    optional = {
        guard.node.name
        for guard in tree.find_all((nodes.Filter, nodes.Test))
        if isinstance(guard, nodes.Filter | nodes.Test)
        and guard.name in ("default", "d", "defined", "undefined")
        and isinstance(guard.node, nodes.Name)
    }
    comment = _DESCRIPTION.match(source)
    info = TemplateInfo(
        name=path.stem,
        description=" ".join(comment[1].split()) if comment else "",
        variables=sorted(variables),
        required=sorted(variables - optional),
    )
    return _Loaded(info, template)


_load_built_in = cache(_load)


def _check_variables(info: TemplateInfo, given: Mapping[str, Any]) -> None:
    faults = []
    if missing := [name for name in info.required if name not in given]:
        faults.append(f"needs a value in `variables` for: {', '.join(missing)}")
    # A misspelt name would otherwise drop a whole résumé without a word.
    if unknown := [repr(name[:40]) for name in given if name not in info.variables]:
        faults.append(f"has no variable {', '.join(unknown[:5])} (it has: {', '.join(info.variables)})")
    if faults:
        raise InvalidRequestError(f"The template {info.name!r} {'; and '.join(faults)}.")


def _fill(loaded: _Loaded, variables: Mapping[str, Any]) -> Filled:
    try:
        module = loaded.template.make_module(dict(variables))
        title = " ".join(str(getattr(module, "conversation_title", "")).split())[:_TITLE_CHARS]
        return Filled(storable(str(module).strip()), storable(title) or None)
    except UndefinedError as error:
        cause = f"{error.message}"[:200]
    except Exception as error:  # A template is a program, and can fail as any program can.
        cause = type(error).__name__
    raise InvalidRequestError(
        f"The template {loaded.info.name!r} cannot be filled ({cause}). Check it and its `variables`."
    )


def _longest(value: Any) -> int:
    if isinstance(value, dict | list):
        return max(map(_longest, value.values() if isinstance(value, dict) else value), default=0)
    return len(value) if isinstance(value, str) else 0


def _trimmed(value: Any, max_chars: int) -> Any:
    if isinstance(value, dict):
        return {key: _trimmed(item, max_chars) for key, item in value.items()}
    if isinstance(value, list):
        return [_trimmed(item, max_chars) for item in value]
    return _cut(value, max_chars) if isinstance(value, str) and len(value) > max_chars else value


def _cut(text: str, max_chars: int) -> str:
    """Keep the header and the newest lines. Lines stay whole unless that would waste half the space."""
    head = _whole_lines(text[: max_chars // 4])
    tail = _whole_lines(text[len(text) - max_chars + len(head) :][::-1])[::-1]
    return f"{head.rstrip()}\n{CUT_MARKER}\n{tail.lstrip()}"


def _whole_lines(text: str) -> str:
    end = text.rfind("\n")
    return text[:end] if end >= len(text) // 2 else text
