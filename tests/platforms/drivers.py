"""For each platform, how the contract test acts as its members and sees what they see."""

import re
from contextlib import contextmanager

from tests.support.discord_application import person
from tests.support.discord_server import FakeDiscord
from tests.support.irc_server import PASSWORD, IrcServer, fresh_name
from tests.support.slack_app import escaped, shown
from tests.support.slack_server import FakeSlack
from tests.support.synapse import Synapse
from tests.support.telegram_server import FakeTelegram
from tests.support.telegram_server import member as telegram_member
from tests.support.waiting import wait_for


class DiscordDriver:
    """One bot's account, in one channel."""

    server = FakeDiscord

    def __init__(self, server, variable):
        self._app = server.application()
        self.config, self.env = {"token_env": variable}, server.env | {variable: self._app.token}
        self.env["DISCORD_ENABLE_MESSAGE_CONTENT_INTENT"] = "true"
        self.env["DISCORD_ENABLE_MEMBERS_INTENT"] = "true"
        self.channel, self.secret = self._app.channel, self._app.token

    def wait_until_connected(self):
        wait_for(lambda: self._app.connections, "the connection")

    @contextmanager
    def member(self):
        user = person()
        self._app.join(user)
        yield user

    def rejoin(self, member):
        self._app.join(member)

    def promote(self, member):
        self._app.roles_of[member["id"]].append(self._app.staff_role)

    def set_open(self, is_open):
        app, view = self._app, str(1 << 10)
        everyone = {"id": app.guild_id, "type": 0, "allow": "0", "deny": "0" if is_open else view}
        own = {"id": app.role_id, "type": 0, "allow": view, "deny": "0"}
        changed = {"guild_id": app.guild_id, "permission_overwrites": [everyone, own]}
        app.dispatch("CHANNEL_UPDATE", app.guild()["channels"][0] | changed)

    def edit(self, member, message, text):
        self._app.edit(message, text)

    def delete(self, member, message):
        self._app.delete(message)

    def react(self, member, id, emoji):
        """Returns how to take it back."""
        self._app.react(member, id, emoji)
        return lambda: self._app.react(member, id, emoji, remove=True)

    def reply(self, member, id, text):
        self._app.say(member, text, reply_to=self._post(id))

    def choose(self, member, id):
        self._app.press(member, self._post(id))

    def has_buttons(self, id):
        return bool(self._post(id).body.get("components"))

    def _post(self, id):
        return next(post for post in self._app.posts if post.id == id)

    def leave(self, member):
        del self._app.members[member["id"]]

    @property
    def place(self):
        return self._app.guild_id

    def id_of(self, member):
        return member["id"]

    def dm(self, member, text):
        self._app.dm(member, text)

    def say(self, member, text, *, mention):
        return self._app.say(member, f"{self._app.mention} {text}" if mention else text)

    def posts(self):
        """(id, whether it is in the channel, text) for each of the bot's messages."""
        return [
            (p.id, p.channel_id == self.channel and not p.is_ephemeral, p.content)
            for p in self._app.posts
        ]


class TelegramDriver:
    server = FakeTelegram

    def __init__(self, server, variable):
        self.app = server.bot()
        self.config, self.env = {"token_env": variable}, server.env | {variable: self.app.token}
        self.channel, self.secret = str(self.app.group), self.app.token

    def wait_until_connected(self):
        wait_for(lambda: self.app.is_polled, "the connection")

    @contextmanager
    def member(self):
        user = telegram_member()
        self.app.members.add(user["id"])
        self.app.chats.add(user["id"])  # They have opened the chat with the bot.
        self.rejoin(user)
        yield user

    def rejoin(self, member):
        self.app.write(member, "", in_group=True, new_chat_members=[member])

    def promote(self, member):
        self.app.admins.add(member["id"])

    def set_open(self, is_open):
        self.app.public_name = "club" if is_open else None

    def edit(self, member, message, text):
        self.app.update("edited_message", message | {"text": text})

    def react(self, member, id, emoji):
        self.app.react(member, int(id), emoji)
        return lambda: self.app.react(member, int(id), emoji, remove=True)

    def reply(self, member, id, text):
        self.app.write(member, text, in_group=True, reply_to_message=self._post(id))

    def choose(self, member, id):
        self.app.press(member, self._post(id))

    def has_buttons(self, id):
        return "reply_markup" in self._post(id)

    def _post(self, id):
        return next(post for post in self.app.posts if post["message_id"] == int(id))

    def leave(self, member):
        self.app.members.remove(member["id"])

    def id_of(self, member):
        return str(member["id"])

    def dm(self, member, text):
        self.app.write(member, text)

    def say(self, member, text, *, mention):
        handle = f"@{self.app.user['username']} " if mention else ""
        return self.app.write(member, handle + text, in_group=True)

    def posts(self):
        def with_links(post):  # The address of a link travels beside the text.
            return " ".join([post["text"], *(e["url"] for e in post["entities"] if e.get("url"))])

        posts = [(str(p["message_id"]), p["chat_id"] < 0, with_links(p)) for p in self.app.posts]
        return posts + [("", False, text) for text in self.app.alerts]


