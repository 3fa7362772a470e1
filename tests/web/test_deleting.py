"""A member deletes a message of their own."""

from threading import Event

import pytest

from botworker.operations.housekeeping import keep_house
from botworker.web.chat.messages import SENDS_PER_MINUTE
from tests.approvals.cast import Scene
from tests.operations.test_personal_data import THREADS, tables_holding
from tests.support.provider import Say, use
from tests.support.waiting import wait_for
from tests.web.test_chat import MANY, MESSAGES, listening
from tests.web.test_handovers import gets, hand_over, stored, upload


def delete(person, id):
    return person.http.delete(f"{MESSAGES}/{id}")


def test_no_copy_stays_in_a_thread_or_a_room_and_other_messages_do(web, site, db):
    rule = {"pattern": "/4111/", "action": "rewrite", "replacement": "[card]"}
    steps = [{"class": "RegexFilterMiddleware", "config": rule}]
    bot, sharing = site.bot(THREADS | {"middleware": steps}, tools=["reminders"]), site.bot()
    alice, admin, room, go = web.person(), web.admin(), site.room(), Event()
    site.ask(alice, bot, "/chat remember dingo stays")
    sent = {
        "to_user_id": bot.user_id,
        "body": "solenodon",
        "attachments": [upload(alice, "solenodon.txt")],
    }
    ids = [alice.http.post(MESSAGES, json=sent).json()["id"]]
    rating = {"message_id": site.turn_for(bot, ids[0]).reply_id, "rating": "down"}
    assert alice.http.post("/api/chat/ratings", json=rating).status_code == 204
    bot.model.then(
        use("reminders__add", text="solenodon", in_minutes=60), Say("Set."), Say("Fine.")
    )
    for words in ("remind me of solenodon", "/chat remember solenodon  4111"):
        ids.append(int(site.ask(alice, bot, words).event_key))
    site.ask(alice, bot, "kinkajou stays")
    assert "solenodon" in site.ask(alice, bot, "/chat recap").reply
    ids.append(site.send(alice, room, "solenodon, to nobody"))
    sharing.model.then(Say("Yes."), Say("Late.", hold=go))
    site.ask(admin, sharing, f"@{sharing.username} well?", room=room)
    running = site.send(admin, room, f"@{sharing.username} and now?")
    wait_for(lambda: len(sharing.model.calls) == 2, "the call")

    assert delete(admin, ids[0]).status_code == 404
    with listening(admin) as bystander:
        assert [delete(alice, id).status_code for id in [*ids, ids[0]]] == [200] * 5
        while ids[-1] not in (told := bystander.next("deleted")["ids"]):
            assert not set(told) & set(ids)
    go.set()
    assert site.turn_for(sharing, running).reply == "Late."
    keep_house()

    assert tables_holding(site, "solenodon") == set()
    recap = site.ask(alice, bot, "/chat recap").reply
    assert "dingo stays" in recap
    assert "You: kinkajou stays\n- Me: Fine." in recap
    with listening(alice) as was_away:
        assert set(ids) < set(was_away.next("deleted")["ids"])


def test_the_staff_keep_no_copy_and_a_waiting_request_runs_nothing(web, site, tmp_path):
    alice, room = web.person(), site.room()
    scene = Scene(site, tmp_path, member=alice)
    request = scene.ask("markhor", room=room)
    scene.told("markhor", staff=True)
    mod = web.moderator()
    bot = site.bot(tools=["handover"], staff_place=f"local:@{mod.user_id}")
    id = hand_over(site, alice, bot, words="markhor", reason="About a markhor")
    first = site.turns(bot)[0].event_key
    later = [site.ask(alice, bot, words).event_key for words in ("more markhor", "this stays")]
    gets(site, bot, mod, "this stays")
    rules = [{"name": "scam", "pattern": "/^free /"}]
    site.configure(bot, {"places": [f"local:{room}"], "rules": rules}, "watch")
    watched = "SELECT 1 FROM botworker.watched_rooms WHERE room_id = %s"
    wait_for(lambda: site.sql(watched, room), "the watch")
    flagged = site.send(alice, room, "free markhor")
    gets(site, bot, mod, "free markhor")

    for message_id in (request.message_id, first, later[0], flagged):
        assert delete(alice, message_id).status_code == 200

    scene.told("is closed", staff=True)
    assert tables_holding(site, "markhor") == set()
    assert (scene.now(request).state, scene.runs) == ("cancelled", [])
    assert [line["text"] for line in stored(site, id).transcript] == ["this stays"]


