"""What a caller written for a release would miss today. Each function yields one line for each loss."""

UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems")


def lost_values(old, new, place=""):
    """In an answer. A field may be added to any object, but a list keeps its length and order."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name in new:
                yield from lost_values(value, new[name], f"{place}.{name}")
            else:
                yield f"{place}.{name} has gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from lost_values(*pair, f"{place}[{index}]")
    elif old != new:
        yield f"{place} was {old!r}, and is {new!r}"


class Schemas:
    """Compares the JSON Schemas of two documents by shape, so that a model's name is free to change."""

    def __init__(self, old_document, new_document):
        self.old_document, self.new_document = old_document, new_document

    def losses(self, old, new, place, is_input):
        candidates = variants(new, self.new_document)
        for variant in variants(old, self.old_document):
            alike = [each for each in candidates if each.get("type") in (None, variant.get("type"))]
            tries = [list(self.of_variant(variant, each, place, is_input)) for each in alike]
            yield from min(tries, key=len, default=[f"{place} cannot be {variant.get('type')}"])

    def of_variant(self, old, new, place, is_input):
        if values_of(new):
            for value in values_of(old) or ["any value"] * is_input:
                if value not in values_of(new):
                    yield f"{place} cannot be {value!r}"
        fields = new.get("properties", {})
        for name, field in old.get("properties", {}).items():
            if name in fields:
                yield from self.losses(field, fields[name], f"{place}.{name}", is_input)
            else:
                yield f"{place}.{name} has gone"
        if "items" in old:
            yield from self.losses(old["items"], new.get("items", {}), f"{place}[]", is_input)
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        if is_input:
            yield from (f"{place}.{name} is now required" for name in now - was)
            for names, sign in ((UPPER_LIMITS, 1), (LOWER_LIMITS, -1)):
                for name in new.keys() & names:
                    if name not in old or sign * new[name] < sign * old[name]:
                        yield f"{place} has a tighter {name}"
        else:
            yield from (f"{place}.{name} may now be left out" for name in was - now)


def variants(schema, document):
    if "$ref" in schema:
        target = document
        for name in schema["$ref"].split("/")[1:]:
            target = target[name]
        return variants(target, document)
    options = schema.get("anyOf") or schema.get("oneOf")
    return [each for option in options for each in variants(option, document)] if options else [schema]


def values_of(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def lost_routes(old, new):
    schemas = Schemas(old, new)
    for path, methods in old["paths"].items():
        for method, route in methods.items():
            place = f"{method.upper()} {path}"
            if method not in new["paths"].get(path, {}):
                yield f"{place} has gone"
                continue
            today = new["paths"][path][method]
            yield from schemas.losses(request_of(route), request_of(today), place, is_input=True)
            yield from schemas.losses(responses_of(route), responses_of(today), place, is_input=False)


def request_of(route):
    """Its parameters and its body, as the fields of one object."""
    parts = {f"{each['in']}.{each['name']}": each for each in route.get("parameters", ())}
    if body := route.get("requestBody"):
        parts["body"] = body | {"schema": contents_of(body)}
    return {
        "properties": {name: each["schema"] for name, each in parts.items()},
        "required": [name for name, each in parts.items() if each.get("required")],
    }


def responses_of(route):
    return {"properties": {status: contents_of(each) for status, each in route["responses"].items()}}


def contents_of(body):
    return {"properties": {kind: each.get("schema", {}) for kind, each in body.get("content", {}).items()}}


def lost_frames(old, new):
    for side in ("ClientFrame", "ServerFrame"):
        yield from Schemas(old, new).losses(
            old["$defs"][side], new["$defs"][side], side, side == "ClientFrame"
        )


def lost_settings(old, new):
    return Schemas(old, new).losses(old, new, "settings", is_input=True)


def lost_callables(old, new):
    """Commands, or Python names."""
    for path, was in old.items():
        if path not in new:
            yield f"{path} has gone"
        elif was:
            yield from (f"{path}: {loss}" for loss in lost_ways_to_call(was, {"parameters": []} | new[path]))


def lost_ways_to_call(old, new):
    was, now = ({each["name"]: each for each in side["parameters"]} for side in (old, new))
    yield from (f"{name} has gone" for name in was if name not in now)
    for name, each in now.items():
        before = was.get(name, each | {"required": False})
        if each["required"] and not before["required"]:
            yield f"{name} is now required"
        if any(before.get(key) not in (None, each.get(key)) for key in ("is_flag", "variable")):
            yield f"{name} is given in another way"
        yield from (f"{name} cannot be {it}" for it in before.get("choices", ()) if it not in each["choices"])
    orders = [[name for name, each in side.items() if each["positional"]] for side in (was, now)]
    for before, after in (orders, (old.get("fields", []), new.get("fields", []))):
        if after[: len(before)] != before:
            yield f"the order was {before}, and is {after}"
    if old.get("is_async") != new.get("is_async"):
        yield "it is awaited in one and not the other"
    yield from (f"it is no {base}" for base in old.get("bases", ()) if base not in new.get("bases", ()))
