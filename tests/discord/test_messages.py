import threading

import pytest

from botworker import database
from botworker.activities.announcements.deliveries import receive
from botworker.activities.threaded import NO_TEXT_HINT
from botworker.bots.store import get_bot
from botworker.conversations.quotations import without_quote
from botworker.engine.schedules.records import run_now
from tests.conversations.test_omegabot import AT, omegabot
from tests.discord.conftest import configure, settled
from tests.operations.test_personal_data import tables_holding
from tests.support.discord_application import Refuse, person, snowflake
from tests.support.files import picture
from tests.support.provider import Say
from tests.support.waiting import wait_for


def test_a_dm_is_answered_paid_for_and_remembered(site, bot, app, alice):
    app.dm(alice, "one")
    app.dm(alice, "two")

    assert settled(site, bot, 2) == ["re: one", "re: two"]
    assert {post.channel_id for post in app.posts} == {app.dms[alice["id"]]}
    assert [m["content"] for m in bot.model.calls[1].messages] == ["one", "re: one", "two"]
    assert len(site.ledger(bot)) == 2


def test_a_mention_a_role_mention_and_a_reply_are_answered(app, alice):
    first = app.say(alice, f"{app.mention} one")
    app.say(alice, f"two <@&{app.role_id}>")
    app.texts(2)
    app.say(alice, "three", reply_to=app.posts[0])

    assert app.texts(3) == ["re: one", "re: two", "re: three"]
    assert app.posts[0].body["message_reference"]["message_id"] == first["id"]


def test_what_is_not_for_the_bot_makes_no_turn(site, bot, app, alice):
    for text in ("hello", f"<@{snowflake()}> hi", f"<@&{snowflake()}> hi", "@everyone hi"):
        app.say(alice, text)
    app.say(alice, f"@everyone {app.mention} hi")
    app.say(alice, f"@here {app.mention} hi", mention_everyone=False)
    app.say(person(bot=True), f"{app.mention} hi")
    app.say(person(), f"{app.mention} hi", webhook_id=snowflake())
    app.dm(app.user, "its own")
    app.dm(alice, "", type=6)  # "Alice pinned a message."
    app.say(alice, f"{app.mention} last")

    assert settled(site, bot, 1) == ["re: last"]
    assert len(site.turns(bot)) == 1


def test_channels_users_and_dms_can_be_ruled_out(site, bot, app, alice):
    blocked = person()
    limits = {"allowed_channel_ids": [app.channel], "blocked_user_ids": [blocked["id"]]}
    configure(site, bot, respond_in_dm=False, allowed_guild_ids=[app.guild_id], **limits)
    app.dm(alice, "dm")
    app.say(blocked, f"{app.mention} blocked")
    app.say(alice, f"{app.mention} elsewhere", channel=app.other_channel)
    app.say(alice, f"{app.mention} in a thread", channel=app.thread)
    site.finished(bot, 4)
    configure(site, bot, allowed_guild_ids=[snowflake()])
    app.say(alice, f"{app.mention} another server")

    assert list(map(without_quote, settled(site, bot, 5))) == ["re: in a thread"]
    assert len(bot.model.calls) == 1


def test_no_text_gets_a_free_hint(site, bot, app, alice):
    app.say(alice, f" {app.mention} ")
    app.dm(alice, "")

    assert settled(site, bot, 2) == [NO_TEXT_HINT, NO_TEXT_HINT]
    assert (bot.model.calls, site.ledger(bot)) == ([], [])


def test_files_are_read_and_one_that_cannot_be_is_named_for_free(site, discord, bot, app, alice):
    bot.model.always(Say("Seen."))
    gone = discord.attachment("gone.log", b"x")
    app.dm(alice, "", attachments=[gone | {"url": gone["url"] + "x"}])
    app.dm(alice, "", attachments=[discord.attachment("a.zip", bytes(99))])
    both = [discord.attachment("cat.png", picture()), discord.attachment("a.log", b"gerenuk")]
    app.dm(alice, "What is this?", attachments=both)
    app.dm(alice, "Sure?")
    app.dm(alice, "/chat clear")

    texts = settled(site, bot, 5)

    assert texts[0] == 'I couldn\'t read "gone.log": it could not be fetched from Discord.'
    assert ("only images" in texts[1], texts[2:4]) == (True, ["Seen.", "Seen."])
    assert [(len(c.images), "gerenuk" in c.text) for c in bot.model.calls] == [(1, True)] * 2
    assert tables_holding(site, "gerenuk") == set()


