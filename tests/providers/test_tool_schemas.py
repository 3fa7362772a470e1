from botworker.core.message import ToolSchema
from botworker.providers.tool_schemas import portable

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def offered(**schema):
    return portable(ToolSchema("find", "Finds.", {"type": "object", "properties": {}} | schema))


def test_the_branches_at_a_schemas_root_become_one_object_and_a_sentence():
    by_id = {"properties": {"repo": TEXT, "key": NUMBER}, "required": ["repo", "key"]}
    by_name = {
        "properties": {"repo": TEXT, "key": TEXT, "name": TEXT},
        "required": ["repo", "name"],
    }
    definitions = {"$defs": {"ByName": by_name}}

    tool = offered(oneOf=[by_id, {"$ref": "#/$defs/ByName"}], **definitions)

    assert tool.parameters == definitions | {
        "type": "object",
        "properties": {"repo": TEXT, "key": {"anyOf": [NUMBER, TEXT]}, "name": TEXT},
        "required": ["repo"],
    }
    assert tool.description.endswith(
        "exactly one of these sets of arguments: (repo, key), (repo, name)."
    )
    assert portable(tool) == tool


def test_a_looping_or_malformed_schema_still_gives_an_object():
    loop = {"properties": {"a": TEXT}, "required": ["a"], "allOf": [{"$ref": "#/$defs/L"}] * 2}

    tool = offered(
        allOf=[{"$ref": "#/$defs/L"}], anyOf=[True, {"required": 1}], **{"$defs": {"L": loop}}
    )

    assert (tool.parameters["properties"], tool.parameters["required"]) == ({"a": TEXT}, ["a"])
    assert not tool.parameters.keys() & {"allOf", "anyOf"}
