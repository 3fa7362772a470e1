"""A tool's schema in a form that every provider takes.

Anthropic and OpenAI reject a whole request if one schema has `anyOf`, `oneOf` or `allOf` at its
root. So the model is offered all the branches' arguments, and is told in words which go together.
"""

from dataclasses import replace
from typing import Any

from botworker.core.message import ToolSchema

Schema = dict[str, Any]

_NOT_AT_THE_ROOT = frozenset({"anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const"})
# References can form a loop, or branch into far more schemas than were written.
_MOST_BRANCHES = 200


def portable(tool: ToolSchema) -> ToolSchema:
    if _NOT_AT_THE_ROOT.isdisjoint(tool.parameters):
        return tool
    merged = _Merged(tool.parameters)
    required = merged.add(tool.parameters)
    schema = {key: value for key, value in tool.parameters.items() if key not in _NOT_AT_THE_ROOT}
    schema["properties"] = {
        name: kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        for name, kinds in merged.properties.items()
    }
    schema |= {"required": required} if required else {}
    return replace(
        tool, description="\n".join([tool.description, *merged.rules]), parameters=schema
    )


class _Merged:
    def __init__(self, root: Schema) -> None:
        self.properties: dict[str, list[Any]] = {}
        self.rules: list[str] = []
        self._root, self._branches_left = root, _MOST_BRANCHES

    def add(self, schema: Any) -> list[str]:
        """Take in a schema's arguments, and return those that it always requires."""
        self._branches_left -= 1
        if not isinstance(schema, dict) or self._branches_left < 0:
            return []
        for name, kind in _of(schema, "properties", dict).items():
            if kind not in self.properties.setdefault(name, []):
                self.properties[name].append(kind)
        required = [name for name in _of(schema, "required", list) if isinstance(name, str)]
        for part in (self._referred_to(schema), *_of(schema, "allOf", list)):
            required += self.add(part)
        for keyword, how_many in (("anyOf", "at least one"), ("oneOf", "exactly one")):
            sets = [self.add(branch) for branch in _of(schema, keyword, list)]
            required += [
                name for names in sets[:1] for name in names if all(name in s for s in sets)
            ]
            listed = dict.fromkeys(f"({', '.join(names)})" for names in sets)
            if len(listed) > 1 and all(sets):
                self.rules.append(
                    f"Give {how_many} of these sets of arguments: {', '.join(listed)}."
                )
        return list(dict.fromkeys(required))

    def _referred_to(self, schema: Schema) -> Any:
        start, *path = _of(schema, "$ref", str).split("/")
        found: Any = self._root if start == "#" and path else None
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found


def _of(schema: Schema, key: str, kind: type) -> Any:
    """A tool server may send anything, so a value of another type counts as empty."""
    value = schema.get(key)
    return value if isinstance(value, kind) else kind()
