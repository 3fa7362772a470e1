"""Typed commands where the bot that they are for is not plain to see."""

from psycopg.types.json import Jsonb

from botworker.platforms.config import Account
from botworker.platforms.hearing import orders
from tests.approvals.cast import Scene
from tests.web.test_handovers import gets, hand_over, posts, stored


def test_in_a_shared_staff_room_a_number_leads_to_its_own_bot(web, site, db, tmp_path):
    staff, mod, alice = site.room(), web.moderator(), site.user()
    first = site.bot(staff_place=f"local:{staff}")
    scene = Scene(site, tmp_path, staff_place=f"local:{staff}")
    desk = site.bot(tools=["handover"], staff_place=f"local:{staff}")
    # Both come from a DM, so the room gets a link and no buttons.
    approved, denied = scene.ask("yes"), scene.ask("no")
    id = hand_over(site, alice, desk)

    site.send(mod, staff, f"!approve {approved.id}")
    site.send(mod, staff, f"!deny {denied.id} Not today")
    site.send(mod, staff, f"!answer {id} Here I am")
    site.send(mod, staff, f"!approve {10**17}")

    gets(site, first, staff, f"There is no request {10**17}.")
    assert posts(site, first, staff) == f"There is no request {10**17}."
    gets(site, desk, alice, "Here I am")
    gets(site, scene.bot, staff, f"Request {denied.id} was denied")
    assert (scene.ended(approved).reply, scene.runs) == ("re: yes", ["yes"])

    # On an outside platform, each bot's gateway decides whether a command is its own.
    move = "UPDATE botworker.bot_settings SET settings = settings || %s WHERE bot_id = ANY(%s)"
    site.sql(move, Jsonb({"staff_place": "discord:5"}), [first.id, desk.id])
    event = {"id": "3", "user_id": "4", "channel_id": "5", "is_dm": False}
    heard = [
        orders.in_message(
            db, Account("discord", one.id, "", None), event, f"!handback {id}", is_addressed=False
        )
        for one in (first, desk)
    ]
    assert list(map(bool, heard)) == [False, True]


def test_a_disabled_bot_obeys_a_moderator_or_says_why_not(web, site, db):
    staff, mod, alice, bob = site.room(), web.moderator(), site.user(), site.user()
    bot = site.bot(tools=["handover"], staff_place=f"local:{staff}")
    id = hand_over(site, alice, bot)
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)

    ignored = site.send(bob, staff, f"!block {alice.username}")
    for words, answer in (
        (f"!answer {id} Hello", "Nothing was sent, because the bot is switched off."),
        ("!save Where? => Here.", "I am switched off"),
        (f"!handback {id}", "Done."),
        (f"!block {bob.username}", "I now ignore"),
    ):
        site.send(mod, staff, words)
        gets(site, bot, staff, answer)

    assert (stored(site, id).state, site.turn_for(bot, ignored).outcome) == ("ended", "skipped")
    assert "Only a moderator" not in posts(site, bot, staff)
