"""Tests that start gateway processes of their own."""

from contextlib import closing
from threading import Event

import pytest

from botworker import database
from botworker.activities.threaded import NO_TEXT_HINT
from botworker.bots.store import get_bot
from botworker.core.turn import APOLOGY
from botworker.engine.answering import UNAVAILABLE_NOTICE
from botworker.engine.schedules.records import run_now
from botworker.hosting.ports import free_port
from botworker.hosting.postgres import embedded_postgres
from tests.conftest import running
from tests.discord.conftest import (
    INTENT,
    configure,
    connected,
    discord_bot,
    settled,
    spawn_gateway,
    switched_off_afterwards,
)
from tests.support.discord_application import Hold
from tests.support.discord_routes import save_command
from tests.support.previews import until_previews_are_shown
from tests.support.provider import Say
from tests.support.site import Site
from tests.support.waiting import wait_for

COMMAND = "state ->> 'command'"


@pytest.fixture
def bot(site, discord):
    with switched_off_afterwards(site):
        yield discord_bot(site, discord)


def reported(site, bot, column):
    query = f"SELECT {column} FROM botworker.connections WHERE bot_id = %s"
    return next((row[0] for row in site.sql(query, bot.id)), None)


def paths(nodes):
    found = set()
    for node in nodes:
        inner = [option for option in node.get("options", []) if option["type"] <= 2]
        found |= {f"{node['name']} {path}" for path in paths(inner)} or {node["name"]}
    return found


def test_a_bad_token_or_a_refused_intent_is_reported_once_and_stops_only_that_bot(
    site, discord, bot, alice
):
    mistyped = discord_bot(site, discord)
    refused = discord_bot(site, discord, has_content_intent=False)
    wrong = {mistyped.token_env: "not-the-right-token"}
    gateway = spawn_gateway(site, discord, bot, refused, **INTENT | wrong)
    for broken, advice in ((mistyped, "Reset the token"), (refused, "Privileged Gateway Intents")):
        assert advice in wait_for(lambda b=broken: reported(site, b, "problem"), "the problem")
    assert "Reset the token" in site.cli("doctor", mistyped.username, ok=False).stdout
    connected(bot)
    bot.app.dm(alice, "hi")

    assert bot.app.texts(1) == ["re: hi"]
    assert (discord.rejected_tokens.count("not-the-right-token"), refused.app.identifies) == (1, 1)
    assert gateway.logs().count("Reset the token") == 1
    assert gateway.logs().count("Privileged Gateway Intents") == 1
    assert "Traceback" not in gateway.logs()
    assert "not-the-right-token" not in gateway.logs()


def test_only_our_command_is_synced_and_only_when_it_changes(site, discord, bot, app, alice):
    dice = {"type": 1, "name": "dice", "description": "Roll"}
    group = {"type": 2, "name": "utility", "description": "Tools", "options": [dice]}
    save_command(app, {"name": "ping", "description": "Pong"})
    save_command(app, {"name": "fun", "description": "Fun", "options": [group]})
    gateway = spawn_gateway(site, discord, bot)
    wait_for(lambda: reported(site, bot, COMMAND), "the command")
    assert paths(app.commands) == {"ping", "fun utility dice", "fun utility chat"}

    gateway.stop()
    assert gateway.process.returncode == 0
    assert "Traceback" not in gateway.logs()
    site.sql("UPDATE botworker.connections SET state = '{}'")
    gateway.start()
    wait_for(lambda: reported(site, bot, COMMAND), "the command to be checked")
    assert app.statuses("save_command") == [200]

    configure(site, bot, command="/chat")
    wait_for(lambda: reported(site, bot, COMMAND) == "chat", "the new path")
    assert paths(app.commands) == {"ping", "fun utility dice", "chat"}
    app.use(alice, "chat", message="hi")
    assert app.texts(1) == ["re: hi"]


def test_a_command_stays_behind_the_messages_that_were_missed(site, discord, bot, app, alice):
    first = spawn_gateway(site, discord, bot)
    connected(bot)
    first.kill()
    connected(bot, times=0)
    app.say(alice, f"{app.mention} one")

    app.faults["history"].append(reading := Hold())
    spawn_gateway(site, discord, bot)
    wait_for(lambda: app.statuses("history"), "the catch-up")
    app.use(alice, message="two")
    wait_for(lambda: app.statuses("defer"), "the deferral")
    reading.until.set()

    assert settled(site, bot, 2) == ["re: one", "re: two"]