def test_middleware_and_the_budget_apply(site, bot, app, alice):
    step = {"pattern": "/cat/", "action": "rewrite", "replacement": "dog"}
    configure(site, bot, middleware=[{"class": "RegexFilterMiddleware", "config": step}])
    app.dm(alice, "cat\0")
    assert app.texts(1)[0].startswith("re: dog")
    site.sql("UPDATE ai_bots SET weekly_budget_usd = 0 WHERE id = %s", bot.id)
    app.dm(alice, "more")

    assert site.finished(bot, 2)[1].outcome == "over_budget"


def test_a_long_reply_arrives_in_order_within_the_limits_and_pings_nobody(site, bot, app, alice):
    paragraphs = [f"{n} @everyone <@{alice['id']}> " + "😀" * 700 for n in range(7)]
    bot.model.then(Say("\n\n".join(paragraphs)))
    app.say(alice, f"{app.mention} go")
    app.say(alice, f"{app.mention} next")

    assert [text.strip() for text in settled(site, bot, 2)] == [*paragraphs, "re: next"]
    assert set(app.statuses("message")) == {200}
    assert not any(post.pings for post in app.posts)


def test_it_types_while_a_turn_runs(bot, app, alice):
    gate = threading.Event()
    bot.model.then(Say(hold=gate))
    app.dm(alice, "hi")

    assert wait_for(lambda: app.typing, "typing")[0] == app.dms[alice["id"]]
    gate.set()
    assert app.texts(1) == ["re: hi"]


def test_a_repeated_event_is_answered_once_but_repeated_words_twice(site, bot, app, alice):
    bot.model.always(Say("same"))
    message = app.dm(alice, "hi")
    app.dispatch("MESSAGE_CREATE", message)
    app.texts(1)
    app.dispatch("MESSAGE_CREATE", message)
    app.dm(alice, "hi")

    assert settled(site, bot, 2) == ["same", "same"]
    assert len(site.turns(bot)) == 2


def test_429_and_5xx_are_waited_out_in_order(site, bot, app, alice):
    app.faults["message"].extend([Refuse(429), Refuse(429, True), Refuse(500), Refuse(503)])
    app.dm(alice, "one")
    app.dm(alice, "two")

    assert settled(site, bot, 2) == ["re: one", "re: two"]
    assert app.statuses("message") == [429, 429, 500, 503, 200, 200]


def test_a_crowd_held_up_by_a_global_429_does_not_rush_out_afterwards(site, bot, app):
    app.faults["message"].append(Refuse(429, True, retry_after=3))
    rows = """INSERT INTO botworker.outbox
        (platform, turn_id, bot_id, channel_id, part, content, nonce)
        SELECT 'discord', %s, %s, channel, 0, 'hi', channel FROM unnest(%s::text[]) channel"""
    app.dm(person(), "hi")
    [turn] = site.finished(bot, 1)
    site.sql(rows, turn.id, bot.id, [app.dms[snowflake()] for _ in range(100)])

    assert len(settled(site, bot, 1)) == 101
    # A rush earns about 90. A few can come of the fake's own stalls on a busy machine.
    assert app.statuses().count(429) < 20


@pytest.mark.parametrize(("status", "cause"), [(403, "Missing Permissions"), (404, "Unknown")])
def test_403_and_404_end_the_turn_with_a_reason(site, bot, app, alice, status, cause):
    app.faults["message"].append(Refuse(status))
    site.sql("""INSERT INTO botworker.bot_settings VALUES (%s, '{"stream": false}')""", bot.id)
    bot.model.then(Say("long " * 600))
    app.dm(alice, "one")
    app.dm(alice, "two")

    assert settled(site, bot, 2) == ["re: two"]
    assert app.statuses("message") == [status, 200]
    failed = site.turns(bot)[0]
    assert failed.outcome == "failed"
    assert f"{status}: {cause}" in failed.reason

    site.cli("turns", "retry", failed.id)
    assert "".join(settled(site, bot, 2)[1:]).split() == ["long"] * 600
    assert (site.turns(bot)[0].outcome, len(bot.model.calls)) == ("replied", 2)


def test_delivery_is_given_up_when_an_outage_lasts_too_long(site, bot, app, alice):
    app.faults["message"].extend([Refuse(503)] * 50)
    app.dm(alice, "hi")
    aged = """UPDATE botworker.outbox SET failing_since = now() - interval '1 hour'
        WHERE bot_id = %s AND failures > 0 RETURNING id"""
    wait_for(lambda: site.sql(aged, bot.id), "the first failure")

    assert settled(site, bot, 1) == []
    assert "was not delivered. Discord answered 503" in site.turns(bot)[0].reason


