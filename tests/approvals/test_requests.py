import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from psycopg.types.json import Jsonb

from botworker import database, turns
from botworker.activities.scheduled_post import PostSchedule
from botworker.bots.store import get_bot
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError
from botworker.core.event import LOCAL, Person, Place, Role
from botworker.engine.records import retry_turn
from botworker.operations import restoring
from botworker.operations.alerts.problems import site_problems
from botworker.operations.personal_data import Subject, erase_subject, export_subject
from botworker.staff.approvals import notices
from botworker.staff.approvals.deciding import AlreadyClosed, decide
from botworker.staff.approvals.records import State, get_request, list_requests
from botworker.staff.commands import StaffCommand, handler_for
from tests.approvals.cast import Scene
from tests.support.provider import Say
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE

pytestmark = pytest.mark.quick

MODERATOR = Person(LOCAL, "0", "mo", Role.MODERATOR)


@pytest.fixture
def scene(site, db, tmp_path):
    return Scene(site, tmp_path)


def say(request, state, reason="", person=MODERATOR):
    with database.transaction() as db:
        return decide(db, request.id, person, state, reason)


def command(scene, name, request, person, place=None, bot=None):
    place = place or Place(LOCAL, str(scene.staff_room))
    with database.transaction() as db:
        bot = bot_in(get_bot(db, (bot or scene.bot).username))[0]
        return handler_for(name)(db, StaffCommand(name, bot, person, place, "key", request.id))


def asker(scene, role=Role.MEMBER):
    return Person(LOCAL, str(scene.member.user_id), scene.member.username, role)


def set_tools(scene, tools):
    update = "UPDATE botworker.bot_settings SET settings = settings || %s WHERE bot_id = %s"
    scene.site.sql(update, Jsonb({"tools": tools}), scene.bot.id)


def wait_until_it_has_looked_again(scene, request):
    query = """SELECT 1 FROM botworker.turns
        WHERE id = %s AND state = 'paused' AND retried_at IS NOT NULL"""
    wait_for(lambda: scene.site.sql(query, request.turn_id), "the turn to pause again")


def test_a_call_waits_while_the_member_talks_on_and_runs_once_after_a_yes(scene, site, db):
    request = scene.ask("**all** of `it`")

    [to_staff], [to_member] = scene.told("Request", staff=True), scene.told("Request")
    # Any member can read the staff room, so it gets nothing of a DM.
    assert (scene.member.username in to_staff, "all" in to_staff) == (False, False)
    assert ("The moderators see your" in to_member, request.arguments in to_member) == (True, True)
    assert site.ask(scene.member, scene.bot, "hello").reply == "re: hello"
    assert f"Request {request.id}: {NOTE}" in str(scene.bot.model.calls[-1].body)
    assert not site.sql("SELECT FROM botworker.reservations WHERE bot_id = %s", scene.bot.id)
    retry_turn(db, request.turn_id)  # "Try now" is no yes.
    wait_until_it_has_looked_again(scene, request)
    listed = json.loads(site.cli("approvals", "list", "--json").stdout)
    [listed] = [one for one in listed if one["id"] == request.id]
    assert (listed["arguments"]["result"], scene.runs) == ("**all** of `it`", [])

    site.cli("approvals", "approve", request.id)

    assert (scene.ended(request).reply, scene.runs) == ("re: **all** of `it`", ["**all** of `it`"])
    assert (len(site.ledger(scene.bot)), len(scene.told("asks in", staff=True))) == (3, 1)
    assert scene.told("approved by `the operator`", staff=True)


def test_a_staff_room_gets_only_a_link_to_a_request_from_another_platform(scene, site, db):
    here = get_request(db, scene.ask("okapi", room=site.room()).id)
    event = {"id": "3", "bot_id": scene.bot.id, "user_id": "4", "channel_id": "5", "is_dm": False}
    there = replace(here, id=here.id + 10**6, activity="discord_chat", event=event)

    notices.announce_request(db, there, is_private=False)

    [shown] = scene.told(f"Request {there.id}", staff=True)
    assert (notices.link_to(there) in shown, "okapi" in shown) == (True, False)
    assert scene.member.username not in shown


def test_of_deciders_at_once_one_counts(scene):
    request, states = scene.ask(), [State.APPROVED, State.DENIED] * 2
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(say, request, state) for state in states]

    [won] = [one.result() for one in tries if not isinstance(one.exception(), AlreadyClosed)]
    scene.ended(request)
    assert (len(scene.runs), won.decided_by) == (won.state == "approved", "local:0")