class SlackDriver:
    server = FakeSlack

    def __init__(self, server, variable):
        self.app = app = server.app()
        self.config = {"token_env": variable, "app_token_env": f"APP_{variable}"}
        self.env = server.env | {variable: app.token, f"APP_{variable}": app.app_token}
        self.channel, self.place, self.secret = app.channel, app.team, app.token

    def wait_until_connected(self):
        wait_for(lambda: self.app.sockets, "the connection")

    @contextmanager
    def member(self):
        user = self.app.person()
        self.app.join(user)
        yield user

    def rejoin(self, member):
        self.app.leave(member)
        self.app.join(member)

    def promote(self, member):
        self.app.users[member]["is_admin"] = True

    def set_open(self, is_open):
        self.app.channels[self.channel]["kind"] = "public_channel" if is_open else "private_channel"

    def edit(self, member, message, text):
        self.app.edit(message, text=text)

    def delete(self, member, message):
        self.app.delete(message)

    def react(self, member, id, emoji):
        names = {"🔥": "fire", "💾": "floppy_disk", "👍": "+1", "👎": "-1", "✍": "writing_hand"}
        name = names[emoji]
        self.app.react(member, id, name)
        return lambda: self.app.react(member, id, name, remove=True)

    def reply(self, member, id, text):
        self.app.write(member, text, under=id)

    def choose(self, member, id):
        self.app.press(member, next(post for post in self.app.posts if post["ts"] == id))

    def leave(self, member):
        """Someone from another workspace can go on sending DMs."""
        self.app.leave(member)
        self.app.users[member]["team_id"] = "T0OTHER"

    def id_of(self, member):
        return member

    def dm(self, member, text):
        if text.startswith("/"):
            self.app.type_command(member, text, self.app.dm_of(member))
        else:
            self.app.write(member, escaped(text), self.app.dm_of(member))

    def say(self, member, text, *, mention):
        return self.app.write(member, (f"<@{self.app.user}> " if mention else "") + escaped(text))

    def posts(self):
        return [
            (post["ts"], post["channel"] == self.channel and "only_for" not in post, shown(post))
            for post in self.app.posts
        ]


class IrcDriver:
    server = IrcServer

    def __init__(self, server, variable):
        self.irc, self.nick, self.channel = server, fresh_name("bot"), fresh_name("#club")
        self.config = {"host": "127.0.0.1", "port": server.tls_port, "nick": self.nick}
        self.config |= {"channels": [self.channel], "password_env": variable}
        self.config["seconds_per_line"] = 0.05
        self.env, self.secret = server.env | {variable: PASSWORD}, PASSWORD
        self.watcher, self._members = server.member(self.channel), []

    def wait_until_connected(self):
        def is_present():  # A gateway that has restarted leaves an old JOIN behind.
            joins, quits = (self._from_bot(self.watcher, one) for one in ("JOIN", "QUIT"))
            return len(joins) > len(quits)

        wait_for(is_present, "the bot to join")

    @contextmanager
    def member(self, **options):
        self._members.append(self.irc.member(self.channel, **options))
        yield self._members[-1]

    def leave(self, member):
        member.send(f"PART {self.channel}")
        member.hears("PART")

    def rejoin(self, member):
        member.send(f"PART {self.channel}", f"JOIN {self.channel}")

    def promote(self, member):
        self.watcher.send(f"MODE {self.channel} +lo 99 {member.nick}")
        member.hears("MODE")

    def choose(self, member, id):
        typed = re.search("!.*", "\n".join(text for _, _, text in self.posts()))[0]
        self.say(member, typed, mention=False)

    def id_of(self, member):
        return member.nick

    def dm(self, member, text):
        member.send(f"PRIVMSG {self.nick} :{text}")

    def say(self, member, text, *, mention):
        member.send(f"PRIVMSG {self.channel} :{f'{self.nick}: ' if mention else ''}{text}")

    def posts(self):
        private = [line for one in self._members for line in self._from_bot(one, "PRIVMSG")]
        lines = [line for line in private if line.params[0] != self.channel]
        return [
            (
                one.tags["msgid"],
                one.params[0] == self.channel,
                re.sub(r"^alice\d+: ", "", one.params[1]),
            )
            for one in lines + self._from_bot(self.watcher, "PRIVMSG")
        ]

    def _from_bot(self, client, command):
        said = [line for line in client.lines if line.command == command]
        return [line for line in said if line.hostmask.nickname == self.nick]


