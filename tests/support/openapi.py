"""Holds the traffic of the GitHub mock against GitHub's OpenAPI description."""

import functools
import json
import os
import re
from pathlib import Path

SAMPLES = Path(os.environ.get("RELSPEED_SAMPLES", Path(__file__).resolve().parents[3] / "shared" / "samples"))
DESCRIPTION = SAMPLES / "github-openapi-subset.json"
TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool, "number": (int, float)}
# Operations of GitHub that the description at hand leaves out.
UNDESCRIBED = r"/repos/[^/]+/[^/]+/issues/\d+/events"


@functools.cache
def paths():
    return json.loads(DESCRIPTION.read_text())["paths"]


def faults(value, schema, where, whole):
    """Yields each departure. A reply need not be `whole`: the mock gives only the fields that matter."""
    choices = schema.get("oneOf") or schema.get("anyOf")
    if choices:
        if all(list(faults(value, choice, where, whole)) for choice in choices):
            yield f"{where} fits none of its alternatives"
    elif value is None:
        if not schema.get("nullable"):
            yield f"{where} is null"
    elif not isinstance(value, TYPES[schema["type"]]) or value not in schema.get("enum", [value]):
        yield f"{where} is {value!r}"
    elif isinstance(value, list):
        for item in value:
            yield from faults(item, schema["items"], f"{where}[]", whole)
    elif isinstance(value, dict):
        yield from (f"{where} lacks {key}" for key in schema.get("required", []) if whole and key not in value)
        for key, item in value.items():
            if key in schema["properties"]:
                yield from faults(item, schema["properties"][key], f"{where}.{key}", whole)
            else:
                yield f"{where} has no field {key}"


def json_schema(part):
    return part["content"]["application/json"]["schema"]


def check(request):
    """Returns the operation that a request of the mock's log used, and what is wrong with it and with its reply."""
    method = request.method.lower()
    if re.fullmatch(UNDESCRIBED, request.path):
        return UNDESCRIBED, []
    for template, operations in paths().items():
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
        if (match := re.fullmatch(pattern, request.path)) and method in operations:
            break
    else:
        return None, [f"no operation {request.method} {request.path}"]
    operation, found = operations[method], []
    parameters = {parameter["name"]: parameter["schema"] for parameter in operation.get("parameters", [])}
    for name, text in {**match.groupdict(), **request.query}.items():
        if name not in parameters:
            found.append(f"no parameter {name}")
            continue
        value = int(text) if parameters[name]["type"] == "integer" and text.isdigit() else text
        found += faults(value, parameters[name], name, whole=True)
    if "requestBody" in operation:
        found += faults(request.body, json_schema(operation["requestBody"]), "body", whole=True)
    elif request.body is not None:
        found.append("a body where none belongs")
    if request.reply and request.reply.code < 300 and request.reply.body is not None:
        schema = json_schema(operation["responses"][str(request.reply.code)])
        found += faults(request.reply.body, schema, "reply", whole=False)
    return f"{request.method} {template}", found
