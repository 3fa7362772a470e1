"""Slack's messages as events, words, quotes and files."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from botworker.platforms.inbound import Quote, looks_like_command
from botworker.platforms.slack.workspace import Message, Workspace

# Each name can cost a request.
MOST_NAMES = 20

_WRITTEN = (None, "file_share", "me_message", "thread_broadcast")
_MENTION = re.compile(r"<@([UW][A-Z0-9]+)(?:\|[^<>]*)?>")
_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


def is_by_a_person(message: Message) -> bool:
    is_a_bots = message.get("bot_id") or message.get("user") in (None, "USLACKBOT")
    return message.get("subtype") in _WRITTEN and not is_a_bots


def key_of(channel: str, ts: str) -> str:
    """A `ts` is unique only in its channel."""
    return f"{channel}:{ts}"


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


def thread_of(message: Message) -> str | None:
    """The `ts` of the message that it stands under."""
    return None if message.get("thread_ts") == message["ts"] else message.get("thread_ts")


def mentions_in(message: Message) -> list[str]:
    return list(dict.fromkeys(_MENTION.findall(message.get("text", ""))))


def fields_of(workspace: Workspace, channel: str, message: Message) -> dict[str, Any]:
    ts, root = message["ts"], thread_of(message)
    fields: dict[str, Any] = {
        "id": key_of(channel, ts),
        "ts": ts,
        "link": workspace.link_to(channel, ts, root),
    }
    fields |= {"is_public": True} if message.get("channel_type") == "channel" else {}
    return fields | ({"thread_ts": root, "thread": key_of(channel, root)} if root else {})


def details_of(channel: str, message: Message) -> dict[str, Any]:
    """What only an activity that overhears the message is told."""
    details: dict[str, Any] = {"mentions": mentions_in(message), "files": files_in(message)}
    if root := thread_of(message):
        details["reply_to"] = key_of(channel, root)
        details["reply_to_user"] = message.get("parent_user_id")
    return details


def reply_fields(workspace: Workspace, channel: str, earlier: Message) -> dict[str, Any]:
    return {
        "reply_to": key_of(channel, earlier["ts"]),
        "reply_to_as_sent": earlier["ts"],
        "reply_to_link": workspace.link_to(channel, earlier["ts"], thread_of(earlier)),
        "replies_to_bot": bool(earlier.get("bot_id")),
    }


def replied_to(earlier: Sequence[Message], bot_user: str, *, is_command: bool) -> Message:
    """Which of the messages before it in its thread a message is about. Slack does not say."""
    first, last = earlier[0], earlier[-1]
    if not is_command:
        return last if last.get("user") == bot_user else first
    if first.get("user") == bot_user:
        return first
    said = (one for one in reversed(earlier) if is_by_a_person(one))
    return next((one for one in said if not looks_like_command(one.get("text", ""))), first)


def without_mention(text: str, user: str) -> str:
    return _MENTION.sub(lambda found: "" if found[1] == user else found[0], text).strip()


async def plain_words(workspace: Workspace, text: str) -> str:
    """Slack writes a mention as an id, and a link as its address and its label."""
    ids = list(dict.fromkeys(_MENTION.findall(text)))[:MOST_NAMES]
    names = {id: await workspace.name_of(id) for id in ids}

    def written(found: re.Match[str]) -> str:
        target, label = found[1], found[2]
        if target[0] == "@":
            return f"@{names.get(target[1:], 'someone')}"
        if target[0] == "#":
            return f"#{label or target[1:]}"
        if target[0] == "!":
            return label or f"@{target[1:].partition('^')[0]}"
        # Slack makes a link of a bare host name or e-mail address, such as setup.py.
        if label in (target, re.sub("^(https?://|mailto:|tel:)", "", target)):
            return label
        return f"{label} ({target})" if label else target

    plain = _MARKUP.sub(written, text)
    return plain.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


async def quote_of(workspace: Workspace, message: Message) -> Quote:
    """Other bots often say everything in an attachment."""
    lines = [message.get("text")]
    for one in message.get("attachments", ()) if message.get("bot_id") else ():
        lines += [one.get(key) for key in ("pretext", "title", "text")]
    user = message.get("user", "")
    name = await workspace.name_of(user) if user else message.get("username", "someone")
    return Quote(user, name, await plain_words(workspace, "\n".join(filter(None, lines))))


def forwarded_in(message: Message) -> Message | None:
    for one in message.get("attachments", ()):
        if one.get("is_share") or one.get("is_msg_unfurl"):
            author = {"user": one.get("author_id", ""), "username": one.get("author_name", "")}
            return author | {"text": one.get("text", ""), "files": one.get("files", [])}
    return None


def files_in(message: Message) -> list[dict[str, Any]]:
    return [
        {
            "name": file.get("name") or "file",
            "size": file.get("size"),
            "reference": file.get("url_private", ""),
        }
        for file in message.get("files", ())
        if file.get("mode") != "tombstone"
    ]
