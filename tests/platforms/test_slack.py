import json
import threading
import time

import pytest

from botworker.activities.door import pings_in
from botworker.platforms.platform import PlatformError
from botworker.platforms.slack.blocks import content_of, has_address
from botworker.platforms.slack.config import SCOPES, SlackConfig
from botworker.platforms.slack.platform import Slack
from tests.open_questions import club
from tests.platforms.conftest import configure, texts
from tests.platforms.test_happenings import said
from tests.support.files import picture
from tests.support.previews import until_previews_are_shown
from tests.support.provider import Say, use
from tests.support.slack_app import MANIFEST, Rejected, elements_of, shown
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE, lines_in

PLATFORMS = ["slack"]

CALLS = "<!channel> <!here> <@U0ALICE> <!subteam^S01> @everyone"
WAITING_TO_WRITE = """FROM pg_stat_activity WHERE datname = current_database()
    AND wait_event_type = 'Lock' AND query ~ ('INSERT INTO botworker.' || %s)"""


def post_with(bot, words):
    said(bot, words)
    return next(post for post in bot.driver.app.posts if words in shown(post))


def until_all_is_acknowledged(app):
    wait_for(lambda: not app.unsent and app.acknowledged >= set(app.sent), "the acknowledgements")


def until_all_is_sent(site, bot):
    unsent = "SELECT 1 FROM botworker.outbox WHERE bot_id = %s"
    wait_for(lambda: not site.sql(unsent, bot.id), "the outbox")


def test_the_manifest_asks_for_the_scopes_that_doctor_checks():
    assert MANIFEST["oauth_config"]["scopes"]["bot"] == list(SCOPES)


def test_markdown_becomes_rich_text_that_shows_what_was_written():
    content = content_of(
        "# Steps\n\n1. Run **`a<b`**\n   - in __init__.py, 2 * 3\n2. See (https://a.example/x_(y)).\n\n"
        "> [Ask](slack://open) ![it](https://a.example/i.png)\n\n"
        "```py\n*a* &amp;\n```\n\n```\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |"
    )

    assert shown(content) == (
        "Steps\n\n1. Run a<b\n    • in __init__.py, 2 * 3\n2. See (https://a.example/x_(y)).\n"
        "Ask it (https://a.example/i.png)\n*a* &amp;\n| a | b |\n|---|---|\n| 1 | 2 |"
    )
    elements = elements_of(content)
    assert {"type": "text", "text": "a<b", "style": {"bold": True, "code": True}} in elements
    links = [one["url"] for one in elements if "url" in one]
    assert links == ["https://a.example/x_(y)", "https://a.example/i.png"]


def test_only_the_operators_own_text_pings_and_a_preview_has_no_address():
    own = pings_in("<!here> <!subteam^S01> <!everyone>")
    pinging = [one for one in elements_of(content_of(CALLS, pings=own)) if "text" not in one]
    assert [list(one.values()) for one in pinging] == [["broadcast", "here"], ["usergroup", "S01"]]
    for written in ("[a](https://a.example)", "`https://a.example`", "www.a.example", "HTTP://A"):
        assert has_address(content_of(written))
        assert not has_address(content_of(written, with_links=False))
    assert has_address(content_of("http**s:**//a.example", with_links=False))


def test_the_token_goes_only_to_slack(provider):
    """The address is that of another local server, as for a file that a member links."""
    with pytest.raises(PlatformError, match="not stored on Slack"):
        Slack().download(SlackConfig.parse({}), provider.env["OPENAI_BASE_URL"], 100)


