"""One bot's connection to Telegram: polling for updates, and sending within the rate limits."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import httpx2

from botworker.core.text import explanation
from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound, looks_like_command
from botworker.platforms.moves import Moves
from botworker.platforms.places.members import Members
from botworker.platforms.platform import Connection, Part, PlatformError
from botworker.platforms.telegram import messages, pieces
from botworker.platforms.telegram.config import api_base
from botworker.platforms.telegram.happenings import TelegramHappenings, is_member

POLL_SECONDS = 25
# Telegram allows a message a second in a chat, 20 a minute in a group, and 30 a second in all.
PRIVATE_SECONDS, GROUP_SECONDS, OVERALL_SECONDS = 1.05, 3.05, 1 / 25
MAX_RETRY_AFTER = 120
PAGE = 100
RIGHTS_SECONDS = 60
MAX_ALERT_CHARS = 200
PIECE_SECONDS, MOST_PIECE_WAITS = 1, 10

_KINDS = ["message", "edited_message", "callback_query", "message_reaction", "chat_member"]
_BAD_TOKEN = "Telegram rejects {}. Get the token from @BotFather, and put it into .env"
_PRIVACY = (
    "privacy mode is on, so in groups the bot gets only commands and replies. Turn it off with "
    "/setprivacy at @BotFather, and add the bot to its groups again"
)


class TelegramConnection(Connection):
    def __init__(self, account: Account, inbound: Inbound) -> None:
        super().__init__(account, inbound)
        self._http = httpx2.AsyncClient(timeout=POLL_SECONDS + 15)
        self._free_at: dict[str, float] = {}
        self._all_free_at = 0.0
        self._members, self._moves = Members(self), Moves(self)
        self._happenings = TelegramHappenings(self, self._call, self._moves, self._members)
        self._me: dict[str, Any] = {}
        self._next_look = 0.0

    async def listen(self, logged_in: Callable[[str], None]) -> None:
        async with self._http:
            me = self._me = await self._call("getMe")
            position = await self.inbound.position(self.account, str(me["id"]))
            self._moves.stored = position["moves"] if isinstance(position, dict) else {}
            if position is None:
                # What waited before the first connection is not answered. This drops it.
                for last in await self._call("getUpdates", offset=-1):
                    await self._call("getUpdates", offset=last["update_id"] + 1, limit=1)
                await self._checkpoint(me)
            self._check_privacy()
            logged_in(me["username"])
            offset = None
            while True:
                # An offset acknowledges all before it, so it moves only after our commit.
                updates = await self._whole_updates(offset)
                for group in pieces.in_groups(updates):
                    await self._receive(me, group)
                offset = updates[-1]["update_id"] + 1 if updates else None
                if updates:
                    await self._checkpoint(me)

    def _check_privacy(self) -> None:
        account, config = self.account, self.account.config
        reads_groups = config.allowed_channel_ids or config.channel_context
        is_needed = reads_groups or account.digest_channels or account.interests
        is_lacking = is_needed and not self._me.get("can_read_all_group_messages")
        self.problem = _PRIVACY if is_lacking else None

    async def upkeep(self, state: Mapping[str, Any]) -> Mapping[str, Any]:
        self._check_privacy()
        if time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + RIGHTS_SECONDS
            lacking = self._happenings.missing_rights(self._me["id"])
            self.missing_rights = [one async for one in lacking]
        return state

    async def _checkpoint(self, me: dict[str, Any]) -> None:
        await self.inbound.checkpoint(self.account, str(me["id"]), {"moves": self._moves.stored})

    async def _whole_updates(self, offset: int | None) -> list[pieces.Update]:
        """The pieces of one question arrive one by one, so we ask again until no more come."""
        poll = partial(self._call, "getUpdates", offset=offset, allowed_updates=_KINDS)
        updates: list[pieces.Update] = await poll(timeout=POLL_SECONDS)
        seen = None
        for _ in range(MOST_PIECE_WAITS):
            unfinished = [group for group in pieces.in_groups(updates) if pieces.may_go_on(group)]
            if not unfinished or unfinished == seen:
                break
            if len(updates) == PAGE:  # The rest can only come with the next page.
                return updates[: updates.index(unfinished[-1][0])] or updates
            await asyncio.sleep(PIECE_SECONDS)
            seen, updates = unfinished, await poll(timeout=0)
        return updates

    async def _receive(self, me: dict[str, Any], group: list[pieces.Update]) -> None:
        if await self._happenings.take(group[0]):
            return None
        account, inbound = self.account, self.inbound
        parts = [one.get("message") or one.get("edited_message") or {} for one in group]
        message = parts[0]
        if new := message.get("migrate_to_chat_id"):
            return self._moves.add(str(message["chat"]["id"]), str(new))
        if old := message.get("migrate_from_chat_id"):
            return self._moves.add(str(old), str(message["chat"]["id"]))
        # Someone who writes as a channel, or as the group itself, does so through a stand-in bot.
        sender = message.get("from")
        if not sender or (sender["is_bot"] and "sender_chat" not in message):
            return None
        chat, sent_at = self._moves.first(str(message["chat"]["id"])), messages.sent_at(message)
        event = messages.payload_of(message, chat) | messages.reply_in(message)
        words, files = messages.words_for(me, parts), messages.files_in(parts)
        is_addressed = words is not None
        if "edited_message" in group[0]:
            text = messages.text_of(message)
            self._happenings.report.edited(event | messages.details_of(message), text, sent_at)
            return inbound.change(account, event["channel_id"], [event["id"]], text)
        for part in parts:  # Each can be edited by itself.
            heard = messages.payload_of(part, chat) | messages.details_of(part)
            heard["addresses_bot"] = is_addressed
            if account.needs_roles(heard):
                heard |= await self._happenings.rank_of(message)
            inbound.overhear(account, heard, messages.text_of(part), sent_at)
        if words is None and looks_like_command(messages.joined_text(parts)):
            words = messages.joined_text(parts)
        if words is not None and (messages.joined_text(parts) or files or "sticker" in message):
            if not (event["is_dm"] or account.config.open_to_anyone):
                # Unless the bot is a group's admin, Telegram may not say later who is in it.
                inbound.note_member(account, event["user_id"], {chat: True})
            await self._members.look_up(event)
            words = "" if "forward_origin" in message else words
            event = event | ({"files": files} if files else {})
            event |= await self._happenings.rank_of(message)
            inbound.add_message(
                account,
                event,
                words,
                quote=messages.quote_in(parts),
                sent_at=sent_at,
                is_addressed=is_addressed,
            )
        return None

    async def has_member(self, place_id: str, user_id: str) -> bool | None:
        if not place_id.startswith("-"):  # That is a person.
            return None
        chat = place_id.partition("/")[0]
        found = await self._call("getChatMember", chat_id=chat, user_id=int(user_id))
        return is_member(found)

    async def send(self, part: Part) -> str:
        if "button" in part.event and await self._answer_press(part):
            return ""
        chat, _, topic = part.channel_id.removeprefix("@").partition("/")
        more: dict[str, Any] = {"message_thread_id": int(topic) if topic else None}
        if buttons := [
            {"text": one.label, "callback_data": f"{one.command}:{one.subject}"}
            for one in part.choices
        ]:
            more["reply_markup"] = {"inline_keyboard": [buttons]}
        # A supergroup numbers its messages anew, so an id from before it would name another.
        is_from_here = part.event.get("current_id", chat) == self._moves.current(chat)
        if (
            part.number == 0
            and "message_id" in part.event
            and not part.event["is_dm"]
            and is_from_here
        ):
            question = {"message_id": part.event["message_id"], "allow_sending_without_reply": True}
            more["reply_parameters"] = question
        return str((await self._write("sendMessage", chat, part.content, **more))["message_id"])

    async def _answer_press(self, part: Part) -> bool:
        """With an alert that only its presser sees. False if it is too long or too late."""
        if part.reply_token and part.number == 0:
            words = messages.formatted(part.content)["text"]
            alert = {"text": words, "show_alert": True} if len(words) <= MAX_ALERT_CHARS else {}
            with suppress(PlatformError):
                await self._call("answerCallbackQuery", callback_query_id=part.reply_token, **alert)
                return bool(alert)
        return False

    async def edit(self, part: Part, message_id: str) -> None:
        chat = part.channel_id.partition("/")[0]
        try:
            await self._write("editMessageText", chat, part.content, message_id=int(message_id))
        except PlatformError as error:
            if "message is not modified" not in str(error):
                raise

    async def delete(self, part: Part, message_id: str) -> None:
        chat = part.channel_id.partition("/")[0]
        await self._call("deleteMessage", chat_id=chat, message_id=int(message_id))

    async def remove_choices(self, part: Part, message_id: str) -> None:
        chat = part.channel_id.removeprefix("@").partition("/")[0]
        await self._wait_for_turn(chat)
        await self._call("editMessageReplyMarkup", chat_id=chat, message_id=int(message_id))

    @property
    def is_backed_up(self) -> bool:
        return self._all_free_at > time.monotonic() + 0.25

    async def typing(self, channel_id: str) -> None:
        chat, _, topic = channel_id.partition("/")
        thread = int(topic) if topic else None
        await self._call("sendChatAction", chat_id=chat, message_thread_id=thread, action="typing")

    async def _write(self, method: str, chat: str, markdown: str, **more: Any) -> Any:
        # Previews of links are off, since fetching a model's address could leak a conversation.
        more |= {"chat_id": chat, "link_preview_options": {"is_disabled": True}}
        content = messages.formatted(markdown)
        await self._wait_for_turn(chat)
        try:
            return await self._call(method, **content, **more)
        except PlatformError as error:
            if not (error.is_permanent and "entit" in str(error).lower()):
                raise
        return await self._call(method, text=content["text"], **more)

    async def _wait_for_turn(self, chat: str) -> None:
        while (wait := self._free_at.get(chat, 0) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        now = time.monotonic()
        start = max(now, self._all_free_at)
        self._all_free_at = start + OVERALL_SECONDS
        self._free_at = {key: at for key, at in self._free_at.items() if at > now}
        self._free_at[chat] = start + (GROUP_SECONDS if chat.startswith("-") else PRIVATE_SECONDS)
        await asyncio.sleep(start - now)

    async def _call(self, method: str, **given: Any) -> Any:
        """No error repeats the URL, which holds the token."""
        url = f"{api_base()}/bot{self.account.config.token}/{method}"
        if chat := given.get("chat_id"):
            given["chat_id"] = chat = self._moves.current(chat)
        while True:
            try:
                body = {key: value for key, value in given.items() if value is not None}
                answer = (await self._http.post(url, json=body)).json()
            except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
                raise PlatformError(f"Telegram gave no answer ({type(error).__name__})") from None
            if answer.get("ok"):
                return answer["result"]
            if chat and (new := answer.get("parameters", {}).get("migrate_to_chat_id")):
                self._moves.add(chat, str(new))
                raise PlatformError("the group has just become a supergroup")
            status, wait = (
                answer.get("error_code", 500),
                answer.get("parameters", {}).get("retry_after"),
            )
            if (
                status != 429
                or method == "sendChatAction"
                or not 0 < (wait or 0) <= MAX_RETRY_AFTER
            ):
                break
            await asyncio.sleep(wait)
        if status == 401 or (status == 404 and method == "getMe"):
            raise PlatformError(_BAD_TOKEN.format(self.account.config.token_env), is_permanent=True)
        cause = explanation(f"Telegram answered {status}: {answer.get('description')}", 300)
        raise PlatformError(cause, is_permanent=status in (400, 403) and method != "getUpdates")
