"""Telegram's messages: what one says to the bot, and Markdown as text with entities."""

import re
from typing import Any

import telegramify_markdown

from botworker.platforms.inbound import Quote
from botworker.platforms.markdown import for_strict_parser
from botworker.platforms.splitting import units

Message = dict[str, Any]

MAX_LENGTH = 4096
MAX_ENTITIES = 100

_HANDLE = re.compile(r"(?<![\w/.])@\w{4,}")
_OTHER_FILES = ("document", "voice", "audio", "video", "video_note", "animation")


def event_of(message: Message) -> dict[str, Any]:
    chat, sender = message["chat"], message["from"]
    topic = message.get("message_thread_id") if message.get("is_topic_message") else None
    return {
        "id": key_of(message),
        "message_id": message["message_id"],
        "user_id": str(sender["id"]),
        "username": _name_of(sender),
        "channel_id": f"{chat['id']}/{topic}" if topic else str(chat["id"]),
        "channel_name": chat.get("title", ""),
        "parent_id": str(chat["id"]) if topic else None,
        "is_dm": chat["type"] == "private",
    }


def key_of(message: Message) -> str:
    """Not the update's id, since those start anew after an idle week."""
    return f"{message['chat']['id']}:{message['message_id']}"


def text_of(message: Message) -> str:
    return str(message.get("text") or message.get("caption") or "")


def words_for(bot: Message, message: Message) -> str | None:
    """The text without the bot's handle, or None if the message is not meant for the bot."""
    handle = re.compile(rf"@{re.escape(bot['username'])}\b", re.IGNORECASE)
    entities = message.get("entities") or message.get("caption_entities") or ()
    wide = text_of(message).encode("utf-16-le", "surrogatepass")
    marked = (
        wide[2 * one["offset"] : 2 * (one["offset"] + one["length"])].decode("utf-16-le", "ignore")
        for one in entities
        if one["type"] in ("mention", "bot_command")
    )
    people = [one.get("user", {}) for one in entities] + [_replied_to(message).get("from", {})]
    is_named = any(map(handle.search, marked)) or any(one.get("id") == bot["id"] for one in people)
    if not (is_named or message["chat"]["type"] == "private"):
        return None
    words = handle.sub("", text_of(message)).strip()
    # Telegram sends /start when someone opens the chat.
    return "/chat help" if re.fullmatch(r"/(start( \S+)?|help)", words) else words


def quote_in(message: Message) -> Quote | None:
    if "forward_origin" in message:
        origin = message["forward_origin"].get("sender_user", {})
        return Quote(str(origin.get("id", "")), _name_of(origin), text_of(message))
    if not (earlier := _replied_to(message)):
        return None
    sender = earlier.get("from", {})
    return Quote(str(sender.get("id", "")), _name_of(sender), text_of(earlier))


def files_in(message: Message) -> list[dict[str, Any]]:
    """Its own file, or else that of the message that it replies to."""
    for one in (message, _replied_to(message)):
        # A photo comes in several sizes, the largest last.
        sizes = [("photo", size) for size in one.get("photo", ())[-1:]]
        for kind, file in (*sizes, *((kind, one[kind]) for kind in _OTHER_FILES if kind in one)):
            name, size = file.get("file_name", kind), file.get("file_size")
            return [{"name": name, "size": size, "reference": file["file_id"]}]
    return []


def formatted(markdown: str) -> dict[str, Any]:
    """A handle goes into a code span and a `tg:` link is dropped, so that nobody is pinged."""
    # The converter would drop whatever looks like HTML, such as the <name> in a usage line.
    text, found = telegramify_markdown.convert(_with_tags_escaped(for_strict_parser(markdown)))
    entities = [one.to_dict() for one in found]
    if not text.strip() or units(text, "utf-16-le") > MAX_LENGTH:
        text, entities = markdown, []
    kept = [one for one in entities if one.get("url", "http").startswith(("http", "mailto:"))]
    spans = [
        {"type": "code", "offset": units(text[: at.start()], "utf-16-le"), "length": len(at[0])}
        for at in _HANDLE.finditer(text)
    ]
    code = [
        range(e["offset"], e["offset"] + e["length"]) for e in kept if e["type"] in ("code", "pre")
    ]
    spans = [span for span in spans if not any(span["offset"] in covered for covered in code)]
    return {"text": text, "entities": [*spans, *kept][:MAX_ENTITIES]}


def _with_tags_escaped(markdown: str) -> str:
    code_or_tag = r"(?s)(```.*?(?:```|\Z)|`[^`\n]*`|<https?://[^>\s]*>)|<"
    return re.sub(code_or_tag, lambda found: found[1] or "\\<", markdown)


def _replied_to(message: Message) -> Message:
    """In a forum, every message counts as a reply to the one that opened its topic."""
    earlier = message.get("reply_to_message", {})
    return {} if "forum_topic_created" in earlier else earlier


def _name_of(user: Message) -> str:
    return str(user.get("username") or user.get("first_name") or "someone")
