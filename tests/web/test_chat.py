"""The chat's API and its stream."""

import json
from contextlib import ExitStack, closing, contextmanager
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botworker.web.chat.cursor import Cursor
from botworker.web.chat.hub import MAX_QUEUED, Subscriber
from tests.support.provider import Say
from tests.support.waiting import wait_for
from tests.web.conftest import Web

MESSAGES = "/api/chat/messages"
MANY = """INSERT INTO chat_messages (from_user_id, room_id, body)
    SELECT %s, %s, n::text FROM generate_series(1, %s) n"""


class Listener:
    def __init__(self, response):
        self.lines, self.last_id = response.iter_lines(), None

    def next(self, wanted):
        name = None
        for line in self.lines:
            field, _, value = line.partition(": ")
            if field == "id":
                self.last_id = value
            elif field == "event":
                name = value
            elif field == "data" and name == wanted:
                return json.loads(value)
        return None

    def bodies_until(self, last):
        return list(iter(lambda: self.next("message")["body"], last))


@contextmanager
def listening(person, last_id=""):
    with person.http.stream("GET", "/api/chat/stream", headers={"Last-Event-ID": last_id}) as r:
        listener = Listener(r)
        assert listener.next("ready") == {}
        yield listener


@given(st.lists(st.integers(1, 60)))
def test_a_cursor_holds_exactly_what_was_read_in_any_order(ids):
    cursor = Cursor()
    for message_id in ids:
        cursor = Cursor.parse(str(cursor.including(message_id)))
    assert {n for n in range(1, 70) if n in cursor} == set(ids)


def test_a_slow_client_has_a_bounded_queue():
    subscriber = Subscriber(1)
    subscriber.is_behind = False
    for _ in range(MAX_QUEUED * 3):
        subscriber.offer((None, Cursor()))
    assert subscriber.is_behind
    assert not subscriber.queue


def test_history_pages_back_to_the_start(web, site):
    alice, room = web.person(), site.room()
    site.sql(MANY, alice.user_id, room, 5)
    pages, query = [], {"room_id": room, "limit": 2}
    while query.get("before", True):
        page = alice.http.get(MESSAGES, params=query).json()
        pages.append([message["body"] for message in page["messages"]])
        query["before"] = page["next_before"]
    assert pages == [["4", "5"], ["2", "3"], ["1"]]


def test_not_even_an_admin_gets_anothers_dm(web, site):
    alice, bob, admin, room = web.person(), web.person("bob"), web.admin(), site.room()
    with listening(admin) as outsider, listening(alice) as sender, listening(bob) as recipient:
        start = outsider.last_id
        alice.http.post(MESSAGES, json={"to_user_id": bob.user_id, "body": "secret"})
        site.send(alice, room, "end")
        assert sender.bodies_until("end") == recipient.bodies_until("end") == ["secret"]
        assert outsider.bodies_until("end") == []
    with listening(admin, start) as outsider:
        assert outsider.bodies_until("end") == []
    for reader, other, count in [(admin, alice, 0), (admin, bob, 0), (bob, alice, 1)]:
        page = reader.http.get(MESSAGES, params={"to_user_id": other.user_id}).json()
        assert len(page["messages"]) == count
        assert len(reader.http.get("/api/chat/dms").json()["users"]) == count


def test_a_resumed_stream_has_late_commits_and_a_long_gap_once_each(web, site):
    alice, room = web.person(), site.room()
    with listening(alice) as stays, site.connect() as slow:
        with listening(alice) as leaves:
            insert = "INSERT INTO chat_messages (from_user_id, room_id, body) VALUES (%s, %s, %s)"
            slow.execute(insert, (alice.user_id, room, "late"))
            site.send(alice, room, "early")
            assert leaves.bodies_until("early") == stays.bodies_until("early") == []
        slow.commit()
        site.sql(MANY, alice.user_id, room, 450)
        site.send(alice, room, "end")
        expected = ["late", *map(str, range(1, 451))]
        assert stays.bodies_until("end") == expected
    with listening(alice, leaves.last_id) as resumed:
        assert resumed.bodies_until("end") == expected


