"""Open questions in a Discord forum."""

from tests.open_questions.club import ANSWER, KIND, add_knowledge, ended, pass_time, paused
from tests.support.discord_application import person
from tests.support.discord_server import FakeDiscord
from tests.support.provider import Say
from tests.support.waiting import wait_for

TITLE = "When does the chess club meet?"


def test_a_forum_gets_answers_in_its_posts_but_none_that_a_person_gave_during_an_outage(own_site):
    with FakeDiscord() as discord:
        site, app = own_site, discord.application()
        site.env |= discord.env | {"DISCORD_TOKEN": app.token}
        site.env["DISCORD_ENABLE_MESSAGE_CONTENT_INTENT"] = "true"
        bot, forum = site.bot(activity=None, knowledge=add_knowledge(site)), f"discord:{app.forum}"
        bot.model.always(Say(ANSWER))
        site.configure(bot, {"open_to_anyone": True}, "discord_chat")
        site.configure(bot, {"places": [forum], "wait_seconds": 0}, KIND)
        *_, gateway = site.start("listener", "worker", "gateway")
        wait_for(lambda: app.connections and app.commands, "the connection")

        first = app.open_forum_post(alice := person(), TITLE, "I am new here.")
        assert "club.md" in app.texts(1)[0]
        assert app.posts[0].channel_id == first
        assert f"{TITLE}\nI am new here." in bot.model.calls[0].text
        app.say(alice, "and in winter?", channel=first, reply_to=app.posts[0])
        app.texts(2)
        assert "Tuesdays" in str(bot.model.calls[1].messages[1])

        site.configure(bot, {"places": [forum], "wait_seconds": 600}, KIND)
        closed, helped, left = (app.open_forum_post(person(), TITLE, "Thanks") for _ in "123")
        paused(site, bot, 3)
        app.close_post(closed)
        wait_for(lambda: site.sql("SELECT 1 FROM botworker.overheard WHERE is_solved"), "the close")
        gateway.stop()
        app.say(person("bob"), "It is in the pinned post.", channel=helped)
        pass_time(site, bot, 600)
        ended(site, bot, 2)
        wait_for(lambda: sum("away" in (t.reason or "") for t in site.turns(bot)) == 2, "the wait")
        gateway.start()
        wait_for(lambda: site.sql("SELECT 1 FROM botworker.overheard WHERE text ~ 'pinned'"), "Bob")
        site.sql("UPDATE botworker.connections SET leased_since = leased_since - interval '10 s'")

        turns = ended(site, bot, 4)
        app.texts(3)

    assert [turn.reason for turn in turns[1:3]] == [
        "the post was marked as solved",
        "a person has answered",
    ]
    assert [post.channel_id for post in app.posts] == [first, first, left]
    assert len(bot.model.calls) == 3