def test_where_history_is_closed_to_it_the_bot_posts_without_quoting(app, alice):
    app.can_read_history = False
    app.say(alice, f"{app.mention} mail bob@here.com", mention_everyone=False)

    assert app.texts(1) == ["re: mail bob@here.com"]


def test_a_dropped_connection_resumes_with_what_it_missed(site, bot, app, alice):
    app.dm(alice, "before")
    app.texts(1)
    app.drop(4000, app.message(alice, "missed", channel_id=app.dms[alice["id"]]))

    assert settled(site, bot, 2) == ["re: before", "re: missed"]
    assert app.identifies == 1


def test_a_users_discord_messages_are_exported_and_erased(site, bot, app, alice):
    site.sql("UPDATE ai_bots SET weekly_budget_usd = 0 WHERE id = %s", bot.id)
    app.dm(alice, "kept for a retry")
    settled(site, bot, 1)
    name = f"discord:{alice['id']}"

    assert "kept for a retry" in site.cli("users", "export", name).stdout
    site.cli("users", "erase", name, "--yes")
    assert site.sql("SELECT 1 FROM botworker.inbound_messages WHERE person = %s", name) == []


def test_a_schedule_posts_text_and_a_digest_to_a_channel(site, db, bot, app, alice):
    entry = {"cron": "0 9 * * *", "place": f"discord:{app.channel}"}
    schedules = [
        entry | {"name": "fixed", "text": "Morning, @everyone"},
        entry | {"name": "digest", "digest": True, "prompt": "Sum up."},
    ]
    site.configure(bot, {"schedules": schedules}, "scheduled_post")

    def run(name):
        with database.transaction() as transaction:
            run_now(transaction, get_bot(db, bot.username), name)

    def is_listening():
        app.say(alice, "elsewhere", channel=app.other_channel)
        app.say(person(bot=True), "beep")
        app.say(alice, "bees swarmed")
        return site.sql("SELECT 1 FROM botworker.channel_messages WHERE bot_id = %s", bot.id)

    run("fixed")
    assert app.texts(1) == ["Morning, @everyone"]
    wait_for(is_listening, "the gateway to learn of the digest")
    removed, edited = app.say(alice, "her address"), app.say(alice, "a slur")
    where = {"channel_id": app.channel, "guild_id": app.guild_id}
    app.dispatch("MESSAGE_DELETE", where | {"id": removed["id"]})
    app.dispatch("MESSAGE_UPDATE", edited | {"content": "sorry"})
    stored = "SELECT 1 FROM botworker.channel_messages WHERE bot_id = %s AND text = 'sorry'"
    wait_for(lambda: site.sql(stored, bot.id), "the edit")
    run("digest")

    digest = app.texts(2)[1]
    assert "her address" not in digest
    assert "a slur" not in digest
    assert 'alice: "bees swarmed"' in digest
    assert "elsewhere" not in digest
    assert "beep" not in digest
    assert {(post.channel_id, post.pings) for post in app.posts} == {(app.channel, False)}


def test_threads_imported_from_omegabot_carry_on(site, bot, app, alice, tmp_path):
    keys = {"dm": f"dm:{alice['id']}", "channel": f"ch:{app.channel}:{alice['id']}"}
    said = [(key, role, place) for place, key in keys.items() for role in ("user", "assistant")]
    file = omegabot(tmp_path, [(n, *row, AT) for n, row in enumerate(said)], None)
    site.cli("import", "omegabot", file, "--bot", bot.username)
    app.dm(alice, "again")
    app.texts(1)
    app.use(alice, message="in private")
    app.texts(2)
    app.say(alice, f"{app.mention} in public")
    app.texts(3)

    prompts = [[message["content"] for message in call.messages] for call in bot.model.calls]
    assert prompts == [["dm", "dm", "again"], ["channel", "channel", "in private"], ["in public"]]


def test_doctor_and_status_print_the_invite_link(site, bot, app, alice):
    app.dm(alice, "hi")
    app.texts(1)
    link = f"https://discord.com/oauth2/authorize?client_id={app.id}&scope=bot+applications.commands&permissions=274877975552"

    # Both fail, since this site has no beat.
    assert link in site.cli("status", ok=False).stdout
    assert link in site.cli("doctor", bot.username, ok=False).stdout


def test_the_token_is_in_no_log_and_no_table(site, bot, app, alice):
    app.faults["message"].append(Refuse(403))
    app.faults["edit_original"].extend([Refuse(429), Refuse(503)])
    app.dm(alice, "one")
    use = app.use(alice, message="two")
    settled(site, bot, 2)

    def tables_with(secret):
        tables = """SELECT schemaname || '.' || tablename FROM pg_tables
            WHERE schemaname IN ('public', 'botworker')"""
        return [
            table
            for (table,) in site.sql(tables)
            if site.sql(f"SELECT 1 FROM {table} t WHERE strpos(t::text, %s) > 0", secret)
        ]

    assert app.token not in site.logs()
    assert use.token not in site.logs()
    assert tables_with(app.token) == []
    assert tables_with(use.token) == ["botworker.inbound_messages"]


