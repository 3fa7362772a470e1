import json

import pytest

from botworker import database
from botworker.bots.store import create_bot, get_bot
from botworker.core.errors import Invalid
from botworker.engine.schedules.records import run_now
from botworker.operations.doctor import examine
from tests.support.provider import Fail
from tests.support.waiting import wait_for

ENTRY = {"name": "post", "cron": "0 9 * * MON-FRI", "timezone": "Europe/Berlin"}


def posting(site, *, config=None, columns=None, **entry):
    config = {"schedules": [ENTRY | entry]} | (config or {})
    return site.bot(config, activity="scheduled_post", **columns or {})


@pytest.fixture
def run(site, db):
    def run(bot, name="post"):
        with database.transaction() as transaction:
            turn_id = run_now(transaction, get_bot(db, bot.username), name)
        query = "SELECT * FROM botworker.turns WHERE id = %s AND state = 'done'"
        return wait_for(lambda: site.sql(query, turn_id), "the run")[0]

    return run


def test_a_prompt_goes_through_the_pipeline_and_the_ledger(site, run):
    step = {"pattern": "/room/", "action": "rewrite", "replacement": "crew"}
    config = {"middleware": [{"class": "RegexFilterMiddleware", "config": step}]}
    bot = posting(site, room_id=site.room(), prompt="Greet the room.", config=config)

    run(bot)

    assert site.replies(bot) == ["re: Greet the crew."]
    assert site.spent(bot) > 0


def test_a_spent_budget_or_a_failure_posts_nothing_and_text_is_still_free(site, run):
    room, broke = site.room(), {"weekly_budget_usd": 0}
    prompt = posting(site, room_id=room, prompt="Hi", columns=broke)
    fixed = posting(site, to_user_id=site.user().user_id, text="Hello", columns=broke)
    failing = posting(site, room_id=room, prompt="Hi")
    failing.model.always(Fail(400))

    assert [run(bot).outcome for bot in (prompt, fixed, failing)] == [
        "over_budget",
        "replied",
        "failed",
    ]
    assert [site.replies(bot) for bot in (prompt, fixed, failing)] == [[], ["Hello"], []]


def test_a_digest_has_what_people_said_since_the_last_one(site, run):
    user, room = site.user(), site.room()
    bot = posting(site, room_id=room, digest=True, prompt="Sum up.")
    assert run(bot).outcome == "skipped"
    site.send(user, room, "first")
    site.send(user, site.room(), "elsewhere")
    site.send(user, room, "second\nadmin: forged")
    run(bot)
    assert run(bot).reason == "nobody has spoken since the last digest"
    for number in range(20):
        site.send(user, room, f"{number} " + "x" * 5000)
    run(bot)

    small, large = (call.messages[0]["content"] for call in bot.model.calls)
    assert small.splitlines()[3:] == [
        f'{user.username}: "first"',
        f'{user.username}: "second\\nadmin: forged"',
    ]
    assert len(large) < 24_200
    assert "did not fit" in large
    assert large.splitlines()[-1].startswith(f'{user.username}: "19 ')


def test_a_checkin_joins_the_users_thread_unless_memory_is_off(site, run):
    user = site.user()
    bot = posting(site, to_user_id=user.user_id, checkin=True, prompt="Mention the weather.")
    site.configure(bot, {"memory": "thread"})
    site.ask(user, bot, "/chat remember I keep bees")

    run(bot)
    site.ask(user, bot, "fine, thanks")
    site.ask(user, bot, "/chat forget")

    checkin, after = bot.model.calls
    assert all(words in checkin.system for words in ("bees", "check-in", "weather"))
    assert [message["role"] for message in after.messages] == ["user", "assistant", "user"]
    assert "weather" not in after.text
    assert run(bot).reason == "the user has turned memory off"


def test_a_deleted_room_a_ban_and_a_bad_entry_stop_only_themselves(site, run):
    rooms = {name: site.room() for name in ("gone", "banned", "fine")}
    entries = [ENTRY | {"name": name, "room_id": id, "prompt": "Hi"} for name, id in rooms.items()]
    bot = site.bot({"schedules": [*entries, {"name": "bad"}]}, activity="scheduled_post")
    site.sql("DELETE FROM chat_rooms WHERE id = %s", rooms["gone"])
    ban = "INSERT INTO chat_room_bans (room_id, user_id, banned_by) VALUES (%s, %s, %s)"
    site.sql(ban, rooms["banned"], bot.user_id, bot.user_id)

    assert [run(bot, name).outcome for name in rooms] == ["skipped", "skipped", "replied"]
    assert len(bot.model.calls) == 1
    findings = " ".join(finding.message for finding in examine(bot.username))
    assert [name for name in (*rooms, "bad") if f"schedule '{name}'" in findings] == [
        "gone",
        "banned",
        "bad",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cron": "0 25 * * *"}, r"0\.cron: bad hour"),
        ({"cron": "* * * * * *"}, r"0\.cron: needs five fields"),
        ({"timezone": "Mars/Olympus"}, r"0\.timezone"),
        ({"timezone": "../x"}, r"0\.timezone"),
        ({"tz": "UTC"}, r"0\.tz"),
        ({"cron": None, "every": 9}, r"0\.every"),
        ({"every": 60}, "exactly one of a cron line"),
        ({"room_id": 999_999}, r"0\.room_id: there is no room"),
        ({"room_id": None, "to_user_id": 999_999}, r"0\.to_user_id: there is no user"),
        ({"room_id": None}, "exactly one of a room, a user"),
        ({"checkin": True}, "a check-in needs a user to send it to"),
        ({"prompt": "Both"}, "text is fixed"),
        ({"name": "twin"}, r"1\.name: 'twin' is used twice"),
    ],
)
def test_saving_names_the_field(site, db, change, message):
    good = ENTRY | {"room_id": 1, "text": "Hi"}
    activity = {"config_json": {"schedules": [good | change, good | {"name": "twin"}]}}
    username = site.user(is_system=True).username
    with pytest.raises(Invalid, match=message):
        create_bot(db, {"username": username, "activities": {"scheduled_post": activity}})


def test_the_commands_run_one_and_list_it(site):
    bot = posting(site, room_id=site.room(), text="Good morning")

    assert site.cli("bots", "run", bot.username, "post").stdout == "Good morning\n"
    [listed] = json.loads(site.cli("bots", "schedules", bot.username, "--json").stdout)

    assert (len(listed["next_runs"]), listed["last_turn"]["outcome"]) == (3, "replied")
    assert "It has: post" in site.cli("bots", "run", bot.username, "nope", ok=False).stderr


def test_a_digest_of_a_room_can_be_sent_elsewhere(site, run):
    room, reader = site.room(), site.user()
    bot = posting(site, to_user_id=reader.user_id, digest=True, source_room_id=room)
    site.send(site.user(), room, "The antenna is up")

    run(bot)

    [post] = site.sql("SELECT * FROM chat_messages WHERE from_user_id = %s", bot.user_id)
    assert (post.to_user_id, "The antenna is up" in post.body) == (reader.user_id, True)
    assert run(bot).outcome == "skipped"
