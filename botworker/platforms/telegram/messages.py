"""Telegram's messages: what one says to the bot, and Markdown as text with entities."""

import re
from datetime import UTC, datetime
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


def payload_of(message: Message, first_chat_id: str) -> dict[str, Any]:
    """`first_chat_id` is the chat's id from before it became a supergroup."""
    chat, sender = message["chat"], _sender_of(message)
    topic = message.get("message_thread_id") if message.get("is_topic_message") else None
    moved = {} if first_chat_id == str(chat["id"]) else {"current_id": str(chat["id"])}
    is_public = chat["type"] != "private" and "username" in chat
    return (
        moved
        | ({"is_public": True} if is_public else {})
        | {
            "id": key_of(message),
            "message_id": message["message_id"],
            "user_id": str(sender["id"]),
            "username": _name_of(sender),
            "channel_id": f"{first_chat_id}/{topic}" if topic else first_chat_id,
            "channel_name": chat.get("title", ""),
            "parent_id": first_chat_id if topic else None,
            "is_dm": chat["type"] == "private",
            "link": link_to(chat, message["message_id"]),
        }
    )


def reply_in(message: Message) -> dict[str, Any]:
    if "message_id" not in (earlier := _replied_to(message)):
        return {}
    id, chat = earlier["message_id"], message["chat"]
    return {
        "reply_to": f"{chat['id']}:{id}",
        "reply_to_as_sent": str(id),
        "reply_to_link": link_to(chat, id),
        "replies_to_bot": bool(_sender_of(earlier).get("is_bot")),
    }


def details_of(message: Message) -> dict[str, Any]:
    """What only an activity that overhears the message is told."""
    named = [str(one["user"]["id"]) for one in _entities_of(message) if "user" in one]
    handles = [handle[1:] for handle in _HANDLE.findall(text_of(message))]
    details = reply_in(message) | {"mentions": named + handles, "files": _file_in(message)}
    if author := _sender_of(_replied_to(message)):
        details["reply_to_user"] = str(author["id"])
    if message.get("is_topic_message"):
        opening = message.get("reply_to_message", {})
        details["thread"] = str(message["message_thread_id"])
        if topic := opening.get("forum_topic_created"):
            details |= {"title": topic["name"], "title_by": str(_sender_of(opening).get("id"))}
    return details


def link_to(chat: Message, message_id: int) -> str | None:
    """Only a supergroup's messages have links."""
    if chat["type"] != "supergroup":
        return None
    name = chat.get("username") or f"c/{str(chat['id']).removeprefix('-100')}"
    return f"https://t.me/{name}/{message_id}"


def sent_at(message: Message) -> datetime:
    """Telegram gives whole seconds. With the end of that second, no new message passes for old."""
    return datetime.fromtimestamp(message["date"] + 1, UTC)


def key_of(message: Message) -> str:
    """Not the update's id, since those start anew after an idle week."""
    return f"{message['chat']['id']}:{message['message_id']}"


def text_of(message: Message) -> str:
    """With the address of each link that hides behind words."""
    wide = _wide_text(message)
    links = (one for one in _entities_of(message) if one["type"] == "text_link")
    for end, url in sorted(((e["offset"] + e["length"], e["url"]) for e in links), reverse=True):
        wide = wide[: 2 * end] + f" ({url})".encode("utf-16-le") + wide[2 * end :]
    return wide.decode("utf-16-le", "ignore")


def words_for(bot: Message, pieces: list[Message]) -> str | None:
    """The text without the bot's handle, or None if the question is not meant for the bot."""
    handle = re.compile(rf"@{re.escape(bot['username'])}\b", re.IGNORECASE)
    if not any(_addresses(bot, handle, piece) for piece in pieces):
        return None
    words = handle.sub("", joined_text(pieces)).strip()
    # Telegram sends /start when someone opens the chat.
    return "/chat help" if re.fullmatch(r"/(start( \S+)?|help)", words) else words


def joined_text(pieces: list[Message]) -> str:
    """A client cuts a paste at a space or a line break, which it drops, or else at the limit."""
    joined = ""
    for piece in pieces:
        is_cut_at_limit = len(piece.get("text", "")) >= MAX_LENGTH or length_of(piece) == MAX_LENGTH
        joined += text_of(piece) + ("" if is_cut_at_limit or not text_of(piece) else "\n")
    return joined.strip()


def length_of(message: Message) -> int:
    return len(_wide_text(message)) // 2


def quote_in(pieces: list[Message]) -> Quote | None:
    message = pieces[0]
    if "forward_origin" in message:
        return _quote(_author_of(message["forward_origin"]), joined_text(pieces))
    earlier, selected = _replied_to(message), message.get("quote")
    if earlier:
        return _quote(_sender_of(earlier), text_of(selected or earlier))
    if selected:  # It is from another chat.
        origin = message.get("external_reply", {}).get("origin", {})
        return _quote(_author_of(origin), text_of(selected))
    return None


def files_in(pieces: list[Message]) -> list[dict[str, Any]]:
    """Their own files, or else that of the message that they reply to."""
    own = [file for piece in pieces for file in _file_in(piece)]
    return own or _file_in(_replied_to(pieces[0]))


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


def _addresses(bot: Message, handle: re.Pattern[str], message: Message) -> bool:
    entities, wide = _entities_of(message), _wide_text(message)
    marked = (
        wide[2 * one["offset"] : 2 * (one["offset"] + one["length"])].decode("utf-16-le", "ignore")
        for one in entities
        if one["type"] in ("mention", "bot_command")
    )
    people = [one.get("user", {}) for one in entities] + [_replied_to(message).get("from", {})]
    is_named = any(map(handle.search, marked)) or any(one.get("id") == bot["id"] for one in people)
    return is_named or message["chat"]["type"] == "private"


def _file_in(message: Message) -> list[dict[str, Any]]:
    # A photo comes in several sizes, the largest last.
    sizes = [("photo", size) for size in message.get("photo", ())[-1:]]
    found = [*sizes, *((kind, message[kind]) for kind in _OTHER_FILES if kind in message)]
    return [
        {"name": f.get("file_name", kind), "size": f.get("file_size"), "reference": f["file_id"]}
        for kind, f in found[:1]
    ]


def _wide_text(message: Message) -> bytes:
    """In UTF-16, whose units the offsets of entities count."""
    text = str(message.get("text") or message.get("caption") or "")
    return text.encode("utf-16-le", "surrogatepass")


def _entities_of(message: Message) -> list[Message]:
    return message.get("entities") or message.get("caption_entities") or []


def _sender_of(message: Message) -> Message:
    """Whoever writes as a channel has the same stand-in under `from`."""
    return message.get("sender_chat") or message.get("from") or {}


def _author_of(origin: Message) -> Message:
    known = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat")
    return known or {"first_name": origin.get("sender_user_name")}


def _quote(author: Message, words: str) -> Quote:
    return Quote(str(author.get("id", "")), _name_of(author), words)


def _name_of(user: Message) -> str:
    return str(user.get("username") or user.get("first_name") or user.get("title") or "someone")
