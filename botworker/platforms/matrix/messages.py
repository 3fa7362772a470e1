"""The content of Matrix messages: what one says to the bot, and what we send."""

import json
import re
from typing import Any
from urllib.parse import quote

from botworker.platforms.local.markup import safe_html
from botworker.platforms.platform import Part

Content = dict[str, Any]

MAX_CONTENT_BYTES = 44_000  # Encryption adds a third.

_FILE_TYPES = ("m.image", "m.file", "m.audio", "m.video")
# Older clients put the message that they reply to in front of their own.
_REPLY_FALLBACK = re.compile(r"\A(>.*\n)+\n")


def field(content: Any, *path: str) -> Any:
    """None unless the path leads somewhere. Any member's client can send any JSON."""
    for key in path:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def is_written_by_a_person(content: Content) -> bool:
    """Bots send notices, and by convention answer none."""
    return content.get("msgtype") in ("m.text", "m.emote", *_FILE_TYPES)


def replied_to(content: Content) -> str | None:
    """In a thread, a message points at the one before it without being a reply."""
    id = field(content, "m.relates_to", "m.in_reply_to", "event_id")
    is_real = isinstance(id, str) and not field(content, "m.relates_to", "is_falling_back")
    return id if is_real else None


def related(content: Content, kind: str) -> str | None:
    id = field(content, "m.relates_to", "event_id")
    return (
        id if field(content, "m.relates_to", "rel_type") == kind and isinstance(id, str) else None
    )


def text_of(content: Any) -> str:
    body = field(content, "body")
    # Without a separate file name, the body of a file is its name and no caption.
    is_name = field(content, "msgtype") in _FILE_TYPES and field(content, "filename") in (
        None,
        body,
    )
    if is_name or not isinstance(body, str):
        return ""
    return _REPLY_FALLBACK.sub("", body) if replied_to(content) else body


def files_in(content: Content) -> list[dict[str, Any]]:
    if content.get("msgtype") not in _FILE_TYPES:
        return []
    size, encrypted = field(content, "info", "size"), content.get("file")
    keys = ("url", "key", "iv", "hashes") if isinstance(encrypted, dict) else ("url",)
    reference = {key: field(encrypted if len(keys) > 1 else content, key) for key in keys}
    name = str(content.get("filename") or content.get("body"))[:200]
    return [{"name": name, "size": size if isinstance(size, int) else None, "reference": reference}]


def mentions(content: Content, user_id: str) -> bool:
    named = field(content, "m.mentions", "user_ids")
    if isinstance(named, list) and user_id in named:
        return True
    # A client that knows no `m.mentions` links to the user, and a person may type the id.
    linked = "" if "m.mentions" in content else str(content.get("formatted_body"))
    written = text_of(content) + linked.rpartition("</mx-reply>")[2]
    return bool(re.search(rf"{re.escape(user_id)}(?![\w-]|\.\w)", written))


def mentioned_in(content: Content) -> list[str]:
    named = field(content, "m.mentions", "user_ids")
    return [one for one in named[:50] if isinstance(one, str)] if isinstance(named, list) else []


def link_to(room_id: str, event_id: str, own_id: str) -> str:
    room, event, server = (quote(one) for one in (room_id, event_id, own_id.partition(":")[2]))
    return f"https://matrix.to/#/{room}/{event}?via={server}"


def without_address(words: str, user_id: str, name: str | None) -> str:
    names = "|".join(re.escape(one) for one in (user_id, name and f"@{name}", name) if one)
    return re.sub(rf"^\s*({names})(?!\w)[:,]?", "", words, flags=re.IGNORECASE).strip()


def new_message(part: Part) -> Content:
    relation: Content = {}
    if "id" in part.event and (
        part.event.get("thread") or not (part.event["is_dm"] or part.number)
    ):
        relation = {"m.in_reply_to": {"event_id": part.event["id"]}}
    if root := part.event.get("thread"):
        relation |= {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
    pings: Content = {"m.mentions": {"room": True}} if "@room" in part.pings else {}
    # Clients alert nobody to a notice.
    pings |= {"msgtype": "m.text"} if pings else {}
    return _text(part.content) | pings | ({"m.relates_to": relation} if relation else {})


def edit_of(message_id: str, markdown: str) -> Content:
    relation = {"rel_type": "m.replace", "event_id": message_id}
    fallback = {"msgtype": "m.notice", "body": f"* {markdown[:1000]}", "m.mentions": {}}
    return fallback | {"m.new_content": _text(markdown), "m.relates_to": relation}


def _text(markdown: str) -> Content:
    """With an empty `m.mentions`, no name in the text pings anyone, and neither does @room."""
    plain = {"msgtype": "m.notice", "body": markdown, "m.mentions": {}}
    html = {"format": "org.matrix.custom.html", "formatted_body": safe_html(markdown).strip()}
    return plain | html if len(json.dumps(plain | html)) < MAX_CONTENT_BYTES - 6000 else plain
