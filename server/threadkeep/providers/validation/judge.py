"""Runs the validator. As a script it is a child process, which is the only way to stop it part way.

So it imports nothing of threadkeep's, and starts quickly.
"""

import faulthandler
import json
import sys
from contextlib import suppress
from itertools import islice
from typing import Any

import jsonschema_rs

SECONDS = 5
_MAX_MEMORY_BYTES = 2**30
_MAX_PROBLEMS = 5
_MAX_PROBLEM_CHARS = 200


def compiled(schema: Any) -> Any:
    return jsonschema_rs.validator_for(schema, offline=True, validate_formats=True, mask="the value")


def pointer(path: list[str | int]) -> str:
    return "".join(f"/{step}" for step in path)[:_MAX_PROBLEM_CHARS] or "the top level"


def fault_of(schema: Any) -> str | None:
    """Why the validator cannot use the schema. It names a place, and quotes no value."""
    try:
        compiled(schema)
    except jsonschema_rs.ValidationError as error:
        if error.kind.name != "$ref":
            return f"is not a valid JSON Schema at {pointer(error.instance_path)}"
    except (ValueError, jsonschema_rs.ReferencingError):
        pass
    else:
        return None
    return "has a `$schema`, `$id` or `$ref` that cannot be resolved without fetching it"


def problems_of(schema: Any, value: Any) -> list[str]:
    """What is wrong with a value, in words for the model that wrote it."""
    return [
        f"At {pointer(error.instance_path)}: {error.message[:_MAX_PROBLEM_CHARS]}"
        for error in islice(compiled(schema).iter_errors(value), _MAX_PROBLEMS)
    ]


def _main() -> None:
    # It ends itself too, in case the server is killed first.
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    arguments = json.load(sys.stdin)
    json.dump(fault_of(*arguments) if len(arguments) == 1 else problems_of(*arguments), sys.stdout)


if __name__ == "__main__":
    _main()
