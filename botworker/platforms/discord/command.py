"""The slash command: its definition, registering it, and reading a use of it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from discord.http import Route

from botworker.conversations.wording import wording
from botworker.core.errors import BotworkerError
from botworker.core.language import N_, tr

Node = dict[str, Any]
Call = Callable[..., Awaitable[Any]]

_CHAT_INPUT = _SUBCOMMAND = 1
_GROUP, _STRING, _BOOLEAN = 2, 3, 5
_ACTIONS = ("send", "checkin", "recap", "remember", "forget")
# Not installed by a user, and not in group DMs: there a group would share one member's private
# thread, and people outside the operator's servers could spend the budget.
_WHERE = {"integration_types": [0], "contexts": [0, 1]}
_SET_BY_DISCORD = ("id", "application_id", "version")


def options_of(data: Node, path: Sequence[str]) -> dict[str, Any] | None:
    """The options of a use of our command, or None if it is another of the application's."""
    nodes = [data]
    for name in path:
        node = _named(nodes, name)
        if node is None:
            return None
        nodes = node.get("options", [])
    return None if _has_branches(nodes) else {node["name"]: node.get("value") for node in nodes}


async def register(call: Call, application_id: int, path: Sequence[str], old: str | None) -> None:
    """Change only our own part of the application's commands, and only if it differs."""
    commands = f"/applications/{application_id}/commands"
    listed = await call(Route("GET", commands), params={"with_localizations": "true"})
    before = [command for command in listed if command.get("type", _CHAT_INPUT) == _CHAT_INPUT]
    after = _without(before, old.split()) if old and old.split() != list(path) else before
    after = _with(after, path, is_top=True)
    for command in before:
        if _named(after, command["name"]) is None:
            await call(Route("DELETE", f"{commands}/{command['id']}"))
    for command in after:
        if _essence(command) != _essence(_named(before, command["name"]) or {}):
            body = {key: value for key, value in command.items() if key not in _SET_BY_DISCORD}
            await call(Route("POST", commands), json=body)


def _definition() -> Node:
    def option(
        name: str, description: str, choices: Sequence[str] = (), kind: int = _STRING
    ) -> Node:
        listed = {"choices": [{"name": one, "value": one} for one in choices]} if choices else {}
        return {"type": kind, "name": name, "description": _described(description), **listed}

    private = N_("Only you see the reply (default). My public replies will know nothing of it.")
    return {
        "description": _described(
            N_("Talk to the bot, in the same thread as your DMs or mentions here.")
        ),
        "options": [
            option("action", N_("What to do. The default is send."), _ACTIONS),
            option("message", N_("Your message, or the note to remember.")),
            option("mode", N_("The tone from now on."), list(wording().modes)[:25]),
            option("private", private, kind=_BOOLEAN),
        ],
    }


def _described(description: str) -> str:
    return tr(description)[:100]  # Discord refuses a longer one.


def _with(nodes: list[Node], path: Sequence[str], *, is_top: bool = False) -> list[Node]:
    name, *rest = path
    existing = _named(nodes, name)
    inner = existing.get("options", []) if existing else []
    if existing and _has_branches(inner) != bool(rest):
        raise BotworkerError(
            f"the application's command {name!r} has another shape; set `command` to another path"
        )
    node = existing or {"name": name, "description": f"{name.capitalize()} commands"}
    node = node | ({"options": _with(inner, rest)} if rest else _definition())
    node |= _WHERE if is_top else {}
    node["type"] = _GROUP if rest and not is_top else _SUBCOMMAND
    return [node if other is existing else other for other in nodes] if existing else [*nodes, node]


def _without(nodes: list[Node], path: Sequence[str]) -> list[Node]:
    kept = []
    for node in nodes:
        if node["name"] != path[0]:
            kept.append(node)
        elif path[1:] and (inner := _without(node.get("options", []), path[1:])):
            kept.append(node | {"options": inner})
    return kept


def _essence(node: Node) -> tuple[Any, ...]:
    """What we set of a command. Discord adds defaults of its own to what it returns."""
    return (
        *(node.get(key) for key in ("name", "description", "value")),
        node.get("type", _CHAT_INPUT),
        [sorted(node.get(key) or ()) for key in _WHERE],
        [_essence(child) for key in ("options", "choices") for child in node.get(key) or ()],
    )


def _named(nodes: list[Node], name: str) -> Node | None:
    return next((node for node in nodes if node.get("name") == name), None)


def _has_branches(options: list[Node]) -> bool:
    return any(option.get("type") in (_SUBCOMMAND, _GROUP) for option in options)
