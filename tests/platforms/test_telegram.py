import json

from botworker.platforms.telegram.messages import formatted
from tests.platforms.conftest import configure, texts
from tests.support.files import picture
from tests.support.provider import Say
from tests.support.telegram_server import Rejected, member
from tests.support.waiting import wait_for

PLATFORMS = ["telegram"]


def test_markdown_becomes_entities_that_ping_nobody():
    sent = formatted("😀 **Ask** @admins or [her](tg://user?id=1), with <name> and `a<b`")

    assert sent["text"] == "😀 Ask @admins or her, with <name> and a<b"
    spans = {(one["type"], one["offset"], one["length"]) for one in sent["entities"]}
    assert spans == {("bold", 3, 3), ("code", 7, 7), ("code", 39, 3)}


def test_a_reply_in_a_topic_is_answered_there_with_the_photo_that_it_is_about(site, bot, alice):
    app, topic = bot.driver.app, {"is_topic_message": True, "message_thread_id": 7}
    bot.model.always(Say("A wall."))
    opening = {"message_id": 7, "from": app.user, "forum_topic_created": {"name": "Help"}}
    photo = {"photo": [app.file(b"tiny"), app.file(picture())], "caption": "My view"}
    shown = app.write(member("bob"), "", in_group=True, reply_to_message=opening, **photo | topic)
    asking = f"😀 @{app.user['username']} what is it?"
    question = app.write(alice, asking, in_group=True, reply_to_message=shown, **topic)

    assert texts(bot, 1) == ["A wall."]
    [post], [call] = app.posts, bot.model.calls
    assert post["message_thread_id"] == 7
    assert post["reply_parameters"]["message_id"] == question["message_id"]
    assert (len(call.images), 'bob: "My view"' in call.text) == (1, True)


def test_a_burst_keeps_to_the_limits_and_a_429_is_waited_out(site, bot, alice):
    app = bot.driver.app
    app.failures.append(Rejected(429, "Too Many Requests", retry_after=1))
    for sender in (*[member() for _ in range(40)], alice, alice, alice, alice):
        app.write(sender, "hi")

    assert (len(texts(bot, 44)), app.refusals) == (44, [429])


def test_a_second_gateway_stands_by_and_old_messages_and_bad_tokens_are_dealt_with(
    site, bot, alice
):
    new, wrong = site.bot(activity=None), site.bot(activity=None)
    app = site.server.bot()
    app.write(alice, "old")
    second = site.spawn("gateway", NEW_TOKEN=app.token, WRONG_TOKEN="1:wrong-token")
    site.configure(new, {"token_env": "NEW_TOKEN", "open_to_anyone": True}, "telegram_chat")
    site.configure(wrong, {"token_env": "WRONG_TOKEN"}, "telegram_chat")
    wait_for(lambda: app.is_polled and "connection_given_up" in second.logs(), "the second gateway")

    app.write(alice, "/start")
    bot.driver.dm(alice, "hi")

    assert (texts(bot, 1), bot.driver.app.refusals) == (["re: hi"], [])
    assert ("/chat" in app.texts(1)[0], len(site.turns(new))) == (True, 1)
    site.gateway.stop()
    said = "SELECT 1 FROM botworker.connections WHERE bot_id = %s AND problem ^@ 'Telegram rejects'"
    wait_for(lambda: site.sql(said, wrong.id), "the report")
    assert "BotFather" in json.dumps(site.cli("doctor", wrong.username, ok=False).stdout)
    second.stop()
    site.gateway.start().ready()


def test_an_album_a_split_paste_a_link_and_a_selected_quote_are_read_whole(site, bot, alice):
    app = bot.driver.app
    bot.model.always(Say("Seen."))
    link = {"type": "text_link", "offset": 7, "length": 4, "url": "https://example.org/log"}
    album = {"media_group_id": "1", "photo": [app.file(picture())]}
    app.write(alice, "", caption="😀 See this now", caption_entities=[link], **album)
    app.write(alice, "", **album)
    texts(bot, 1)
    app.write(alice, "a" * 4096)
    wait_for(lambda: app.delivered == app.updates[-1]["update_id"], "the first piece")
    app.write(alice, "b" * 3000)
    app.write(alice, "why?")
    texts(bot, 2)
    earlier = {"message_id": 1, "from": member("bob"), "text": "Cats purr. Dogs bark."}
    app.write(alice, "true?", reply_to_message=earlier, quote={"text": "Dogs bark."})
    texts(bot, 3)

    shown, pasted, quoted = bot.model.calls
    assert (len(shown.images), "See this (https://example.org/log) now" in shown.text) == (2, True)
    assert pasted.messages[-1]["content"] == "a" * 4096 + "b" * 3000 + "\nwhy?"
    assert ('bob: "Dogs bark."' in quoted.text, "Cats purr" in quoted.text) == (True, False)


def test_a_supergroup_is_followed_and_two_channels_are_two_members(site, bot, alice):
    app, stand_in = bot.driver.app, member("Channel") | {"is_bot": True}
    configure(site, bot, open_to_anyone=False, allowed_channel_ids=[str(app.group)])
    bot.driver.say(alice, "before", mention=True)
    texts(bot, 1)

    app.become_supergroup(alice)
    bot.driver.say(alice, "after", mention=True)
    texts(bot, 2)
    for id in (-1, -2):
        channel = {"id": id, "type": "channel", "title": f"News{id}"}
        app.write(stand_in, f"@{app.user['username']} hi", in_group=True, sender_chat=channel)

    turns = site.finished(bot, 4)
    assert (app.posts[1]["chat_id"], app.posts[1]["text"]) == (app.group, "re: after")
    assert [len(call.messages) for call in bot.model.calls] == [1, 3, 1, 1]
    assert [turn.sender for turn in turns[2:]] == ["telegram:-1", "telegram:-2"]
