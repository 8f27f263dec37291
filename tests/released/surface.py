"""What the importable threadkeep offers, as JSON: routes, frames, commands, settings and Python names."""

import dataclasses
import inspect
import json
from types import SimpleNamespace
from typing import Unpack, get_args, get_origin

from typer.main import get_command

import threadkeep
import threadkeep.client
from threadkeep.api.app import create_app
from threadkeep.api.frame_schemas import frame_schemas
from threadkeep.cli.main import app
from threadkeep.settings import Settings

PROTOCOLS = {f"__{name}__" for name in ("enter", "exit", "aenter", "aexit", "iter", "aiter", "call")}


def surface():
    """By the name of the file that keeps each part."""
    parts = {
        "openapi": create_app(SimpleNamespace(settings=Settings.model_construct()), None).openapi(),
        "frames": frame_schemas(),
        "settings": Settings.model_json_schema(),
        "commands": dict(commands(get_command(app), "threadkeep")),
        "names": dict(names()),
    }
    return json.loads(json.dumps(parts))


def commands(command, path):
    if hasattr(command, "commands"):
        for name, each in command.commands.items():
            yield from commands(each, f"{path} {name}")
        return
    parameters = [
        {
            "name": spelling,
            "positional": each.param_type_name == "argument",
            "required": each.required,
            "is_flag": getattr(each, "is_flag", False),
            "variable": each.envvar,
            "choices": [name for name in get_args(each.type_descriptor.annotation) if isinstance(name, str)],
        }
        for each in command.params
        for spelling in (*each.opts, *each.secondary_opts)
    ]
    yield path, {"parameters": parameters}


def names():
    for module in (threadkeep, threadkeep.client):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            yield path, described(value)
            for base in reversed(own_classes(value)):
                for member in [*vars(base), *inspect.get_annotations(base)]:
                    is_public = not member.startswith(("_", "model_")) or member in PROTOCOLS
                    if is_public:
                        yield f"{path}.{member}", described(getattr(value, member, None))


def own_classes(value):
    return [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("threadkeep")]


def described(value):
    if not (inspect.isfunction(value) or inspect.ismethod(value) or own_classes(value)):
        return {}
    found = {"parameters": list(parameters_of(value)), "is_async": inspect.iscoroutinefunction(value)}
    if dataclasses.is_dataclass(value):
        found["fields"] = [each.name for each in dataclasses.fields(value)]
    if isinstance(value, type) and issubclass(value, Exception):
        found["bases"] = [base.__name__ for base in own_classes(value)]
    return found


def parameters_of(value):
    if isinstance(value, type) and issubclass(value, Exception):
        value = value.__init__
    if inspect.isfunction(value):
        # Most of a client's methods pass their arguments on to the function that describes the call.
        value = inspect.getclosurevars(value).nonlocals.get("describe", value)
    for name, each in inspect.signature(value).parameters.items():
        if get_origin(each.annotation) is Unpack:
            [fields] = get_args(each.annotation)
            for key in fields.__annotations__:
                yield {"name": key, "positional": False, "required": key in fields.__required_keys__}
        elif name != "self":
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
            yield {
                "name": stars or name,
                "positional": each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD),
                "required": each.default is each.empty and not stars,
            }
