"""Typed commands for a bot that shares its room or is off, and buttons that are settled."""

from psycopg.types.json import Jsonb

from botworker.platforms.config import Account
from botworker.platforms.hearing import orders
from botworker.web.chat import messages
from tests.approvals.cast import Scene
from tests.open_questions.club import QUESTION, helper, pass_time, paused
from tests.support.waiting import wait_for
from tests.web.test_chat import listening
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


def test_the_buttons_of_a_draft_or_a_handover_go_however_it_ends(web, site, db):
    staff, mod, alice = site.room(), web.moderator(), site.user()
    bot = helper(
        site,
        settings={"staff_place": f"local:{staff}", "tools": ["handover"]},
        review=True,
        wait_seconds=600,
    )
    offered = """SELECT reply_id, CAST(choices #>> '{0,subject}' AS bigint) FROM botworker.offers o
        JOIN botworker.turns t ON t.id = turn_id
        WHERE o.bot_id = %s AND place = %s AND choices #>> '{0,command}' = %s ORDER BY 1"""

    def offers(command, count=1):
        wait_for(
            lambda: len(site.sql(offered, bot.id, f"local:{staff}", command)) == count, command
        )
        return site.sql(offered, bot.id, f"local:{staff}", command)

    hand_over(site, alice, bot)
    site.send(mod, staff, "!save Where? => Here.")
    for _ in "12":
        site.send(site.user(), bot.room, QUESTION)
    paused(site, bot, 2)
    pass_time(site, bot, 600)
    [call], [saving], [dropped, left] = offers("answer"), offers("keep"), offers("post", 2)

    with listening(mod) as stream:
        for command, (post, id) in (
            ("handback", call),
            ("discard", saving),
            ("drop", dropped),
            (None, left),
        ):
            assert messages.by_id(db, post).choices
            if command:
                site.send(mod, staff, f"!{command} {id}")
            else:
                site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
            while post not in stream.next("settled")["ids"]:
                pass
            assert messages.by_id(db, post).choices == []
