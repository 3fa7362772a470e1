"""Checks a run from outside. It reads only `chat_messages` and the fake provider's own log."""

from bisect import bisect
from collections import Counter, defaultdict

APOLOGY = "Sorry, something went wrong"


def audit(messages, bot_user_id, *, waits_for_people=False):
    """Each question is "USER-NUMBER", and the fake answers it with "re: USER-NUMBER".

    A bot that `waits_for_people` also posts about its requests, and may answer in any order.
    """
    asked, answered, notices = defaultdict(list), defaultdict(list), []
    for message in messages:
        if message.to_user_id == bot_user_id:
            asked[message.from_user_id].append(message.body)
        elif message.from_user_id == bot_user_id:
            if waits_for_people and message.body.startswith("Request "):
                notices.append((message.room_id, message.body))
            else:
                answered[message.to_user_id].append(message.body)

    found = Counter(lost=0, doubled=len(notices) - len(set(notices)), out_of_order=0, apologies=0)
    for user, questions in asked.items():
        # After a restore, the fake's echo can begin with questions whose answers were forgotten.
        answers = [body.split()[-1] for body in answered[user] if APOLOGY not in body]
        apologies = len(answered[user]) - len(answers)
        distinct = list(dict.fromkeys(answers))
        unanswered = len(set(questions) - set(answers))
        found["apologies"] += apologies
        found["lost"] += max(unanswered - apologies, 0)
        found["doubled"] += len(answers) - len(distinct) + max(apologies - unanswered, 0)
        is_in_order = distinct == [q for q in questions if q in distinct]
        found["out_of_order"] += not (is_in_order or waits_for_people)
    return dict(found)


def unanswered_before(messages, bot_user_id, moment):
    """How many of the questions that were asked by then still have no reply."""
    waiting = Counter()
    for message in messages:
        if message.from_user_id == bot_user_id:
            waiting[message.to_user_id] -= 1
        elif message.to_user_id == bot_user_id and message.created_at.timestamp() < moment:
            waiting[message.from_user_id] += 1
    return (+waiting).total()


def slowest_resumption(messages, bot_user_id, fault_ends):
    """The most seconds that a conversation which was waiting at a fault's end went on waiting."""
    return max(_waits(messages, bot_user_id, fault_ends), default=(0, 0))[0]


def longest_wait(messages, bot_user_id, faults):
    """The slowest resumption, and the faults that ended during it. A fault is (end, name)."""
    seconds, start = max(_waits(messages, bot_user_id, [end for end, _ in faults]), default=(0, 0))
    return round(seconds, 1), [name for end, name in faults if start <= end < start + seconds]


def _waits(messages, bot_user_id, fault_ends):
    asked, answered = defaultdict(list), defaultdict(list)
    for message in messages:
        if message.to_user_id == bot_user_id:
            asked[message.from_user_id].append(message.created_at.timestamp())
        elif message.from_user_id == bot_user_id:
            answered[message.to_user_id].append(message.created_at.timestamp())
    for user, replies in answered.items():
        for end in fault_ends:
            if (done := bisect(replies, end)) < min(bisect(asked[user], end), len(replies)):
                yield replies[done] - end, end
