"""A local server that speaks Telegram's Bot API, and enforces its documented limits."""

import asyncio
import itertools
import re
import time
from collections import defaultdict, deque

from aiohttp import web

from tests.support.loop_server import LoopServer
from tests.support.waiting import wait_for

_ids = itertools.count(1000)


class Rejected(Exception):
    def __init__(self, status, description, **parameters):
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


def member(name="alice"):
    return {"id": next(_ids), "is_bot": False, "first_name": name}


class TelegramBot:
    """One bot, which is in one group."""

    def __init__(self):
        self.user = {"id": next(_ids), "is_bot": True, "first_name": "Bot"}
        self.user["username"] = f"club{self.user['id']}_bot"
        self.token, self.group = f"{self.user['id']}:fake-telegram-token", -next(_ids)
        self.updates, self.posts, self.files, self.refusals = [], [], {}, []
        self.poll, self.is_polled, self.chats = None, False, {self.group}
        self.failures, self.members, self.migrated = deque(), set(), {}
        self.delivered = None
        self.admins, self.presses, self.alerts = set(), set(), []
        self._sent_at = defaultdict(list)
        self.public_name = None

    def write(self, sender, text, *, in_group=False, **fields):
        chat = {"id": self.group, "type": "supergroup", "title": "Club"}
        chat |= {"username": self.public_name} if self.public_name else {}
        chat = chat if in_group else {"id": sender["id"], "type": "private"}
        entities = [
            {"type": "mention", "offset": _units(text[: at.start()]), "length": len(at[0])}
            for at in re.finditer(r"@\w+", text)
        ]
        message = {"message_id": next(_ids), "from": sender, "chat": chat, "date": int(time.time())}
        message |= ({"text": text, "entities": entities} if text else {}) | fields
        self.chats.add(chat["id"])
        self.updates.append({"update_id": next(_ids), "message": message})
        return message

    def update(self, kind, content):
        self.updates.append({"update_id": next(_ids), kind: content})

    def react(self, user, message_id, emoji, *, remove=False):
        lists = [[], [{"type": "emoji", "emoji": emoji}]][:: -1 if remove else 1]
        reaction = dict(zip(("old_reaction", "new_reaction"), lists, strict=True))
        reaction |= {"chat": {"id": self.group, "type": "supergroup"}, "message_id": message_id}
        self.update("message_reaction", reaction | {"user": user, "date": int(time.time())})

    def press(self, user, post, number=0):
        data = post["reply_markup"]["inline_keyboard"][0][number]["callback_data"]
        message = post | {"chat": {"id": post["chat_id"], "type": "supergroup"}}
        self.presses.add(id := str(next(_ids)))
        self.update("callback_query", {"id": id, "from": user, "message": message, "data": data})

    async def answer_callback_query(self, callback_query_id, text="", show_alert=False):
        if callback_query_id not in self.presses or len(text) > 200:
            raise Rejected(400, "Bad Request: query is too old, or the text is too long")
        self.presses.remove(callback_query_id)
        self.alerts.append(text)
        return True

    async def get_chat_administrators(self, chat_id):
        self._check_chat(int(chat_id))
        return [{"status": "administrator", "user": {"id": id}} for id in self.admins]

    def become_supergroup(self, owner):
        old, new = self.group, -next(_ids)
        self.write(owner, "", in_group=True, migrate_to_chat_id=new)
        self.group = self.migrated[old] = new
        self.write(owner, "", in_group=True, migrate_from_chat_id=old)

    def file(self, content):
        self.files[id := f"file{next(_ids)}"] = content
        return {"file_id": id, "file_size": len(content)}

    def texts(self, count):
        def whole():
            return [post["text"] for post in self.posts if not post["text"].endswith(" …")]

        wait_for(lambda: len(whole()) >= count, f"{count} messages on Telegram")
        return whole()

    async def get_me(self):
        return self.user | {"can_read_all_group_messages": True}

    async def get_updates(self, offset=0, timeout=0, limit=100, allowed_updates=None):
        kept = self.updates[offset:] if offset < 0 else self.updates
        del self.updates[: len(self.updates) - sum(one["update_id"] >= offset for one in kept)]
        self.poll = mine = object()
        self.is_polled |= timeout > 0
        deadline = time.monotonic() + timeout
        while not self.updates and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
            if self.poll is not mine:
                raise Rejected(409, "Conflict: terminated by other getUpdates request")
        if allowed_updates:
            self.updates[:] = [one for one in self.updates if one.keys() & set(allowed_updates)]
        self.delivered = self.updates[:limit][-1]["update_id"] if self.updates else None
        return self.updates[:limit]

    async def send_message(self, chat_id, text, entities=(), **more):
        self._check(int(chat_id), text, entities)
        post = {"message_id": next(_ids), "chat_id": int(chat_id), "text": text, "from": self.user}
        self.posts.append(post | {"entities": entities} | more)
        return post

    async def edit_message_text(self, chat_id, message_id, text, entities=(), **_):
        post = self._post(message_id)
        if (post["text"], post["entities"]) == (text, entities):
            raise Rejected(400, "Bad Request: message is not modified")
        self._check(int(chat_id), text, entities)
        post |= {"text": text, "entities": entities}
        return post

    async def edit_message_reply_markup(self, chat_id, message_id):
        self._check_chat(int(chat_id))
        if not (post := self._post(message_id)).pop("reply_markup", None):
            raise Rejected(400, "Bad Request: message is not modified")
        return post

    async def delete_message(self, chat_id, message_id):
        self.posts.remove(self._post(message_id))
        return True

    async def send_chat_action(self, **_):
        return True

    async def get_chat_member(self, chat_id, user_id):
        self._check_chat(int(chat_id))
        is_in = int(chat_id) == self.group and user_id in self.members
        return {"status": "member" if is_in else "left", "user": {"id": user_id}}

    async def get_file(self, file_id):
        if file_id not in self.files:
            raise Rejected(400, "Bad Request: invalid file_id")
        return {"file_id": file_id, "file_path": f"documents/{file_id}"}

    def _post(self, message_id):
        for post in self.posts:
            if post["message_id"] == message_id:
                return post
        raise Rejected(400, "Bad Request: message to edit not found")

    def _check_chat(self, chat_id):
        if new := self.migrated.get(chat_id):
            upgraded = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Rejected(400, upgraded, migrate_to_chat_id=new)
        if chat_id not in self.chats:
            raise Rejected(400, "Bad Request: chat not found")

    def _check(self, chat_id, text, entities):
        if self.failures:
            raise self.failures.popleft()
        self._check_chat(chat_id)
        if not text.strip() or len(text) > 4096:
            raise Rejected(400, "Bad Request: message text is empty or too long")
        if any(one["offset"] + one["length"] > _units(text) for one in entities):
            raise Rejected(400, "Bad Request: entity ends after the end of the text")
        now = time.monotonic()
        # Telegram allows short bursts over one message a second.
        limits = {(chat_id, 1): 2, ("all", 1): 30} | ({(chat_id, 60): 20} if chat_id < 0 else {})
        for (key, seconds), most in limits.items():
            if sum(at > now - seconds for at in self._sent_at[key]) >= most:
                raise Rejected(429, "Too Many Requests", retry_after=seconds)
        for key in (chat_id, "all"):
            self._sent_at[key].append(now)


class FakeTelegram(LoopServer):
    def __init__(self):
        self._bots = {}

    def bot(self):
        bot = TelegramBot()
        self._bots[bot.token] = bot
        return bot

    @property
    def env(self):
        return {"TELEGRAM_API_BASE": self.url}

    def add_routes(self, router):
        router.add_route("*", "/bot{token}/{method}", self._serve)
        router.add_get("/file/bot{token}/documents/{id}", self._file)

    async def _serve(self, request):
        if (bot := self._bots.get(request.match_info["token"])) is None:
            return web.json_response(Rejected(401, "Unauthorized").body, status=401)
        name = re.sub(
            "[A-Z]", lambda capital: f"_{capital[0].lower()}", request.match_info["method"]
        )
        given = await request.json() if request.can_read_body else dict(request.query)
        try:
            return web.json_response({"ok": True, "result": await getattr(bot, name)(**given)})
        except Rejected as rejection:
            bot.refusals.append(rejection.body["error_code"])
            return web.json_response(rejection.body, status=rejection.body["error_code"])

    async def _file(self, request):
        return web.Response(
            body=self._bots[request.match_info["token"]].files[request.match_info["id"]]
        )


def _units(text):
    return len(text.encode("utf-16-le")) // 2
