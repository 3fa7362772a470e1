"""JSON Schemas of a site's files, for editors. They cover the activities and steps installed."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from botworker.activities.scheduled import ScheduledActivity
from botworker.bots.references import has_local_users, kind_of
from botworker.bots.spec import SETTINGS, BotSpec
from botworker.core.registry import configurable_activities
from botworker.middleware.entries import BUILT_IN, Entry, step_class
from botworker.operations.site.shapes import BaseFile, BotExtras, SiteFile
from botworker.operations.site.variables import NAME

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_VARIABLE = {"type": "string", "pattern": rf"\$\{{{NAME}\}}"}
_NOTES = ("title", "description", "default")


def schemas() -> dict[str, Schema]:
    found = {
        "site": ("A site's rooms", SiteFile.model_json_schema()),
        "bot": ("A bot", _of_bot()),
        "base": ("A knowledge base", BaseFile.model_json_schema()),
    }
    return {
        name: {"$schema": _DIALECT}
        | _loosened(schema)
        | {"title": title, "$defs": schema["$defs"] | _each(schema["$defs"])}
        for name, (title, schema) in found.items()
    }


def _of_bot() -> Schema:
    activities = configurable_activities()
    entries = {k: one.Entry for k, one in activities.items() if isinstance(one, ScheduledActivity)}
    steps = {name: step_class(name).Config for name in BUILT_IN}
    models: list[type[BaseModel]] = [BotSpec, BotExtras, Entry, *entries.values(), *steps.values()]
    models += [activity.Config for activity in activities.values()]
    links, whole = models_json_schema([(model, "validation") for model in dict.fromkeys(models)])

    def link(model: type[BaseModel]) -> Schema:
        return links[model, "validation"]

    def definition(model: type[BaseModel]) -> Schema:
        return dict(whole["$defs"][link(model)["$ref"].rpartition("/")[2]])

    kinds = {}
    for kind, activity in activities.items():
        config = _by_name(definition(activity.Config), has_local_users(kind))
        if kind in entries:
            entry = _by_name(definition(entries[kind]), has_local_users(kind))
            config["properties"]["schedules"] = {"type": "array", "items": entry}
        row = {"is_enabled": {"type": "boolean", "default": True}, "config_json": config}
        kinds[kind] = _closed(row) | {"title": activity.label}
    whole["$defs"][link(Entry)["$ref"].rpartition("/")[2]]["allOf"] = [
        {
            "if": {"properties": {"class": {"const": name}}, "required": ["class"]},
            "then": {"properties": {"config": link(config)}},
        }
        for name, config in steps.items()
    ]
    fields = definition(BotSpec)["properties"] | {
        "activities": _closed(kinds),
        "middleware": {"type": "array", "items": link(Entry)},
    }
    described = {
        key: one | {"description": SETTINGS[key].description} for key, one in fields.items()
    }
    return _closed(described | definition(BotExtras)["properties"]) | whole


def _closed(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _by_name(model: Schema, is_local: bool) -> Schema:
    properties = dict(model.get("properties", {}))
    for key, schema in properties.items():
        if (kind := kind_of(key, has_local_users=is_local)) in ("room", "user"):
            name: Schema = {"type": "string", "description": f"A {kind}'s name."}
            properties[key] = {"type": "array", "items": name} if key.endswith("s") else name
            properties[key] |= {"title": schema.get("title", key)}
    return model | {"properties": properties}


def _each(schemas: Schema) -> Schema:
    return {key: _loosened(one) for key, one in schemas.items()}


def _loosened(schema: Schema) -> Schema:
    """Any single value may be a variable, and what is left empty means the default."""
    result = dict(schema)
    if "properties" in schema:
        result["properties"] = {
            key: one if key in schema.get("required", ()) else _or(one, {"type": "null"})
            for key, one in _each(schema["properties"]).items()
        }
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = _loosened(schema[key])
    for key in ("anyOf", "oneOf"):
        if key in schema:
            result[key] = list(map(_loosened, schema[key]))
    if "(?i)" in schema.get("pattern", ""):  # JSON Schema's patterns have no flags.
        del result["pattern"]
    if schema.get("pattern") == r"^[a-z0-9_]+:\S+$":  # A room's name may have spaces.
        result["pattern"] = r"^[a-z0-9_]+:\S"
    if schema.get("pattern") == "^[0-9]{1,20}$":  # YAML reads a bare id as a number.
        result["type"] = ["string", "integer"]
    is_strict = schema.get("type") in ("boolean", "integer", "number") or bool(
        {"pattern", "enum", "const"} & schema.keys()
    )
    return _or(result, _VARIABLE) if is_strict else result


def _or(schema: Schema, other: Schema) -> Schema:
    notes = {key: schema[key] for key in _NOTES if key in schema}
    rest = {key: value for key, value in schema.items() if key not in _NOTES}
    options = rest["anyOf"] if rest.keys() == {"anyOf"} else [rest]
    return notes | {"anyOf": options if other in options else [*options, other]}