def test_a_no_runs_nothing_and_the_model_cannot_ask_again(scene):
    request = scene.ask(room=scene.site.room())
    scene.bot.model.then(scene.call(), Say("Sorry."))
    [asked] = scene.told(request.arguments, staff=True)
    assert (scene.member.username in asked, f"message-{request.message_id}" in asked) == (
        True,
        True,
    )

    say(request, State.DENIED, "Not on\na Friday")

    assert (scene.ended(request).reply, scene.runs) == ("Sorry.", [])
    assert scene.told("was not run. The reason: Not on a Friday")
    denied, again = scene.bot.model.calls[-1].results
    assert ("Not on a Friday" in denied, "Do not ask again" in again) == (True, True)


def test_after_a_day_it_is_too_late(scene, site, db):
    request = scene.ask()
    site.sql("UPDATE botworker.approvals SET expires_at = now() WHERE id = %s", request.id)

    with pytest.raises(AlreadyClosed, match="expired"):
        say(request, State.APPROVED)
    turns.wake_turn(db, request.turn_id)

    assert (scene.ended(request).outcome, scene.runs) == ("replied", [])
    assert scene.told("has expired")


def test_only_the_right_person_decides_and_only_in_the_right_place(scene, site):
    request, elsewhere = scene.ask(), Place("discord", "5")
    for name, person, place, bot, refusal in [
        ("approve", asker(scene), None, None, "Only a moderator"),
        ("deny", Person(LOCAL, "0"), None, None, "Only a moderator"),
        ("withdraw", MODERATOR, None, None, "Only the person who asked"),
        ("approve", MODERATOR, elsewhere, None, "only in the staff place"),
        ("approve", MODERATOR, None, site.bot(), "There is no request"),
    ]:
        with pytest.raises(BotworkerError, match=refusal):
            command(scene, name, request, person, place, bot)

    assert "was withdrawn" in command(scene, "withdraw", request, asker(scene))
    assert (scene.ended(request).outcome, scene.runs) == ("replied", [])


@pytest.mark.parametrize("rule", ["member", "moderator"])
def test_a_member_or_an_admin_confirms_and_the_staff_see_nothing(site, db, tmp_path, rule):
    scene = Scene(site, tmp_path, rule)
    site.sql("UPDATE users SET is_admin = %s WHERE id = %s", rule != "member", scene.member.user_id)
    request = scene.ask()

    assert request.id not in [one.id for one in list_requests(db, MODERATOR)]
    with pytest.raises(BotworkerError, match="Only the person who asked"):
        command(scene, "approve", request, MODERATOR)
    if rule == "moderator":
        with pytest.raises(BotworkerError, match="Only a moderator"):  # They have lost the role.
            command(scene, "approve", request, asker(scene))
    command(
        scene, "approve", request, asker(scene, Role.MEMBER if rule == "member" else Role.ADMIN)
    )

    assert (scene.ended(request).reply, scene.runs) == ("re: noted", ["noted"])
    assert request.arguments in scene.told("shall I run")[0]
    assert not site.sql("SELECT FROM chat_messages WHERE room_id = %s", scene.staff_room)


def test_each_call_of_an_answer_has_its_own_yes_and_one_member_cannot_flood(scene, site):
    calls = [("Note", {"file": str(scene.file), "result": str(number)}) for number in range(7)]
    scene.bot.model.then(Say("", calls=calls))
    request = scene.request_for(site.send(scene.member, scene.bot, "do them all"))
    asked = site.sql("SELECT * FROM botworker.approvals WHERE turn_id = %s", request.turn_id)
    first, *others = sorted(asked)

    say(first, State.APPROVED)
    wait_for(lambda: scene.runs, "the first call")
    for one in others:
        say(one, State.DENIED)

    scene.ended(request)
    results = scene.bot.model.calls[-1].results
    assert (len(asked), scene.runs, "waiting already" in results[6]) == (5, ["0"], True)


def test_a_looser_rule_is_no_yes_and_a_stricter_one_or_a_lost_tool_ends_it(site, db, tmp_path):
    scene = Scene(site, tmp_path, "member")
    request = scene.ask()
    set_tools(scene, [NOTE])
    wait_until_it_has_looked_again(scene, request)
    set_tools(scene, [{"name": NOTE, "approval": "moderator"}])
    scene.ended(request)
    second = scene.ask()
    set_tools(scene, [])
    scene.ended(second)

    assert [scene.now(one).state for one in (request, second)] == ["cancelled"] * 2
    assert (scene.runs, len(scene.told(f"Request {second.id} is closed"))) == ([], 1)