def test_the_model_sees_names_and_the_message_that_is_replied_to_or_forwarded(
    site, bot, app, alice
):
    bot.model.always(Say("Seen."))
    bob = person("bob")
    error = app.message(bob, "KeyError: 'x'", channel_id=app.channel)
    reference = {"channel_id": app.channel, "message_id": error["id"]}
    words = f"{app.mention} ask <@{bob['id']}> in <#{app.channel}> <:shrug:123>"
    reply = {"type": 19, "message_reference": reference, "referenced_message": error}
    app.say(alice, words, mentions=[app.user, bob], **reply)
    settled(site, bot, 1)
    forward = {
        "message_reference": reference | {"type": 1},
        "message_snapshots": [{"message": error}],
    }
    app.dm(alice, "", **forward)
    settled(site, bot, 2)

    replying, forwarding = (call.messages[-1]["content"] for call in bot.model.calls)
    assert replying.startswith("ask @bob in #general :shrug:\n")
    assert replying.endswith("bob: \"KeyError: 'x'\"")
    assert forwarding.endswith("forwarded: \"KeyError: 'x'\"")


def test_an_embed_is_read_and_no_link_in_an_answer_unfurls(site, bot, app, alice):
    embed = {"title": "Build failed", "fields": [{"name": "Step", "value": "lint"}]}
    alert = app.message(person("ci", bot=True), "", embeds=[embed], channel_id=app.channel)
    reference = {"channel_id": app.channel, "message_id": alert["id"]}
    app.say(
        alice, f"{app.mention} why?", type=19, message_reference=reference, referenced_message=alert
    )
    app.texts(1)
    bot.model.then(Say("https://example.org/a " * 120))
    app.use(alice, message="and?")

    app.texts(3)
    assert 'ci: "Build failed\\nStep: lint"' in bot.model.calls[0].text
    assert [post.unfurls for post in app.posts] == [False] * 3


def test_a_forum_post_is_context_and_finds_knowledge_until_its_author_is_erased(
    site, bot, app, alice
):
    (site.folder / "boats.md").write_text("# Boathouse key\n\nThe warden lends the boathouse key.")
    site.cli("rag", "build", "boats.md", "--db", "boats.db")
    step = {"class": "RagPromptInjectorMiddleware", "config": {"db_path": "boats.db"}}
    configure(site, bot, middleware=[step])
    bot.model.always(Say("Ask the warden."))
    bob = person("bob")
    post = app.open_forum_post(bob, "Boathouse key", "Who lends it out?")

    app.say(alice, f"{app.mention} can you help with this?", channel=post)
    app.say(alice, f"{app.mention} and at night?", channel=post)
    app.texts(2)
    site.cli("users", "erase", f"discord:{bob['id']}", "--yes")
    app.say(person("carol"), f"{app.mention} and now?", channel=post)
    app.texts(3)

    first = bot.model.calls[0]
    assert "The warden lends the boathouse key." in first.system
    assert [call.text.count("Who lends it out?") for call in bot.model.calls] == [1, 1, 0]
    parents = dict(site.sql("SELECT place, parent FROM botworker.place_parents"))
    assert parents[parents[f"discord:{post}"]] == f"discord:{app.guild_id}"


def test_only_the_operators_own_words_ping_a_role(site, db, bot, app, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "secret")
    role, entry = f"<@&{app.role_id}>", {"place": f"discord:{app.channel}"}
    hook = entry | {"secret_env": "HOOK_SECRET"}
    hooks = [hook | {"name": "theirs", "text": "{{a}}"}, hook | {"name": "own", "text": role}]
    site.configure(bot, {"hooks": hooks}, "webhook")
    schedule = entry | {"name": "call", "cron": "@yearly", "text": f"Hello, {role}"}
    site.configure(bot, {"schedules": [schedule]}, "scheduled_post")

    for count, name in enumerate(("theirs", "own"), 1):
        body = f'{{"a": "{role} @everyone"}}'.encode()
        receive(bot.username, name, {"authorization": "Bearer secret"}, body)
        app.texts(count)
    with database.transaction() as transaction:
        run_now(transaction, get_bot(db, bot.username), "call")

    assert app.texts(3)[1:] == [role, f"Hello, {role}"]
    assert [bool(post.pings) for post in app.posts] == [False, True, True]