def test_a_thread_is_answered_as_it_is_written_and_nothing_pings_or_unfurls(site, bot, alice):
    until_previews_are_shown(site, "slack", bot)
    app, go, again = bot.driver.app, threading.Event(), threading.Event()
    bob, start = app.person("bob"), f"{CALLS} https://a.example/1"
    bot.model.then(Say(f"{start} and more", pause=(f"{start} and", go)))
    bot.model.then(Say(f"A wall. {CALLS}", pause=("A wall.", again)))
    text = f"<@{app.user}> is <@{bob}>'s <http://setup.py|setup.py> &lt; <https://a.example|this>?"
    root = app.write(alice, text, subtype="file_share", files=[app.file("a.png", picture())])["ts"]

    assert shown(post_with(bot, " …")).startswith(CALLS)
    go.set()
    assert texts(bot, 1) == [f"{start} and more"]
    until_all_is_sent(site, bot)
    app.write(alice, "and now?", under=root)
    preview = post_with(bot, "A wall. …")
    again.set()
    assert texts(bot, 2)[1] == shown(preview) == f"A wall. {CALLS}"
    app.write(bob, "a remark", under=root)
    app.write(alice, "a remark for bob", under=root)
    app.write(bob, f"<@{app.user}> is that so?", under=root)
    texts(bot, 3)
    app.type_command(alice, "/chat remember I keep bees", app.channel)

    assert post_with(bot, "I'll remember that.")["only_for"] == alice
    assert [post.get("thread_ts") for post in app.posts] == [root, root, root, None]
    first, _, bobs = bot.model.calls
    assert "is @bob's setup.py < this (https://a.example)?" in first.text
    assert (len(first.images), len(bobs.images), "setup.py" in bobs.text) == (1, 1, True)
    assert (app.pings, app.unfurled) == ([], [])

    app.react(alice, preview["ts"], "+1::skin-tone-3")
    wait_for(lambda: site.sql("SELECT 1 FROM botworker.ratings"), "the rating")
    app.failures["chat.postEphemeral"].append("lost")
    app.type_command(alice, "/chat recap", app.channel)
    app.type_command(alice, "/chat help", app.new_channel(with_bot=False))
    assert post_with(bot, "/chat checkin")["channel"] == app.dm_of(alice)
    said(bot, "I keep bees")
    until_all_is_sent(site, bot)
    assert app.calls.count("chat.postEphemeral") == 3
    bot.model.then(Say(too_long := f"[Here](https://a.example/{'a' * 3000})"))
    bot.driver.dm(alice, "where?")
    said(bot, too_long)
    assert ("invalid_blocks" in app.refusals, app.pings, app.unfurled) == (True, [], [])


def test_an_event_is_acknowledged_after_its_commit_and_nothing_is_posted_twice(site, bot, alice):
    app = bot.driver.app
    until_all_is_acknowledged(app)
    before = set(app.sent)
    app.failures["chat.postMessage"] += [Rejected("ratelimited", 429, retry_after=1), "lost"]
    with site.connect() as holder:
        holder.execute("LOCK botworker.inbound_messages IN SHARE MODE")
        bot.driver.dm(alice, "one")
        wait_for(lambda: site.sql(f"SELECT 1 {WAITING_TO_WRITE}", "inbound_messages"), "the write")
        [id] = set(app.sent) - before
        app.retry(app.sent[id])
        # Another bot's message needs no commit, so its acknowledgement would be behind theirs.
        app.write(app.person(), "beep", bot_id="B0OTHER")
        wait_for(lambda: app.acknowledged - before, "an acknowledgement")
        [first] = app.acknowledged - before
        assert app.sent[first]["payload"]["event"]["text"] == "beep"
    until_all_is_acknowledged(app)
    site.finished(bot, 1)
    until_all_is_sent(site, bot)
    assert (texts(bot, 1), app.calls.count("chat.postMessage")) == (["re: one"], 2)

    # A socket that Slack renews leaves no gap.
    [old] = app.sockets
    app.announce_refresh()
    wait_for(lambda: [one is old for one in app.sockets] == [False], "the next socket")
    # The gateway dies while it does not know that its post has arrived.
    app.failures["chat.postMessage"].append("lost")
    root = app.write(alice, "an old thread")["ts"]
    with site.connect() as holder:
        holder.execute("LOCK botworker.sent_messages IN SHARE MODE")
        app.write(alice, f"<@{app.user}> two", under=root)
        texts(bot, 2)
        site.gateway.kill()
        site.sql(f"SELECT pg_terminate_backend(pid) {WAITING_TO_WRITE}", "sent_messages")
    site.sql("UPDATE botworker.connections SET lease_until = now()")
    wait_for(lambda: not app.sockets, "the socket to close")
    app.write(alice, "three", under=root)
    app.channels[app.channel]["messages"].append(
        {"ts": f"{time.time():.6f}", "subtype": "channel_join"}
    )
    app.failures["conversations.replies"].append(Rejected("ratelimited", 429, retry_after=1))
    site.gateway.start().ready()

    site.finished(bot, 3)
    until_all_is_sent(site, bot)
    assert [text.split()[1] for text in texts(bot, 3)] == ["one", "two", "three"]
    assert (len(app.posts), len(bot.model.calls)) == (3, 3)


def test_a_private_answer_outlasts_refusals_and_is_not_repeated_after_a_crash(site, bot, alice):
    app = bot.driver.app
    limit, outage = Rejected("ratelimited", 429, retry_after=1), Rejected("service_unavailable")
    app.failures["chat.postEphemeral"] += [limit, outage]
    with site.connect() as holder:
        holder.execute("LOCK botworker.sent_messages IN SHARE MODE")
        app.type_command(alice, "/chat remember I keep bees", app.channel)
        said(bot, "I'll remember that.")
        wait_for(lambda: site.sql(f"SELECT 1 {WAITING_TO_WRITE}", "sent_messages"), "the record")
        site.gateway.kill()
        site.sql(f"SELECT pg_terminate_backend(pid) {WAITING_TO_WRITE}", "sent_messages")
        wait_for(lambda: not site.sql(f"SELECT 1 {WAITING_TO_WRITE}", "sent_messages"), "its end")
    assert site.sql("SELECT 1 FROM botworker.outbox WHERE bot_id = %s", bot.id)
    site.sql("UPDATE botworker.connections SET lease_until = now()")
    site.gateway.start().ready()

    until_all_is_sent(site, bot)
    assert [(shown(one), one["only_for"]) for one in app.posts] == [("I'll remember that.", alice)]


