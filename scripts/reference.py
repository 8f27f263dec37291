"""Writes docs/reference from the code. Run it with .venv/bin/python after changing what it describes."""

from pathlib import Path
from types import SimpleNamespace

from typer.main import get_command

from threadkeep.api.app import create_app
from threadkeep.api.frame_schemas import frame_schemas
from threadkeep.cli.main import app
from threadkeep.settings import PREFIX, Settings

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
NOTICE = "<!-- Written by scripts/reference.py. -->"


def table(headings, rows):
    cells = [
        [" ".join(str(cell or "").split()).replace("|", "\\|") for cell in row] for row in (headings, *rows)
    ]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def shown(default):
    return "" if default in (None, ()) or default is False else f"`{default}`"


def type_of(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if options := schema.get("anyOf"):
        return " or ".join(map(type_of, options))
    if values := schema.get("enum"):
        return ", ".join(f"`{value}`" for value in values)
    return f"list of {type_of(schema['items'])}" if schema.get("items") else schema.get("type", "any")


def fields_of(schema):
    listed = schema.get("properties", {}).items()
    return "; ".join(f"`{name}` ({type_of(field)})" for name, field in listed if name != "type")


def settings():
    rows = [
        (f"`{name.upper()}`", "" if field.default_factory else shown(field.default), field.description)
        for name, field in Settings.model_fields.items()
    ]
    return (
        f"Put `{PREFIX}` before each name. Set it in the environment, or in a `.env` file in the folder\n"
        "where the command runs. A bad value stops start-up and is named.\n\n"
        + table(("Name", "Default", "Meaning"), rows)
    )


def commands(command=None, path="threadkeep"):
    command = command or get_command(app)
    if hasattr(command, "commands"):
        return "\n\n".join(commands(each, f"{path} {name}") for name, each in command.commands.items())
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    usage = " ".join([path, *(each.metavar or each.name.upper() for each in arguments)])
    rows = [
        (
            f"`{each.opts[0]}`",
            "required" if each.required else shown(each.default),
            f"{each.help or ''} {(each.envvar and f'Also `{each.envvar}`.') or ''}",
        )
        for each in command.params
        if each not in arguments
    ]
    return f"## `{usage}`\n\n{command.help}" + (
        f"\n\n{table(('Option', 'Default', 'Meaning'), rows)}" if rows else ""
    )


def frames():
    schemas, parts = frame_schemas()["$defs"], ["The server gives the same as JSON Schema at `/frames.json`."]
    for side in ("Client", "Server"):
        models = {
            kind: schemas[ref.rpartition("/")[2]]
            for kind, ref in schemas[f"{side}Frame"]["discriminator"]["mapping"].items()
        }
        rows = [(f"`{kind}`", fields_of(model), model["description"]) for kind, model in models.items()]
        parts.append(f"## From the {side.lower()}\n\n{table(('`type`', 'Fields', 'Meaning'), rows)}")
    return "\n\n".join(parts)


def routes():
    document = create_app(SimpleNamespace(settings=Settings.model_construct()), None).openapi()
    rows = []
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            query = [f"`{each['name']}`" for each in route.get("parameters", []) if each["in"] != "path"]
            takes = [*query]
            for media_type, body in route.get("requestBody", {}).get("content", {}).items():
                kind, shape = "or JSON" if "json" in media_type else "a form", body["schema"]
                takes.append(f"{kind}: {fields_of(shape)}" if "properties" in shape else type_of(shape))
            rows.append(
                (
                    f"`{method.upper()} {path.replace('/api/conversations/{id}', 'C')}`",
                    ", ".join(takes),
                    route["description"],
                )
            )
    objects = [
        (name, fields_of(each))
        for name, each in document["components"]["schemas"].items()
        if not name.startswith("Page_")
    ]
    return (
        "`C` stands for `/api/conversations/{id}`. A server has the same at `/docs` and `/openapi.json`.\n\n"
        f"{table(('Route', 'Takes', 'Does'), rows)}\n\n## Objects\n\n{table(('Name', 'Fields'), objects)}"
    )


def pages():
    return {
        FOLDER / f"{page.__name__}.md": f"# {page.__name__.title()}\n\n{NOTICE}\n\n{page()}\n"
        for page in (settings, commands, frames, routes)
    }


if __name__ == "__main__":
    for file, text in pages().items():
        file.write_text(text, encoding="utf-8")