def test_a_stream_outlives_the_listen_connection(own_site):
    with closing(Web(own_site)) as web:
        alice, room = web.person(), own_site.room()
        with listening(alice) as stream:
            own_site.send(alice, room, "before")
            assert stream.bodies_until("before") == []
            cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                WHERE datname = current_database() AND query = 'LISTEN binkstream'"""
            assert len(own_site.sql(cut)) == 1
            own_site.send(alice, room, "during")
            assert stream.bodies_until("during") == []
            own_site.send(alice, room, "after")
            assert stream.bodies_until("after") == []


def test_a_stream_ends_when_its_user_is_disabled(web, site):
    alice = web.person()
    with listening(alice) as stream:
        site.sql("UPDATE users SET is_active = false WHERE id = %s", alice.user_id)
        assert stream.next("no such event") is None


def test_work_on_a_dm_is_private(web, site):
    alice, admin, bot, room, go = web.person(), web.admin(), site.bot(), site.room(), Event()
    bot.model.always(Say("done", hold=go))

    def places(stream):
        while not (mine := [w for w in stream.next("working") if w["user_id"] == bot.user_id]):
            pass
        return [(work["room_id"], work["to_user_id"]) for work in mine]

    with listening(alice) as hers, listening(admin) as theirs:
        site.send(alice, bot, "psst")
        assert places(hers) == [(None, alice.user_id)]
        site.send(alice, room, f"@{bot.username} hi")
        assert places(theirs) == [(room, None)]
    go.set()
    site.finished(bot, 2)


def test_closed_rooms_are_hidden_and_bans_hold(web, site):
    alice, closed, room = web.person(), site.room(), site.room()
    site.sql("UPDATE chat_rooms SET is_active = false WHERE id = %s", closed)
    ban = "INSERT INTO chat_room_bans (room_id, user_id, banned_by) VALUES (%s, %s, %s)"
    site.sql(ban, room, alice.user_id, alice.user_id)
    listed = {row["id"] for row in alice.http.get("/api/chat/rooms").json()["rooms"]}
    assert listed & {closed, room} == {room}
    assert alice.http.get(MESSAGES, params={"room_id": closed}).status_code == 404
    assert "banned" in alice.http.post(MESSAGES, json={"room_id": room, "body": "x"}).text
    with listening(alice) as stream:
        site.send(alice, closed, "hidden")
        site.send(alice, room, "end")
        assert stream.bodies_until("end") == []


def test_sending_is_rate_limited(web, site):
    alice, room = web.person(), site.room()
    site.sql(MANY, alice.user_id, room, 29)
    sent = [alice.http.post(MESSAGES, json={"room_id": room, "body": "x"}) for _ in range(2)]
    assert [response.status_code for response in sent] == [201, 429]


@pytest.mark.parametrize("after", ["x", "9999999999", "5_9-3"])
def test_a_bad_cursor_is_refused(web, after):
    assert web.person().http.get("/api/chat/stream", params={"after": after}).status_code == 422


def test_bots_and_present_people_are_online(web, site):
    alice, absent, bot = web.person(), site.user(), site.bot()
    users = alice.http.get("/api/chat/online").json()["users"]
    assert {"user_id": bot.user_id, "username": bot.username, "is_bot": True} in users
    assert {"user_id": alice.user_id, "username": alice.username, "is_bot": False} in users
    assert absent.user_id not in [user["user_id"] for user in users]


def test_one_member_has_at_most_twenty_streams(web):
    alice, bob = web.person(), web.person()

    def status_for(person):
        with person.http.stream("GET", "/api/chat/stream") as response:
            return response.status_code

    with ExitStack() as stack:
        streams = [
            stack.enter_context(alice.http.stream("GET", "/api/chat/stream")) for _ in range(20)
        ]
        assert [stream.status_code for stream in streams] == [200] * 20
        assert (status_for(alice), status_for(bob)) == (429, 200)
    wait_for(lambda: status_for(alice) == 200, "closed streams to free their slots")