def test_approvals_open_questions_and_saved_answers_work(site, bot, alice):
    app, place, runs = bot.driver.app, f"slack:{bot.driver.channel}", site.folder / "runs"
    mo = app.person("mo", is_admin=True)
    visitor = app.person("vi", is_admin=True, team_id="T0OTHER")
    for one in (mo, visitor):
        app.join(one)
    settings = {"staff_place": place, "tools": [{"name": NOTE, "approval": "moderator"}]}
    settings["knowledge"] = club.add_knowledge(site)
    site.sql("INSERT INTO botworker.bot_settings VALUES (%s, %s)", bot.id, json.dumps(settings))
    configure(site, bot, open_to_anyone=False, trust_room_moderators=True)
    site.configure(bot, {"places": [place], "wait_seconds": 600}, club.KIND)
    wait_for(lambda: "conversations.info" in app.calls[app.calls.index("auth.test", 1) :], "it")

    bot.model.then(use("Note", file=str(runs), result=CALLS), Say("Noted."))
    bot.driver.dm(alice, "do it")
    request = post_with(bot, "asks in")
    until_all_is_sent(site, bot)
    app.press(visitor, request, "Approve")
    wait_for(lambda: any(post.get("only_for") == visitor for post in app.posts), "the refusal")
    assert (CALLS in shown(request), lines_in(runs)) == (True, [])
    app.press(mo, request, "Approve")
    app.press(mo, request, "Approve")
    assert post_with(bot, "Noted.")["channel"] == app.dm_of(alice)
    assert [line["result"] for line in lines_in(runs)] == [CALLS]

    bot.model.always(Say(club.ANSWER))
    answered = app.write(visitor, "Where can I park my bicycle at the chess club?")
    answer = app.write(mo, "Behind the library.", under=answered["ts"])
    open_one = app.write(alice, club.QUESTION)
    club.ended(site, bot, 1)
    club.paused(site, bot)
    club.pass_time(site, bot, 600)
    assert post_with(bot, "On Tuesdays")["thread_ts"] == open_one["ts"]
    assert [turn.outcome for turn in club.ended(site, bot, 2)] == ["silent", "replied"]

    app.react(mo, answer["ts"], "floppy_disk")
    draft = post_with(bot, "Shall I keep this?")
    until_all_is_sent(site, bot)
    app.press(mo, draft, "Save")
    assert post_with(bot, "Saved as answer")["only_for"] == mo
    saved = site.sql("SELECT question, answer FROM botworker.knowledge_answers WHERE NOT is_draft")
    assert saved == [(answered["text"], answer["text"])]
    assert (app.pings, app.unfurled) == ([], [])


def test_doctor_names_a_missing_scope_a_missing_invitation_and_wrong_tokens(site, bot):
    app, other = bot.driver.app, site.server.app()
    app.scopes -= {"reactions:read", "files:read"}
    closed = app.new_channel(with_bot=False)
    site.configure(bot, {"places": [f"slack:{closed}"], "text": "Hi"}, "welcome")
    ours, theirs = bot.driver.config["token_env"], bot.driver.config["app_token_env"]
    (site.folder / ".env").write_text(f"OTHER_TOKEN={other.token}\n")
    wrong = {
        "belong to different Slack apps": {"token_env": "OTHER_TOKEN", "app_token_env": theirs},
        "starts with xoxb-": {"token_env": theirs, "app_token_env": ours},
        "connections:write": {"token_env": ours, "app_token_env": ours},
        "SLACK_APP_TOKEN is not set": {"token_env": ours},
    }
    expected = {bot: f"it is not in slack:{closed}"}
    expected |= {site.bot(one, activity="slack_chat"): words for words, one in wrong.items()}

    reported = "SELECT 1 FROM botworker.connections WHERE bot_id = %s AND strpos(problem, %s) > 0"
    for one, words in expected.items():
        wait_for(lambda: site.sql(reported, one.id, words), words)  # noqa: B023
    findings = site.cli("doctor", bot.username, "--json", ok=False).stdout
    assert "files:read (to read files), reactions:read (to see reactions)" in findings