@pytest.mark.usefixtures("db")
def test_the_staffs_copies_do_not_outlive_the_turns_that_find_them(web, site, tmp_path):
    alice, mod, room = web.person(), web.moderator(), site.room()
    scene = Scene(site, tmp_path, member=alice)
    scene.ask("numbat", room=room)
    scene.told("numbat", staff=True)
    bot = site.bot(tools=["handover"], staff_place=f"local:@{mod.user_id}")
    id = hand_over(site, alice, bot, words="help", reason="About a numbat")
    site.ask(alice, bot, "my numbat")
    gets(site, bot, mod, "my numbat")
    site.send(mod, bot, f"!answer {id} Feed it termites")
    gets(site, bot, alice, "Feed it termites")
    rules = [{"name": "scam", "pattern": "/^free /"}]
    site.configure(bot, {"places": [f"local:{room}"], "rules": rules}, "watch")
    watched = "SELECT 1 FROM botworker.watched_rooms WHERE room_id = %s"
    wait_for(lambda: site.sql(watched, room), "the watch")
    site.send(alice, room, "free numbat")
    gets(site, bot, mod, "free numbat")
    hers = "SELECT id FROM chat_messages WHERE %s IN (from_user_id, to_user_id) ORDER BY id"
    before = site.sql(hers, alice.user_id)

    aging = """UPDATE botworker.turns SET finished_at = '2001-01-01'
        WHERE bot_id = ANY(%s) AND state = 'done'"""
    site.sql(aging, [bot.id, scene.bot.id])
    keep_house()

    assert site.sql(hers, alice.user_id) == before
    site.cli("users", "erase", alice.username, "--yes")
    assert tables_holding(site, "numbat") == set()


@pytest.mark.usefixtures("db")
def test_a_moderators_answer_is_erased_with_them_however_old_it_is(web, site):
    alice, mod = web.person(), web.moderator()
    bot = site.bot(tools=["handover"], staff_place=f"local:@{mod.user_id}")
    id = hand_over(site, alice, bot, words="help", reason="Stuck")
    for words in ("Feed the dunnart", "Never mind"):
        site.send(mod, bot, f"!answer {id} {words}")
        gets(site, bot, alice, words)
    deletion = "DELETE FROM chat_messages WHERE from_user_id = %s AND body ~ 'Never mind'"
    site.sql(deletion, bot.user_id)
    site.sql("DELETE FROM botworker.handovers WHERE id = %s", id)

    aging = """UPDATE botworker.turns SET finished_at = '2001-01-01'
        WHERE bot_id = %s AND state = 'done'"""
    site.sql(aging, bot.id)
    keep_house()

    old = """SELECT (SELECT body FROM chat_messages WHERE id = reply_id) FROM botworker.turns
        WHERE bot_id = %s AND finished_at < '2002-01-01'"""
    [(kept,)] = site.sql(old, bot.id)
    assert kept.endswith("Feed the dunnart")
    site.cli("users", "erase", mod.username, "--yes")
    assert tables_holding(site, "dunnart") == set()


def test_deleting_does_not_lift_the_rate_limit(web, site):
    alice, room = web.person(), site.room()
    site.sql(MANY, alice.user_id, room, SENDS_PER_MINUTE - 1)
    assert delete(alice, site.send(alice, room, "last")).status_code == 200
    assert alice.http.post(MESSAGES, json={"room_id": room, "body": "more"}).status_code == 429