class MatrixDriver:
    server = Synapse

    def __init__(self, server, variable):
        self.synapse, self.bot, self.owner = server, server.user("bot"), server.user("owner")
        self.config = {"homeserver": server.url, "token_env": variable}
        self.env, self.secret = {variable: self.bot.token}, self.bot.token
        self.channel = self.owner.room_with(self.bot, name="Club", preset="public_chat")
        self._dms = {}

    def wait_until_connected(self):
        wait_for(lambda: self.owner.membership_of(self.bot, self.channel) == "join", "the bot")

    @contextmanager
    def member(self):
        user = self.synapse.user()
        user.call("POST", f"join/{self.channel}", {})
        self._dms[user] = room = user.room_with(self.bot, is_direct=True)
        wait_for(lambda: user.membership_of(self.bot, room) == "join", "the bot")
        yield user

    def leave(self, member):
        member.call("POST", f"rooms/{self.channel}/leave", {})

    def rejoin(self, member):
        member.call("PUT", f"profile/{member.id}/displayname", {"displayname": "Renamed"})
        self.leave(member)
        member.call("POST", f"join/{self.channel}", {})

    def promote(self, member):
        path = f"rooms/{self.channel}/state/m.room.power_levels"
        levels = self.owner.call("GET", path)
        self.owner.call("PUT", path, levels | {"users": levels["users"] | {member.id: 50}})

    def set_open(self, is_open):
        rule = {"join_rule": "public" if is_open else "invite"}
        self.owner.call("PUT", f"rooms/{self.channel}/state/m.room.join_rules", rule)

    def edit(self, member, message, text):
        new = {"m.new_content": {"msgtype": "m.text", "body": text}}
        relation = {"m.relates_to": {"rel_type": "m.replace", "event_id": message}}
        member.write(self.channel, f"* {text}", **new, **relation)

    def delete(self, member, message):
        member.call("PUT", f"rooms/{self.channel}/redact/{message}/{fresh_name('r')}", {})

    def react(self, member, id, emoji):
        relation = {"m.relates_to": {"rel_type": "m.annotation", "event_id": id, "key": emoji}}
        path = f"rooms/{self.channel}/send/m.reaction/{fresh_name('r')}"
        made = member.call("PUT", path, relation)["event_id"]
        return lambda: self.delete(member, made)

    def reply(self, member, id, text):
        member.write(self.channel, text, **{"m.relates_to": {"m.in_reply_to": {"event_id": id}}})

    def choose(self, member, id):
        self.react(member, id, "✅")

    def id_of(self, member):
        return member.id

    def dm(self, member, text):
        member.write(self._dms[member], text)

    def say(self, member, text, *, mention):
        named = {"m.mentions": {"user_ids": [self.bot.id] if mention else []}}
        return member.write(self.channel, f"{self.bot.id}: {text}" if mention else text, **named)

    def posts(self):
        return [
            (message["id"], room == self.channel, message["body"])
            for user, room in (*self._dms.items(), (self.owner, self.channel))
            for message in user.messages_of(self.bot, room)
        ]


DRIVERS = {
    "discord": DiscordDriver,
    "telegram": TelegramDriver,
    "slack": SlackDriver,
    "irc": IrcDriver,
    "matrix": MatrixDriver,
}