def test_a_disabled_bot_ends_it_and_a_retry_is_no_yes(scene, site, db):
    request = scene.ask()
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", scene.bot.id)
    scene.ended(request)
    with pytest.raises(AlreadyClosed):
        say(request, State.APPROVED)

    site.sql("UPDATE ai_bots SET is_active = true WHERE id = %s", scene.bot.id)
    retry_turn(db, request.turn_id)

    assert (scene.ended(request).outcome, scene.runs) == ("replied", [])
    assert scene.told("is closed")


@pytest.mark.parametrize(
    "ban",
    [
        "INSERT INTO chat_room_bans (room_id, user_id, banned_by) VALUES ({room}, {id}, {id})",
        "UPDATE users SET is_active = false WHERE id = {id}",
    ],
)
def test_a_yes_for_someone_who_has_been_shut_out_runs_nothing(scene, site, ban):
    request = scene.ask(room=(room := site.room()))
    site.sql(ban.format(room=room, id=scene.member.user_id))

    say(request, State.APPROVED)

    assert scene.told("is closed", staff=True)
    assert (scene.now(request).state, scene.runs) == ("cancelled", [])


def test_a_new_chat_or_a_stop_closes_it(site, db, tmp_path):
    scene = Scene(site, tmp_path, config={"memory": "thread"})
    stopped, cleared = scene.ask(), scene.ask()

    turns.stop(db, stopped.turn_id, stopped.person, winds_up=True)
    scene.ended(stopped)
    site.ask(scene.member, scene.bot, "new chat")

    for request in (stopped, cleared):
        assert scene.told(f"Request {request.id} is closed")
    assert scene.runs == []


def test_erasure_takes_the_request_and_its_copy_in_the_staff_room(scene, site, db):
    request = scene.ask("my secret", room=site.room())
    who = Subject(str(asker(scene)), scene.member.user_id, True)
    scene.told("my secret", staff=True)
    assert "my secret" in export_subject(db, who)["approvals"][0]["arguments"]

    with database.transaction() as erasing:
        erase_subject(erasing, who)

    with pytest.raises(BotworkerError, match="There is no request"):
        say(request, State.APPROVED)
    for table in ("chat_messages", "sse_events", "botworker.turns", "botworker.steps"):
        assert not site.sql(f"SELECT FROM {table} t WHERE strpos(t::text, 'my secret') > 0")


def test_a_restore_voids_a_yes_that_the_backup_holds(scene, db):
    request = scene.ask()
    with database.transaction() as restored:
        decide(restored, request.id, MODERATOR, State.APPROVED)
        restored.execute(restoring._CLOSE_REQUESTS, {"reason": restoring.RESTORED})

    scene.ended(request)
    assert (scene.runs, "is unknown" in scene.bot.model.calls[-1].results[0]) == ([], True)
    assert scene.told("I cannot tell whether")


def test_with_no_staff_place_there_is_an_alert_without_the_words(site, db, tmp_path):
    alone, staffed = Scene(site, tmp_path, staff_place=None), Scene(site, tmp_path)
    unseen, seen = alone.ask("private"), staffed.ask()

    alerts = {problem.key: problem.message for problem in site_problems(db)}

    assert alerts[f"approval:{unseen.id}"].endswith(f"/admin/approvals/{unseen.id}")
    assert (f"approval:{seen.id}" in alerts, "private" in str(alerts)) == (False, False)


def test_a_schedule_asks_the_moderators_even_for_a_tool_that_members_confirm(site, db, tmp_path):
    scene = Scene(site, tmp_path, "member")
    entry = {"name": "tidy", "every": 3600, "room_id": site.room(), "prompt": "Tidy up"}
    site.configure(scene.bot, {"schedules": [entry]}, "scheduled_post")
    scene.bot.model.then(scene.call(), Say("Tidied."))
    event, conversation = {"schedule": "tidy"}, PostSchedule.parse(entry).conversation()
    slot = turns.NewTurn(
        scene.bot.id, "scheduled_post", "now", event, conversation, None, "scheduled"
    )
    [turn] = turns.create(db, slot)

    assert scene.told("for `the schedule tidy`", staff=True)
    assert scene.runs == []
    say(
        site.sql("SELECT id FROM botworker.approvals WHERE turn_id = %s", turn.id)[0],
        State.APPROVED,
    )

    assert (scene.told("Tidied."), scene.runs) == (["Tidied."], ["noted"])
