"""What we know of the people on an IRC server: their ranks in channels, and their accounts."""

import re
from collections import defaultdict
from collections.abc import Callable

import irctokens


class People:
    def __init__(self, folded: Callable[[str], str]) -> None:
        self._folded = folded
        self._modes, self._signs = "ov", "@+"
        """The ranks, the highest first."""
        self._always_with_value, self._with_value_if_set = "beIk", "l"
        self._ranks: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        """By nick and channel."""
        self._accounts: dict[str, str] = {}
        """By nick."""

    def is_moderator(self, channel: str, nick: str) -> bool:
        """A half-operator, or anyone above."""
        lowest = max(self._modes.find("o"), self._modes.find("h"))
        held = self._ranks.get(self._folded(nick), {}).get(self._folded(channel), set())
        return not held.isdisjoint(self._modes[: lowest + 1])

    def nick_of(self, account: str) -> str | None:
        """Anyone can take the nick that is spelt like an account, so we must have seen it."""
        return next((nick for nick, one in self._accounts.items() if one == account), None)

    def forget_all_but(self, nicks: set[str]) -> None:
        """The server tells us of a new owner of a nick only while we share a channel."""
        self._accounts = {nick: one for nick, one in self._accounts.items() if nick in nicks}

    def follow(self, line: irctokens.Line) -> None:
        nick = self._folded(line.hostmask.nickname) if line.source else ""
        params = [*map(self._folded, line.params), "", "", "", ""]
        if account := account_in(line):
            self._accounts[nick] = self._folded(account)
        match line.command:
            case "005":
                self._learn(dict(one.partition("=")[::2] for one in line.params[1:]))
            case "353":
                for name in line.params[-1].split():
                    signs = name[: len(name) - len(name.lstrip(self._signs))]
                    modes = {self._modes[self._signs.index(sign)] for sign in signs}
                    known = self._folded(name[len(signs) :])
                    if modes or known in self._ranks:
                        self._ranks[known][params[2]] = modes
            case "MODE" if len(line.params) > 2:
                self._change(params[0], line.params[1], params[2 : len(line.params)])
            case "JOIN" | "PART" | "KICK":
                who = params[1] if line.command == "KICK" else nick
                self._ranks.get(who, {}).pop(params[0], None)
                if not account:
                    self._accounts.pop(who, None)
            case "NICK" | "QUIT":
                ranks, known_as = self._ranks.pop(nick, None), self._accounts.pop(nick, None)
                if line.command == "NICK":
                    self._ranks.pop(params[0], None)
                    self._accounts.pop(params[0], None)
                    self._ranks |= {params[0]: ranks} if ranks else {}
                    self._accounts |= {params[0]: known_as} if known_as else {}

    def _learn(self, offered: dict[str, str]) -> None:
        found = re.fullmatch(r"\((\w+)\)(\S+)", offered.get("PREFIX", ""))
        if found and len(found[1]) == len(found[2]):
            self._modes, self._signs = found[1], found[2]
        if len(kinds := offered.get("CHANMODES", "").split(",")) >= 3:
            self._always_with_value, self._with_value_if_set = kinds[0] + kinds[1], kinds[2]

    def _change(self, channel: str, modes: str, values: list[str]) -> None:
        is_set, rest = True, iter(values)
        for mode in modes:
            if mode in "+-":
                is_set = mode == "+"
            elif mode in self._modes:
                held = self._ranks[next(rest, "")].setdefault(channel, set())
                (held.add if is_set else held.discard)(mode)
            elif mode in self._always_with_value or (is_set and mode in self._with_value_if_set):
                next(rest, "")


def account_in(line: irctokens.Line) -> str | None:
    if line.command == "JOIN" and len(line.params) == 3 and line.params[1] != "*":
        return line.params[1]
    return (line.tags or {}).get("account")
