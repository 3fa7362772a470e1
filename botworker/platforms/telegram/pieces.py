"""Finding the messages that are one question: an album, or a paste that the client has split."""

from typing import Any

from botworker.platforms.telegram.messages import MAX_LENGTH, Message, length_of

# A client looks for a good place to cut in the second half of the allowed length.
SHORTEST_PIECE = MAX_LENGTH // 2
SECONDS_APART = 2

Update = dict[str, Any]


def in_groups(updates: list[Update]) -> list[list[Update]]:
    """In the order of each group's first update. Other people may write in between."""
    groups: list[list[Update]] = []
    latest: dict[object, list[Update]] = {}
    for update in updates:
        message = update.get("message")
        group = latest.get(_writer_of(message)) if message else None
        if message and group and _continues(group[-1]["message"], message):
            group.append(update)
        else:
            groups.append([update])
            latest |= {_writer_of(message): groups[-1]} if message else {}
    return groups


def may_go_on(group: list[Update]) -> bool:
    last = group[-1].get("message", {})
    return "media_group_id" in last or _is_long(last)


def _continues(earlier: Message, later: Message) -> bool:
    if "media_group_id" in earlier:
        return bool(earlier["media_group_id"] == later.get("media_group_id"))
    is_at_once = later["date"] - earlier["date"] <= SECONDS_APART
    is_alike = "text" in later and earlier.get("forward_origin") == later.get("forward_origin")
    return _is_long(earlier) and is_at_once and is_alike


def _is_long(message: Message) -> bool:
    return "text" in message and length_of(message) >= SHORTEST_PIECE


def _writer_of(message: Message) -> object:
    ids = (message.get(key, {}).get("id") for key in ("chat", "from", "sender_chat"))
    return (*ids, message.get("is_topic_message") and message.get("message_thread_id"))
