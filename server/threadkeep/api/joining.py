"""Joins the page's modules into one script, so that the page needs no build step and still loads at once.

A browser finds a module's imports only when it has that module, so it would fetch dozens of files, nine
rounds deep. This is no parser: it knows the few forms of `import` and `export` that the page uses.
"""

import posixpath
import re
from collections.abc import Mapping

_IMPORT = re.compile(r'^import (?:\{([^}]*)\}|(\w+)) from "(\.[^"]+)";$', re.MULTILINE)
_LAZY_IMPORT = re.compile(r'\bimport\("(\.[^"]+)"\)')
_DECLARATION = re.compile(r"^export (?=(?:const|class|(?:async )?function) (\w+))", re.MULTILINE)
_DEFAULT = re.compile(r"^export default ", re.MULTILINE)
# How esbuild ends a vendored file.
_LIST = re.compile(r"\bexport ?\{([^}]*)\};\s*\Z")
_UNKNOWN = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)


def join_modules(sources: Mapping[str, bytes], entry: str) -> str:
    """Each module runs in a function of its own, after its imports. `entry` is in the top folder."""
    joined: dict[str, str] = {}
    exported: dict[str, dict[str, str]] = {}

    def visit(path: str, importers: tuple[str, ...]) -> None:
        if path in importers:
            raise ValueError(f"The page's modules import each other: {' > '.join([*importers, path])}")
        if path in joined:
            return

        def resolved(relative: str) -> str:
            return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))

        def imported(match: re.Match[str]) -> str:
            visit(other := resolved(match[3]), (*importers, path))
            names = _renamings(match[1]) if match[1] else [("default", match[2])]
            if missing := [name for name, _ in names if name not in exported[other]]:
                raise ValueError(f"{path} imports {missing[0]}, which {other} does not export")
            return f'const {_object(names)} = modules["{other}"];'

        code, exported[path] = _without_exports(sources[path].decode().replace("\r\n", "\n"))
        code = _IMPORT.sub(imported, code)
        code = _LAZY_IMPORT.sub(lambda match: f'import("./{resolved(match[1])}")', code)
        if unknown := _UNKNOWN.search(code):
            raise ValueError(f"{path} has a line that cannot be joined: {unknown[0]}")
        result = _object(list(exported[path].items()))
        joined[path] = f'modules["{path}"] = (function () {{\n{code}\nreturn {result};\n}})();\n'

    visit(entry, ())
    return "\n".join(["const modules = {};\n", *joined.values()])


def _without_exports(code: str) -> tuple[str, dict[str, str]]:
    """The code, and the local name of each export."""
    names = {name: name for name in _DECLARATION.findall(code)}
    if listed := _LIST.search(code):
        names |= {public: local for local, public in _renamings(listed[1])}
        code = code[: listed.start()]
    code, has_default = _DEFAULT.subn("const byDefault = ", _DECLARATION.sub("", code))
    return code, names | ({"default": "byDefault"} if has_default else {})


def _renamings(listed: str) -> list[tuple[str, str]]:
    """Reads `a, b as c`."""
    return [(words[0], words[-1]) for each in listed.split(",") if (words := each.split())]


def _object(pairs: list[tuple[str, str]]) -> str:
    return f"{{ {', '.join(key if key == value else f'{key}: {value}' for key, value in pairs)} }}"
