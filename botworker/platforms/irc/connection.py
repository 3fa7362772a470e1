"""One bot's connection to an IRC server."""

import asyncio
import re
import ssl
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import irctokens

from botworker.core.event import Kind
from botworker.core.text import explanation
from botworker.platforms.config import Account
from botworker.platforms.hearing.happenings import Happenings
from botworker.platforms.inbound import Inbound, looks_like_command
from botworker.platforms.irc import lines
from botworker.platforms.irc.config import USUAL_CASEMAPPING, channel_id, folded
from botworker.platforms.irc.people import People, account_in
from botworker.platforms.platform import Connection, Part, PlatformError

BURST_LINES = 5
QUIET_SECONDS = 90
ANSWER_SECONDS = 30
REJOIN_SECONDS = 60
MAX_LINE_BYTES = 380

_CAPABILITIES = {"account-tag", "echo-message", "extended-join", "message-tags", "multi-prefix"}
_NICK_IS_TAKEN = {"433", "436", "437"}
_LOGIN_FAILED = {"902", "904", "905"}
_CANNOT_JOIN = {"403", "405", "471", "473", "474", "475", "477", "489"}
_CANNOT_SEND = {"401", "403", "404", "477", "486", "531", "716"}


@dataclass
class _Sending:
    target: str
    receipt: asyncio.Event = field(default_factory=asyncio.Event)
    message_id: str | None = None
    refusal: str | None = None


