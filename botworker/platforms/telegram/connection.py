"""One bot's connection to Telegram: polling for updates, and sending within the rate limits."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import httpx2

from botworker.core.text import explanation
from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Connection, Part, PlatformError
from botworker.platforms.telegram import messages
from botworker.platforms.telegram.config import api_base

POLL_SECONDS = 25
# Telegram allows a message a second in a chat, 20 a minute in a group, and 30 a second in all.
PRIVATE_SECONDS, GROUP_SECONDS, OVERALL_SECONDS = 1.05, 3.05, 1 / 25
MAX_RETRY_AFTER = 120

_BAD_TOKEN = "Telegram rejects {}. Get the token from @BotFather, set it, and restart"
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

    async def listen(self, logged_in: Callable[[str], None]) -> None:
        async with self._http:
            me = await self._call("getMe")
            offset, config = None, self.account.config
            if await self.inbound.position(self.account, str(me["id"])) is None:
                # What waited before the first connection is not answered. This drops it.
                for last in await self._call("getUpdates", offset=-1):
                    await self._call("getUpdates", offset=last["update_id"] + 1, limit=1)
                await self.inbound.checkpoint(self.account, str(me["id"]), True)
            if config.allowed_channel_ids or config.channel_context or self.account.digest_channels:
                self.problem = None if me.get("can_read_all_group_messages") else _PRIVACY
            logged_in(me["username"])
            kinds, seconds = ["message", "edited_message"], POLL_SECONDS
            while True:
                # An offset acknowledges all before it, so it moves only after our commit.
                asked = {"offset": offset, "timeout": seconds, "allowed_updates": kinds}
                updates, offset = await self._call("getUpdates", **asked), None
                for update in updates:
                    self._receive(me, update)
                    offset = update["update_id"] + 1
                if updates:
                    await self.inbound.checkpoint(self.account, str(me["id"]), True)

    def _receive(self, me: dict[str, Any], update: dict[str, Any]) -> None:
        message = update.get("message") or update.get("edited_message") or {}
        # An anonymous admin writes as a stand-in bot, and names the group as the sender.
        sender = message.get("from")
        if not sender or (sender["is_bot"] and "sender_chat" not in message):
            return None
        event, text = messages.event_of(message), messages.text_of(message)
        if "edited_message" in update:
            return self.inbound.change(self.account, event["channel_id"], [event["id"]], text)
        self.inbound.overhear(self.account, event, text)
        words, files = messages.words_for(me, message), messages.files_in(message)
        if words is not None and (text or files or "sticker" in message):
            words = "" if "forward_origin" in message else words
            event = event | ({"files": files} if files else {})
            self.inbound.add_message(self.account, event, words, quote=messages.quote_in(message))
        return None

    async def send(self, part: Part) -> str:
        chat, _, topic = part.channel_id.partition("/")
        more: dict[str, Any] = {"message_thread_id": int(topic) if topic else None}
        if part.number == 0 and "message_id" in part.event and not part.event["is_dm"]:
            question = {"message_id": part.event["message_id"], "allow_sending_without_reply": True}
            more["reply_parameters"] = question
        return str((await self._write("sendMessage", chat, part.content, **more))["message_id"])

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
        while True:
            try:
                body = {key: value for key, value in given.items() if value is not None}
                answer = (await self._http.post(url, json=body)).json()
            except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
                raise PlatformError(f"Telegram gave no answer ({type(error).__name__})") from None
            if answer.get("ok"):
                return answer["result"]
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