def test_two_gateways_give_one_reply_even_if_one_dies_before_recording_it(
    site, discord, bot, app, alice
):
    gateways = [spawn_gateway(site, discord, bot) for _ in range(2)]
    connected(bot, times=2)
    app.say(alice, f"{app.mention} one")  # Neither has the Message Content intent.
    app.use(alice, message="two")
    assert settled(site, bot, 2) == ["re: one", "re: two"]
    assert sorted(app.statuses("defer")) == [200, 400]

    app.faults["message"].append(Hold())
    bot.model.then(Say("a" * 1500 + "\n" + "b" * 1500))
    app.dm(alice, "three")
    app.texts(3)
    holder = reported(site, bot, "holder")
    next(one for one in gateways if holder.endswith(f":{one.pid}")).kill()
    site.sql("UPDATE botworker.connections SET lease_until = now()")  # Skips the wait.

    assert [text[0] for text in settled(site, bot, 3)[2:]] == ["a", "b"]
    assert app.statuses("message") == [200] * 4
    assert len(bot.model.calls) == 3

    app.say(alice, f"<@&{app.role_id}> Discord hides this text")
    assert app.texts(5)[4] == NO_TEXT_HINT


def test_events_are_held_while_postgres_is_down(tmp_path, celery_broker, provider, discord, alice):
    with (
        running(embedded_postgres, tmp_path / "postgres") as postgres,
        closing(Site(tmp_path, postgres.url, celery_broker.container.url, provider)) as site,
    ):
        site.cli("migrate")
        bot = discord_bot(site, discord)
        gateway = spawn_gateway(site, discord, bot)
        site.start("listener", "worker")
        connected(bot)

        postgres.stop()
        bot.app.dm(alice, "one")
        bot.app.dm(alice, "two")
        use = bot.app.use(alice, message="three", in_dm=True)
        wait_for(lambda: use.is_acknowledged, "the deferral, which needs no database")
        wait_for(lambda: "postgres_unavailable" in gateway.logs(), "the outage to be noticed")
        postgres.start().ready()

        assert settled(site, bot, 3) == ["re: one", "re: two", "re: three"]
        assert "Traceback" not in site.logs()


def test_with_no_model_key_users_are_told_that_the_admin_must_set_one(own_site, discord, alice):
    bot = discord_bot(own_site, discord)
    own_site.sql("UPDATE ai_bots SET provider = 'anthropic'")
    spawn_gateway(own_site, discord, bot)
    own_site.start("listener", "worker", ANTHROPIC_API_KEY="")
    connected(bot)
    bot.app.dm(alice, "hi")
    bot.app.texts(1)
    bot.app.use(alice, message="hi", in_dm=True)

    assert bot.app.texts(2) == [UNAVAILABLE_NOTICE] * 2


def test_a_session_that_discord_refuses_for_good_is_not_asked_for_again(site, discord, bot, app):
    spawn_gateway(site, discord, bot)
    connected(bot)
    app.drop(4011)

    assert "for good" in wait_for(lambda: reported(site, bot, "problem"), "the problem")
    assert app.identifies == 1


def test_it_connects_without_redis_and_despite_a_mistake_in_the_config(site, discord, bot, alice):
    configure(site, bot, blocked_user_ids=["@bob"])
    spawn_gateway(site, discord, bot, REDIS_URL=f"redis://127.0.0.1:{free_port()}")
    connected(bot)
    bot.app.dm(alice, "hi")

    assert settled(site, bot, 1) == [APOLOGY]
    assert "blocked_user_ids" in site.turns(bot)[0].reason


def test_a_scheduled_post_waits_unpaid_while_no_gateway_runs(site, db, discord, bot, app):
    entry = {"name": "a", "cron": "@yearly", "place": f"discord:{app.channel}", "prompt": "Hi"}
    site.configure(bot, {"schedules": [entry]}, "scheduled_post")
    with database.transaction() as transaction:
        run_now(transaction, get_bot(db, bot.username), "a")
    wait_for(lambda: "no gateway" in (site.turns(bot)[0].reason or ""), "the turn to wait")
    assert bot.model.calls == []

    spawn_gateway(site, discord, bot)

    assert settled(site, bot, 1) == ["re: Hi"]


def test_after_a_crash_of_the_worker_and_the_gateway_the_same_preview_is_edited(
    own_site, discord, alice
):
    own_site.env["BOTWORKER_LEASE_SECONDS"] = "2"
    bot = discord_bot(own_site, discord)
    gateway = spawn_gateway(own_site, discord, bot)
    _, worker = own_site.start("listener", "worker")
    connected(bot)
    until_previews_are_shown(own_site, "discord", bot)
    bot.model.then(Say("First try", pause=("First", Event())), Say("Second try", pace=0.1))
    bot.app.faults["message"].append(Hold())  # The gateway never learns the message's id.
    bot.app.dm(alice, "hi")
    assert bot.app.first_post() == "First …"

    for process in (gateway, worker):
        process.kill("SIGKILL")
        process.process.wait(30)
        process.start()

    assert settled(own_site, bot, 1) == ["Second try"]
