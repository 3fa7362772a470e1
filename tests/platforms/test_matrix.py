import asyncio
import io
from functools import partial

import nio

from benchmarks.matrix import through_kills
from tests.platforms.conftest import configure, queue_part, texts
from tests.support.files import picture
from tests.support.provider import Say
from tests.support.waiting import wait_for

PLATFORMS = ["matrix"]


def test_an_encrypted_room_with_an_encrypted_image(site, bot, tmp_path):
    bot.model.always(Say("A **wall**."))
    # On a busy machine, a preview would come first.
    site.sql("""INSERT INTO botworker.bot_settings VALUES (%s, '{"stream": false}')""", bot.id)
    user = site.server.user()

    async def talk():
        client = nio.AsyncClient(site.server.url, store_path=str(tmp_path))
        client.restore_login(user.id, user.device, user.token)
        heard = []
        client.add_event_callback(lambda _room, event: heard.append(event), nio.RoomMessageNotice)
        await client.keys_upload()
        encrypted = [nio.EnableEncryptionBuilder().as_dict()]
        room = user.room_with(bot.driver.bot, is_direct=True, initial_state=encrypted)
        wait_for(lambda: user.membership_of(bot.driver.bot, room) == "join", "the bot")
        await client.sync()
        stored, keys = await client.upload(
            io.BytesIO(picture()), encrypt=True, filesize=len(picture())
        )
        image = {"msgtype": "m.image", "body": "What is it?", "filename": "a.png"}
        image["file"] = keys | {"url": stored.content_uri}
        await client.room_send(room, "m.room.message", image, ignore_unverified_devices=True)
        async with asyncio.timeout(60):
            while not heard:
                await client.sync(1000)
        await client.close()
        client.store.database.close()
        return heard[0]

    answer = asyncio.run(talk())

    assert (answer.decrypted, answer.formatted_body) == (True, "<p>A <strong>wall</strong>.</p>")
    assert (len(bot.model.calls[0].images), answer.source["content"]["m.mentions"]) == (1, {})


def test_a_thread_and_a_reply_are_answered_in_place_and_a_rooms_past_is_not(site, bot, alice):
    account, named = bot.driver.bot, {"m.mentions": {"user_ids": [bot.driver.bot.id]}}
    room = alice.call("POST", "createRoom", {"preset": "public_chat"})["room_id"]
    root = alice.write(room, "long ago", **named)
    alice.call("POST", f"rooms/{room}/invite", {"user_id": account.id})
    alice.write(
        room, "in it", **named, **{"m.relates_to": {"rel_type": "m.thread", "event_id": root}}
    )
    [first] = wait_for(lambda: alice.messages_of(account, room), "the answer")

    alice.write(room, "and?", **{"m.relates_to": {"m.in_reply_to": {"event_id": first["id"]}}})

    wait_for(lambda: len(alice.messages_of(account, room)) == 2, "the second answer")
    assert [one["body"] for one in alice.messages_of(account, room)] == ["re: in it", "re: and?"]
    assert (first["m.relates_to"]["event_id"], len(site.turns(bot))) == (root, 2)


def test_a_strangers_invitation_is_declined(site, bot, alice):
    configure(site, bot, allowed_servers=["elsewhere.example"])

    def is_declined():
        room = alice.room_with(bot.driver.bot)
        wait_for(lambda: alice.membership_of(bot.driver.bot, room) != "invite", "the bot's answer")
        return alice.membership_of(bot.driver.bot, room) == "leave"

    assert wait_for(is_declined, "the gateway to read the config")


def test_a_post_reaches_a_room_just_joined_and_is_given_up_for_one_never_joined(site, bot, alice):
    owner, account = bot.driver.owner, bot.driver.bot
    bot.driver.dm(alice, "hi")
    [turn] = site.finished(bot, 1)
    waiting = "SELECT count(*) FROM botworker.outbox WHERE bot_id = %s"
    site.gateway.stop()  # So that it meets the invitations and the posts at the same moment.
    rooms = [owner.room_with(account) for _ in range(5)]
    for room in rooms:
        queue_part(site, turn, "matrix", room, "Morning", nonce=room)

    site.gateway.start().ready()

    wait_for(lambda: site.value(waiting, bot.id) == 0, "the posts to leave")
    assert [len(owner.messages_of(account, room)) for room in rooms] == [1] * len(rooms)

    foreign = owner.room_with(site.server.user())
    queue_part(site, turn, "matrix", foreign, "Morning", nonce=foreign)

    wait_for(lambda: site.turns(bot)[0].outcome == "failed", "the post to be given up")
    assert f"the bot is not in the room {foreign}" in site.turns(bot)[0].reason


def test_messages_through_kills_of_the_gateway_and_the_server(site, bot):
    found = through_kills(site, site.server, bot, bot.driver.bot, messages=130, rooms=1)

    assert found == {"lost": 0, "doubled": 0, "out_of_order": 0}


def test_a_thread_on_its_message_and_an_upgraded_room_are_answered(site, bot, alice):
    account, owner, old = bot.driver.bot, bot.driver.owner, bot.driver.channel
    configure(site, bot, open_to_anyone=False, allowed_channel_ids=[old])
    bot.driver.say(alice, "first", mention=True)
    [first] = wait_for(lambda: alice.messages_of(account, old), "the answer")
    alice.write(old, "more", **{"m.relates_to": {"rel_type": "m.thread", "event_id": first["id"]}})
    assert texts(bot, 2)[1] == "re: more"

    new = owner.call("POST", f"rooms/{old}/upgrade", {"new_version": "11"})["replacement_room"]
    alice.call("POST", f"join/{new}", {})
    members = partial(alice.call, "GET", f"rooms/{new}/joined_members")
    wait_for(lambda: account.id in members()["joined"], "the bot to follow")
    alice.write(new, "here", **{"m.mentions": {"user_ids": [account.id]}})

    [answer] = wait_for(lambda: alice.messages_of(account, new), "the answer in the new room")
    assert (answer["body"], len(bot.model.calls[-1].messages)) == ("re: here", 5)


def test_an_earlier_direct_chat_is_answered_and_the_device_is_cross_signed(site, bot, alice):
    account, newcomer = site.server.user("bot"), site.bot(activity=None)
    room = alice.room_with(account, is_direct=True)
    account.call("POST", f"join/{room}", {})
    (site.folder / ".env").write_text(f"LATE_TOKEN={account.token}\n")
    config = {"homeserver": site.server.url, "token_env": "LATE_TOKEN", "open_to_anyone": True}
    site.configure(newcomer, config, "matrix_chat")
    connected = "SELECT 1 FROM botworker.connections WHERE account_id = %s"
    wait_for(lambda: site.sql(connected, account.id), "the connection")

    alice.write(room, "remember me?")

    [answer] = wait_for(lambda: alice.messages_of(account, room), "the answer")
    assert answer["body"] == "re: remember me?"
    keys = alice.call("POST", "keys/query", {"device_keys": {account.id: []}})
    [signer] = keys["self_signing_keys"][account.id]["keys"]
    assert signer in keys["device_keys"][account.id][account.device]["signatures"][account.id]