class IrcConnection(Connection):
    def __init__(self, account: Account, inbound: Inbound) -> None:
        super().__init__(account, inbound)
        self._nick, self._capabilities = account.config.nick, set[str]()
        self._writer: asyncio.StreamWriter | None = None
        self._present: defaultdict[str, set[str]] = defaultdict(set)
        """The nicks in each channel that we are in."""
        self._tried: dict[str, float] = {}
        self._refusals: dict[str, str] = {}
        self._one_at_a_time, self._sending = asyncio.Lock(), _Sending("")
        self._paid_until = 0.0
        self._is_registered, self._casemapping = False, USUAL_CASEMAPPING
        self._people, self._report = People(self._folded), Happenings(self, has_buttons=False)
        self._greets_in: set[str] = set()

    async def listen(self, logged_in: Callable[[str], None]) -> None:
        config = self.account.config
        port, tls = config.port or (6697 if config.tls else 6667), None
        if config.tls:
            tls = ssl.create_default_context()
        async with asyncio.timeout(ANSWER_SECONDS):
            reader, self._writer = await asyncio.open_connection(config.host, port, ssl=tls)
        try:
            self._write("CAP", "LS", "302")
            self._write("NICK", self._nick)
            self._write("USER", "botworker", "0", "*", f"{self.account.username} (a bot)")
            while True:
                line = await self._read(reader)
                if self._is_registered:
                    self._follow(line)
                elif self._register(line):
                    self._write("PING", "greeted")  # Its answer follows the server's CASEMAPPING.
                if line.command == "PONG" and line.params[-1] == "greeted":
                    self._join_channels()
                    logged_in(self._nick)
        finally:
            self._writer.close()

    async def _read(self, reader: asyncio.StreamReader) -> irctokens.Line:
        is_waiting = False
        while True:
            try:
                async with asyncio.timeout(ANSWER_SECONDS if is_waiting else QUIET_SECONDS):
                    raw = await reader.readline()
            except TimeoutError:
                if is_waiting:
                    raise PlatformError("the server has stopped answering") from None
                self._write("PING", "alive")
                is_waiting = True
                continue
            if not raw:
                raise PlatformError("the server closed the connection")
            if text := raw.decode(errors="replace").strip("\r\n"):
                line = irctokens.tokenise(text)
                if line.command == "ERROR":
                    raise PlatformError(explanation(" ".join(line.params), 200))
                if line.command != "PING":
                    return line
                self._write("PONG", *line.params)

    def _register(self, line: irctokens.Line) -> bool:
        """One step of logging in. Says whether that is complete."""
        config, last = self.account.config, line.params[-1] if line.params else ""
        match line.command, line.params[1:2]:
            case "CAP", ["LS"]:
                self._capabilities |= {one.partition("=")[0] for one in last.split()}
                if line.params[2] != "*":  # The list goes on after a star.
                    self._capabilities &= _CAPABILITIES | ({"sasl"} if config.password else set())
                    if config.password and "sasl" not in self._capabilities:
                        raise PlatformError("the server offers no SASL just now")
                    asked = (
                        ("REQ", " ".join(self._capabilities)) if self._capabilities else ("END",)
                    )
                    self._write("CAP", *asked)
            case "CAP", ["ACK"] if config.password:
                self._write("AUTHENTICATE", "PLAIN")
            case "AUTHENTICATE", _:
                login = f"\0{config.account or config.nick}\0{config.password}"
                encoded = b64encode(login.encode()).decode()
                for start in range(0, len(encoded) + 1, 400):
                    self._write("AUTHENTICATE", encoded[start : start + 400] or "+")
            case ("CAP", ["ACK" | "NAK"]) | ("903", _):
                self._write("CAP", "END")
            case code, _ if code in _LOGIN_FAILED:
                advice = f"the server rejects the account or {config.password_env}"
                raise PlatformError(f"{advice}. Correct it in .env", is_permanent=True)
            case "432", _:
                raise PlatformError(f"the server rejects the nick: {last}", is_permanent=True)
            case code, _ if code in _NICK_IS_TAKEN:
                self._nick += "_"  # Often by our own last connection. `upkeep` gets it back.
                self._write("NICK", self._nick)
            case "001", _:
                self._nick, self._is_registered = line.params[0], True
        return self._is_registered

    def _follow(self, line: irctokens.Line) -> None:
        nick = self._folded(line.hostmask.nickname) if line.source else ""
        is_us, params = nick == self._folded(self._nick), [*map(self._folded, line.params), "", ""]
        self._people.follow(line)
        match line.command:
            case "PRIVMSG" if is_us:
                self._sending.message_id = (line.tags or {}).get("msgid")
            case "PRIVMSG" if len(line.params) == 2:
                self._receive(line)
            case "PONG" if params[-3] == "sent":
                self._sending.receipt.set()
            case "005":
                offered = dict(one.partition("=")[::2] for one in line.params[1:])
                self._casemapping = offered.get("CASEMAPPING", self._casemapping)
            case "JOIN":
                self._present[params[0]].add(nick)
                self._refusals.pop(params[0], None)
                if not (is_us or "bot" in (line.tags or {})):
                    self._report.joined(self._event_of(line), None, also_known_as=[f"~{nick}"])
            case "353":
                listed = {one.lstrip("~&@%+") for one in params[3].split()}
                self._present[params[2]] |= listed
                self._note_present(params[2], listed)
            case "PART" | "KICK":
                gone = params[1] if line.command == "KICK" else nick
                self._present[params[0]].discard(gone)
                if gone == self._folded(self._nick):
                    del self._present[params[0]]
            case "NICK" | "QUIT":
                self._nick = line.params[0] if is_us and line.command == "NICK" else self._nick
                for channel, nicks in self._present.items():
                    if nick in nicks:
                        nicks.remove(nick)
                        if line.command == "NICK":
                            nicks.add(params[0])
                            self._note_present(channel, [params[0]])
            case code if code in _CANNOT_SEND and params[1] == self._sending.target:
                self._sending.refusal = line.params[-1]
            case code if code in _CANNOT_JOIN and params[1] in self._tried:
                self._refusals[params[1]] = f"cannot join {params[1]}: {line.params[-1]}"

    def _event_of(self, line: irctokens.Line, *, is_dm: bool = False) -> dict[str, Any]:
        target, sender, account = line.params[0], line.hostmask, account_in(line)
        return {
            "id": (line.tags or {}).get("msgid") or uuid4().hex,
            # Anyone can take a nick, so one without an account is marked, and is no account's name.
            "user_id": self._folded(account or f"~{sender.nickname}"),
            "is_anonymous": not account,
            "username": sender.nickname,
            "mask": self._folded(line.source or ""),
            "casemapping": self._casemapping,
            "channel_id": self._folded(sender.nickname) if is_dm else channel_id(target),
            "channel_name": "" if is_dm else target,
            "is_dm": is_dm,
        }

    def _note_present(self, channel: str, nicks: Iterable[str]) -> None:
        """So that it is no join when they come back, as after a netsplit."""
        self._report.seen(channel_id(channel), [f"~{nick}" for nick in nicks])

    def _receive(self, line: irctokens.Line) -> None:
        (target, text), tags, sender = line.params, line.tags or {}, line.hostmask
        is_dm = self._folded(target) == self._folded(self._nick)
        if text.startswith("\x01") or "bot" in tags or not (is_dm or target[0] in "#&"):
            return
        event, text = self._event_of(line, is_dm=is_dm), lines.plain(text)
        ours = rf"(?<![\w/.-])@?{re.escape(self._nick)}(?![\w-])"
        is_addressed = is_dm or bool(re.search(ours, text, re.IGNORECASE))
        present = self._present.get(self._folded(target), ())
        named = [nick for nick in lines.nicks_in(text) if self._folded(nick) in present]
        heard = event | {"mentions": named, "addresses_bot": is_addressed}
        if self.account.needs_roles(heard):
            heard["is_room_moderator"] = self._people.is_moderator(target, sender.nickname)
        self.inbound.overhear(self.account, heard, text)
        if is_dm and not self.account.config.open_to_anyone:
            nick, channels = self._folded(sender.nickname), self.account.config.channels
            is_in = {
                channel_id(c): nick in self._present.get(self._folded(c), ()) for c in channels
            }
            self.inbound.note_member(self.account, str(event["user_id"]), is_in)
        if is_addressed or looks_like_command(text):
            if self.account.config.trust_room_moderators:
                event["is_room_moderator"] = self._people.is_moderator(target, sender.nickname)
            words = re.sub(rf"^{ours}[:,]?", "", text, flags=re.IGNORECASE).strip()
            # An IRC client takes a line that starts with a slash for itself.
            words = re.sub(r"^!chat\b", "/chat", words)
            self.inbound.add_message(self.account, event, words, is_addressed=is_addressed)

    async def send(self, part: Part) -> str:
        target = self._folded(written := self._name_for(part))
        is_channel, line = target[0] in "#&", lines.safe_line(part.content)
        if is_channel and target not in self._present:
            raise PlatformError(self._refusals.get(target) or f"the bot is not in {target}")
        if is_channel:
            allowed = lines.MAX_PINGS if part.number == 0 else 0
            line = lines.without_mass_pings(line, self._present[target], allowed=allowed)
            asker = part.event.get("username") if part.number == 0 else None
            line = f"{asker}: {line}" if asker else line
        async with self._one_at_a_time:
            await self._wait_for_turn()
            self._sending = sending = _Sending(target)
            fitting = line.encode()[:MAX_LINE_BYTES].decode(errors="ignore")
            self._write("PRIVMSG", written, fitting)
            self._write("PING", "sent")  # A refusal would come before its answer.
            try:
                await asyncio.wait_for(sending.receipt.wait(), ANSWER_SECONDS)
            finally:
                self._sending = _Sending("")
                if self._writer and not sending.receipt.is_set():
                    self._writer.close()  # A late receipt would pass for the next line's.
        if sending.refusal:
            raise PlatformError(f"the server refused it: {sending.refusal}", is_permanent=True)
        return sending.message_id or part.nonce

    def _name_for(self, part: Part) -> str:
        """The nick or the channel as it was written, since an id may be another name here."""
        if written := part.event.get("username" if part.event.get("is_dm") else "channel_name"):
            return str(written)
        if part.channel_id.startswith("@"):
            return self._nick_of(part.channel_id[1:])
        wanted = channel_id(part.channel_id)
        ours = (one for one in self.account.config.channels if channel_id(one) == wanted)
        return next(ours, part.channel_id)

    def _nick_of(self, user_id: str) -> str:
        nick = user_id[1:] if user_id.startswith("~") else self._people.nick_of(user_id)
        if not any(nick in nicks for nicks in self._present.values()):
            raise PlatformError(f"{user_id} is in none of the bot's channels", is_permanent=True)
        return str(nick)

    def _folded(self, name: str) -> str:
        return folded(name, self._casemapping)

    async def typing(self, channel_id: str) -> None:
        if "message-tags" in self._capabilities and self._paid_until < time.monotonic():
            self._write("TAGMSG", channel_id, tags={"+typing": "active"})

    async def upkeep(self, state: Mapping[str, Any]) -> Mapping[str, Any]:
        self._join_channels()
        self._people.forget_all_but(set().union(*self._present.values()))
        greets_in = {i.place.channel or "" for i in self.account.interests if Kind.JOIN in i.kinds}
        if greets_in != self._greets_in:
            self._greets_in = greets_in
            for channel, nicks in self._present.items():
                self._note_present(channel, nicks)
        wanted = self.account.config.nick
        if self._folded(self._nick) != self._folded(wanted) and self._is_due(wanted):
            self._write("NICK", wanted)
        channels = set(map(self._folded, self.account.config.channels))
        problems = [why for one, why in self._refusals.items() if one in channels]
        self.problem = explanation("; ".join(problems), 300) or None
        return state

    def _join_channels(self) -> None:
        wanted = {self._folded(one): one for one in self.account.config.channels}
        for channel in self._present.keys() - set(wanted):
            self._write("PART", channel)
        missing = [wanted[one] for one in wanted if one not in self._present and self._is_due(one)]
        for start in range(0, len(missing), 5):
            self._write("JOIN", ",".join(missing[start : start + 5]))

    def _is_due(self, name: str) -> bool:
        if is_due := self._tried.get(name, -REJOIN_SECONDS) + REJOIN_SECONDS <= time.monotonic():
            self._tried[name] = time.monotonic()
        return is_due

    async def _wait_for_turn(self) -> None:
        """A server disconnects a client that sends more than a few lines at once."""
        pace, now = self.account.config.seconds_per_line, time.monotonic()
        self._paid_until = max(self._paid_until, now) + pace
        await asyncio.sleep(max(self._paid_until - now - BURST_LINES * pace, 0))

    def _write(self, command: str, *params: str, tags: dict[str, str] | None = None) -> None:
        if self._writer is None or self._writer.is_closing():
            raise PlatformError("the connection to the server is closed")
        line = irctokens.build(command, list(params), tags=tags).format()
        self._writer.write(re.sub(r"[\0\r\n]", "", line).encode() + b"\r\n")
