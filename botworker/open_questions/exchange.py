"""What belongs to a question among the messages around it, and whether it is still open."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from botworker.core.event import LOCAL, ChatEvent
from botworker.knowledge.terms import UNSPACED, stems_in
from botworker.open_questions import phrases
from botworker.open_questions.detector import is_question, names_someone, plain, says_solved

MAX_LINES = 20
# Lines before the question belong to it if they follow each other this closely.
IN_A_ROW = timedelta(minutes=2)
# Further down, only a reply or the asker's name shows that a message is meant for them.
NEARBY_LINES = 30

_TELLING = re.compile(rf"\w{{4}}|\d|(?![\u3040-\u309f])[{UNSPACED}]{{2}}")
_COMMON = """just like know think real reall also good time need want anyon somet thing here still
    today going make work nicht eine einen habe auch kann para como esta pero tengo pour avec
    dans cest mais isso voce это есть меня
"""


@dataclass(frozen=True)
class Exchange:
    """A message that was taken for a question, and what people wrote before and after it."""

    before: Sequence[ChatEvent]
    asked: ChatEvent
    after: Sequence[ChatEvent]

    def lines(self) -> list[ChatEvent]:
        """The asker's messages that make up the question, the oldest first."""
        leading = [self.asked]
        for one in filter(self._is_askers, reversed(self.before)):
            # An earlier question has a turn of its own.
            if _gap(one, leading[0]) > IN_A_ROW or self._is_aside(one) or is_question(one.text):
                break
            leading.insert(0, one)
        later = [one for one in self.after if self._is_askers(one) and not self._is_aside(one)]
        return [*leading[-MAX_LINES // 2 :], *later][:MAX_LINES]

    def why_closed(self, draft: str = "") -> str | None:
        """Why the bot should keep out. What it would say shows who has said the same."""
        asked = self.asked
        if asked.is_solved:
            return "the post was marked as solved"
        others = [one for one in self.before if one.person != asked.person]
        first_word = re.match(r"\W*([\w.-]*)", asked.text.casefold())
        if first_word and any(first_word[1] == _name_of(one) for one in others):
            return "the question is put to a named person"
        if any(self._is_in_its_thread(one) and _takes_part(one) for one in others):
            return "the question is part of a conversation between people"
        return next(self._closings(draft), None)

    def _closings(self, draft: str) -> Iterator[str]:
        lines = self.lines()
        ids = {one.message_id for one in lines}
        topic = _stems(" ".join([self.asked.title or "", *(one.text for one in lines)]))
        news = _stems(draft) - topic
        distance, has_the_floor, has_company = 0, True, False
        for one in self.after:
            if self._is_askers(one):
                words = plain(one.text)
                is_thankful = has_company and phrases.THANKS.search(words)
                if one.addresses_bot:
                    yield "the asker has since written to a bot"
                elif says_solved(words):
                    yield "the asker has said that it is solved"
                elif is_thankful and not (phrases.NOT_YET.search(words) or is_question(one.text)):
                    yield "the asker has thanked someone"
                distance = 0 if one.message_id in ids else distance
            elif one.person == self.asked.person:
                continue
            elif one.reply_to in ids or one.thread in ids or self._is_for_asker(one):
                if _takes_part(one):
                    yield "a person has answered"
            elif (distance := distance + 1) <= NEARBY_LINES and one.thread == self.asked.thread:
                if one.reply_to or one.mentions or names_someone(one.text) or not _takes_part(one):
                    continue
                if is_question(one.text):
                    has_the_floor = False  # A bare "yes" could now be meant for this one.
                    continue
                has_company = True
                if _reads_as_answer(one.text, topic, news, is_next=has_the_floor and distance <= 2):
                    yield "a person seems to have answered"

    def _is_askers(self, one: ChatEvent) -> bool:
        is_here = one.thread == self.asked.thread or one.thread == self.asked.message_id
        return one.person == self.asked.person and is_here

    def _is_aside(self, one: ChatEvent) -> bool:
        """One of the asker's that is meant for somebody in particular."""
        return one.addresses_bot or _replies_to_another(one) or names_someone(one.text)

    def _is_in_its_thread(self, one: ChatEvent) -> bool:
        thread = self.asked.thread
        # A topic on Telegram is more often a channel for everybody than one member's post.
        if self.asked.place.platform == "telegram" and not self.asked.opens_thread:
            return False
        return thread is not None and thread in (one.thread, one.message_id)

    def _is_for_asker(self, one: ChatEvent) -> bool:
        asker, name = self.asked.person, _name_of(self.asked)
        if self._is_in_its_thread(one) or asker.id in (one.reply_to_user, *one.mentions):
            return True
        text = one.text[:2000].casefold()
        if not (name and name in text):
            return False
        # A name such as "will" is also a word, so it counts only where one is addressed.
        escaped = re.escape(name)
        return bool(re.search(rf"(^(\w+ )?|@){escaped}(?!\w)|, {escaped}\W*$", text))


def asks_the_room(message: ChatEvent) -> bool:
    """Whether it is a question, and for nobody in particular."""
    # The web chat lists every word after an @, so there the turn looks for such a member.
    is_for_someone = message.mentions and message.place.platform != LOCAL
    if message.addresses_bot or is_for_someone or _replies_to_another(message):
        return False
    return is_question(message.text, message.title if message.opens_thread else None)


def _replies_to_another(message: ChatEvent) -> bool:
    return message.reply_to_user not in (None, message.person.id)


def _takes_part(message: ChatEvent) -> bool:
    words = plain(message.text)
    only_agrees = phrases.ME_TOO.search(words) and not phrases.ADVISES.search(words)
    return not (message.addresses_bot or (only_agrees and len(words) < 80))


def _reads_as_answer(text: str, topic: set[str], news: set[str], *, is_next: bool) -> bool:
    words, said = plain(text), _stems(text)
    on_topic, agrees = len(said & topic), len(said & news)
    if phrases.ADVISES.search(words) and not phrases.CHATS.search(words) and (is_next or on_topic):
        return True
    if is_next and (phrases.TO_SOMEONE.search(words) or text.startswith(("http", "```"))):
        return not phrases.CHATS.search(words)
    if agrees and agrees == len(said):  # As in "Tuesdays".
        return True
    return on_topic + agrees >= max(2, len(said) / 3)


def _stems(text: str) -> set[str]:
    """Short words say little, in any language. "Meets" and "meet" are the same word."""
    stems = {one[:4] if one[4:] == "s" else one for one in stems_in(text[:4000])}
    return set(filter(_TELLING.match, stems)).difference(_COMMON.split())


def _name_of(message: ChatEvent) -> str | None:
    return message.person.name.casefold() if message.person.name else None


def _gap(earlier: ChatEvent, later: ChatEvent) -> timedelta:
    return later.sent_at - earlier.sent_at if earlier.sent_at and later.sent_at else timedelta(0)
