"""Which lines are questions, which belong together, and what closes a question."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.open_questions.detection import lines_of, noticed
from botworker.core.event import ChatEvent, Kind, Person, Place
from botworker.open_questions.detector import is_question
from botworker.open_questions.exchange import Exchange, asks_the_room

START = datetime(2026, 1, 1, tzinfo=UTC)
DRAFT = "We meet on Tuesdays at 19:00 in the library."


def said(name, text, second=0, *, platform="discord", **more):
    more = {"kind": Kind.MESSAGE, "message_id": text, **more}
    at, person = START + timedelta(seconds=second), Person(platform, f"id-{name}", name)
    return ChatEvent("", {}, text, person, Place(platform, "1"), sent_at=at, **more)


ASKED = said("alice", "When does the chess club meet?", 600, message_id="q")


def test_the_detector_keeps_its_level_on_the_tuning_set():
    lines = lines_of("tuning")
    (hits, questions), (false, rest) = (noticed(lines, questions=kind) for kind in (True, False))
    assert hits / questions >= 0.95
    assert false / rest < 0.05
    assert not {one.text for one in lines} & {one.text for one in lines_of("held_out")}


@given(st.text())
def test_no_text_makes_the_detector_raise(text):
    assert is_question(text) in (True, False)


def test_a_question_is_found_before_or_after_a_long_paste():
    paste = "INFO started worker\n" * 5000
    assert is_question(f"Why does this hang?\n{paste}")
    assert is_question(f"{paste}Why does this hang?")
    assert not is_question(paste)


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({}, True),
        ({"reply_to_user": "id-alice"}, True),
        ({"reply_to_user": "id-bob"}, False),
        ({"mentions": ("id-bob",)}, False),
        ({"addresses_bot": True}, False),
    ],
)
def test_a_question_for_someone_in_particular_is_not_for_the_room(details, expected):
    assert asks_the_room(said("alice", "How do I join?", **details)) is expected


def test_a_forum_post_is_judged_with_its_title():
    def post(title, **more):
        return asks_the_room(said("alice", "See the picture.", title=title, **more))

    assert post("Crash on startup", opens_thread=True)
    assert not post("Crash on startup")
    assert not post("My new theme", opens_thread=True)


def test_a_question_has_the_askers_own_lines_in_a_row_and_their_follow_ups():
    before = [said("alice", "long ago"), said("alice", "I am new", 590), said("bob", "lol", 595)]
    after = [said("bob", "Is there a fee?"), said("alice", "in winter"), said("alice", "@bob hi")]
    lines = Exchange(before, ASKED, after).lines()
    assert [one.text for one in lines] == ["I am new", ASKED.text, "in winter"]


@pytest.mark.parametrize(
    "later",
    [
        [said("bob", "see the pinned post", reply_to="q")],
        [said("bob", "see the pinned post", thread="q")],
        [said("bob", "see the pinned post", mentions=("id-alice",))],
        [said("bob", "alice: see the pinned post")],
        [said("bob", "lol"), said("carol", "nice"), said("bob", "It's Tuesdays at 19:00")],
        [said("bob", "Tuesdays")],
        [said("bob", "the club meets every week")],
        [said("bob", "You can look that up on the website")],
        [said("bob", "which one do you mean?", reply_to="q")],
        [said("bob", "did you look at the calendar?")],
        [said("alice", "nvm, found it")],
        [said("alice", "解决了")],
        [said("bob", "pinned"), said("alice", "thanks!")],
        [said("alice", "@bot when?", addresses_bot=True)],
    ],
    ids=lambda later: later[-1].text,
)
def test_what_closes_a_question(later):
    assert Exchange([], ASKED, later).why_closed(DRAFT)


@pytest.mark.parametrize(
    "later",
    [
        [said("bob", "I had pizza for lunch"), said("carol", "nice weather today")],
        [said("bob", "I played chess with my neighbour yesterday and lost badly")],
        [said("bob", "Where does the chess club meet?")],
        [said("bob", "Is there a fee to join?"), said("carol", "yes")],
        [said("bob", "carol: you can use mine")],
        [said("bob", "try again", reply_to="other")],
        [said("bob", "same question here", reply_to="q")],
        [said("bob", "+1", reply_to="q")],
        [said("alice", "thanks!")],
        [said("bob", "hi"), said("alice", "thanks in advance")],
        [said("alice", "still not solved")],
    ],
    ids=lambda later: later[-1].text,
)
def test_what_leaves_a_question_open(later):
    assert Exchange([], ASKED, later).why_closed(DRAFT) is None


def test_in_a_thread_any_other_person_has_taken_the_question_up():
    def closed(platform, **more):
        asked, other = (
            said("alice", ASKED.text, thread="t", platform=platform, **more),
            said("bob", "hm, let me look", thread="t", platform=platform),
        )
        return bool(Exchange([], asked, [other]).why_closed())

    assert closed("discord")
    assert closed("telegram", opens_thread=True)
    assert not closed("telegram")
    assert Exchange([], said("alice", ASKED.text, is_solved=True), []).why_closed()
