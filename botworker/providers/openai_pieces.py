"""Joining the tool calls and the reasoning that a Chat Completions stream sends in pieces."""

import json

from botworker.providers.connection import Body


def add_call_piece(calls: list[Body], piece: Body) -> None:
    """OpenAI sends a call's id and name, then fragments of its arguments, all under one index.

    Other servers leave out the index or the id, give all calls one index, or repeat the name.
    """
    function = piece.get("function") or {}
    name, arguments = function.get("name"), function.get("arguments") or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    call = _continued(calls, piece, name, arguments)
    if call is None:
        calls.append(call := piece | {"function": {"name": name, "arguments": ""}})
    call["function"]["arguments"] += arguments
    call["function"]["name"] = call["function"]["name"] or name
    for key in ("id", "extra_content"):
        call[key] = call.get(key) or piece.get(key)


def _continued(calls: list[Body], piece: Body, name: str | None, arguments: str) -> Body | None:
    """The call that the piece belongs to, or None if it begins one."""
    index, id = piece.get("index"), piece.get("id")
    candidates = [call for call in reversed(calls) if index in (None, call.get("index"))]
    if not candidates:
        return None
    call = next((call for call in candidates if id and call["id"] == id), candidates[0])
    # Some servers make up a new id for each fragment, so an id with arguments alone begins nothing.
    if id and call["id"] and id != call["id"] and (name or not arguments):
        return None
    if name and call["function"]["name"] not in (None, "", name):
        return None
    return None if name and arguments.strip() and _is_whole(call["function"]["arguments"]) else call


def _is_whole(arguments: str) -> bool:
    try:
        return arguments.rstrip().endswith("}") and isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def add_reasoning_piece(details: list[Body], piece: Body) -> None:
    """OpenRouter streams a block of reasoning in pieces, with its signature in the last."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = details[-1] if details else {}
    if key and all(last.get(name) == piece.get(name) for name in ("type", "index")):
        whole = (last.get(key) or "") + (piece.get(key) or "")
        last |= {name: value for name, value in piece.items() if value} | {key: whole}
    else:
        details.append(dict(piece))
