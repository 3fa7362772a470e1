"""What pydantic finds wrong with input, in words that say what to do."""

from collections.abc import Mapping
from typing import Any

_FOR_PATTERN = {
    "^[A-Za-z0-9_]{1,50}$": "use 1 to 50 letters, digits or _",
    "^[A-Z][A-Z0-9_]*$": "give the variable's name, in capitals, digits and _",
    "^[0-9]{1,20}$": "give an id, which has only digits",
    r"\S": "write something here",
    r"^\S+$": "write it without spaces",
    r"^\S(.*\S)?$": "write a name with no space at its start or end",
    r"^[a-z0-9_]+:\S+$": "write it as PLATFORM:ID, such as discord:123",
    r"^(https?://\S+)?$": "give an address that starts with https://",
}
_FOR_TYPE = {
    "int_parsing": "write a whole number",
    "int_from_float": "write a whole number",
    "float_parsing": "write a number, such as 0.5",
    "decimal_parsing": "write an amount without a sign for the currency, such as 2.50",
    "decimal_max_places": "use at most {decimal_places} decimal places",
    "greater_than_equal": "use {ge} or more",
    "less_than_equal": "use {le} or less",
    "greater_than": "use more than {gt}",
    "less_than": "use less than {lt}",
    "string_too_long": "use at most {max_length} characters",
    "string_too_short": "write at least {min_length} characters",
    "extra_forbidden": "there is no such key; check its spelling",
    "list_type": "write a list, such as [a, b]",
    "tuple_type": "write a list, such as [a, b]",
    "literal_error": "choose {expected}",
}


def in_words(problem: Mapping[str, Any]) -> str:
    context = problem.get("ctx", {})
    if problem["type"] == "string_pattern_mismatch":
        return _FOR_PATTERN.get(context["pattern"], "this is not in the form that the field takes")
    if words := _FOR_TYPE.get(problem["type"]):
        return words.format(**context).replace("least 1 characters", "least 1 character")
    return str(problem["msg"]).removeprefix("Value error, ")
