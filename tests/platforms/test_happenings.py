"""What every outside platform must do besides answering: overhearing, choices and roles."""

import json
from contextlib import suppress

import pytest
from sqlalchemy import NullPool, create_engine

from botworker.activities.posts import post_to
from botworker.core.event import Choice, Place
from botworker.knowledge.answers.store import add_without_question
from botworker.knowledge.bases.store import NewBase, create_base
from botworker.knowledge.gap_groups import list_gaps
from tests.operations.test_personal_data import tables_holding
from tests.platforms.conftest import configure
from tests.platforms.drivers import DRIVERS
from tests.support import listening_plugin
from tests.support.provider import Say, use
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE, lines_in

PLATFORMS = list(DRIVERS)


def prepare(site):
    site.env |= listening_plugin.install(site.folder)
    for bot in site.bots:
        bot.place = f"{site.platform.name}:{bot.driver.channel}"
        configure(site, bot, open_to_anyone=False, trust_room_moderators=True)
        site.configure(bot, {"places": [bot.place]}, "ears")


@pytest.fixture
def post(site):
    engine = create_engine("postgresql+psycopg://", creator=site.connect)

    def post(bot, place, text, **more):
        with engine.begin() as db:
            post_to(db, bot.id, place, text, key=text, why="a test", **more)

    yield post
    engine.dispose()


def heard(site, bot):
    return [turn.reason for turn in site.turns(bot) if turn.activity == "ears" and turn.outcome]


def said(bot, words):
    """The id of the bot's post with these words, and whether it is in the channel."""
    found = wait_for(lambda: [one for one in bot.driver.posts() if words in one[2]], words, 30)
    assert len(found) == 1
    return found[0][:2]


def id_of_message(sent):
    if isinstance(sent, dict):
        return next(sent[key] for key in ("id", "message_id", "ts") if key in sent)
    return sent


def test_an_activity_hears_a_channel_and_reads_it_back(site, bot, alice, post):
    driver, expected = bot.driver, []

    def hears(reason):
        expected.append(reason)
        wait_for(lambda: reason in heard(site, bot), reason, 30)

    hears("join")
    driver.rejoin(alice)
    driver.say(alice, "chatter about quinces", mention=False)
    first = driver.say(alice, "first", mention=False)
    hears("message first")
    recap = "chatter about quinces, first, recap"
    if hasattr(driver, "edit"):
        driver.edit(alice, first, "changed")
        hears("edit changed")
        recap = "chatter about quinces, changed, recap"
    if hasattr(driver, "delete"):
        driver.delete(alice, first)
        hears("deletion")
        recap = "chatter about quinces, recap"
    driver.say(alice, "recap", mention=False)
    hears("recap")

    assert said(bot, recap)[1]
    assert heard(site, bot) == expected
    post(bot, Place(site.platform.name, user=driver.id_of(alice)), "Welcome")
    assert not said(bot, "Welcome")[1]
    site.cli("users", "erase", f"{site.platform.name}:{driver.id_of(alice)}", "--yes")
    assert not tables_holding(site, "quinces")


def test_choices_and_commands_reach_their_handler_with_the_present_role(site, bot, alice, post):
    driver = bot.driver
    post(bot, Place.parse(bot.place), "Well?", choices=[Choice("Yes", "pick", 7, "✅")])
    id, _ = said(bot, "Well?")
    recorded = "SELECT 1 FROM botworker.outbox WHERE bot_id = %s"
    wait_for(lambda: not site.sql(recorded, bot.id), "the post to be recorded")

    driver.say(alice, "!pick 8 for another bot", mention=False)
    driver.choose(alice, id)
    how = {"buttons": "button", "reactions": "reaction", "typing": "typed"}
    way = how[site.platform.abilities.choosing]
    assert said(bot, f"pick 7 {way} member")[1] == (way == "reaction")
    driver.promote(alice)
    setting = json.dumps({"staff_place": bot.place})
    site.sql(
        "INSERT INTO botworker.bot_settings (bot_id, settings) VALUES (%s, %s)", bot.id, setting
    )
    driver.say(alice, "!pick 9 why not", mention=False)
    assert said(bot, "pick 9 typed moderator why not")[1]
    if hasattr(driver, "react"):
        driver.reply(alice, id, "2 weeks")
        said(bot, "tell 7 reply moderator 2 weeks")
        driver.react(alice, id, "🔥")()
        said(bot, "like None removal")
        said(bot, "like None reaction moderator")
        wait_for(lambda: "reaction_removed 🔥" in heard(site, bot), "the removal")

    assert not any("another bot" in text for _, _, text in driver.posts())
    assert bot.model.calls == []


def test_an_answer_is_rated_and_a_persons_is_saved_by_reactions(site, bot, alice):
    driver = bot.driver

    def is_rated(*expected):
        query = "SELECT is_good, question, answer FROM botworker.ratings WHERE bot_id = %s"
        wait_for(lambda: site.sql(query, bot.id) == list(expected), f"the ratings {expected}", 30)

    bot.model.then(Say("They ripen in October."))
    driver.say(alice, "When do medlars ripen?", mention=True)
    sent = """SELECT message_id FROM botworker.sent_messages
        JOIN botworker.turns t ON t.id = turn_id WHERE bot_id = %s"""
    [(id,)] = wait_for(lambda: site.sql(sent, bot.id), "the answer", 30)
    poor = (False, "When do medlars ripen?", "They ripen in October.")
    if hasattr(driver, "react"):
        take_back = driver.react(alice, id, "👍")
        is_rated((True, None, None))
        take_back()
        is_rated()
        driver.react(alice, id, "👎")
    else:
        driver.say(alice, "!bad too late", mention=True)
    is_rated(poor)

    if hasattr(driver, "react"):
        base = f"base{bot.id}"
        site.cli("knowledge", "create", base)
        setting = json.dumps({"knowledge": base})
        site.sql("INSERT INTO botworker.bot_settings VALUES (%s, %s)", bot.id, setting)
        with driver.member() as bob:
            driver.promote(bob)
            driver.say(alice, "When do sloes ripen?", mention=False)
            answer = driver.say(bob, "After the first frost.", mention=False)
            driver.react(bob, id_of_message(answer), "✍")
            draft, _ = said(bot, "Shall I keep this?")
            wait_for(lambda: (draft,) in site.sql(sent, bot.id), "the draft to be recorded")
            driver.choose(bob, draft)
            said(bot, "Saved as answer")
        saved = site.sql("SELECT question, answer FROM botworker.knowledge_answers")
        assert saved == [("When do sloes ripen?", "After the first frost.")]

    site.cli("users", "erase", f"{site.platform.name}:{driver.id_of(alice)}", "--yes")
    assert not tables_holding(site, "medlars")


def test_a_moderator_approves_and_answers_in_the_staff_place_or_the_room(
    site, bot, alice, tmp_path
):
    driver, runs = bot.driver, tmp_path / "runs"
    ears = "DELETE FROM ai_bot_activities WHERE bot_id = %s AND activity_type = 'ears'"
    site.sql(ears, bot.id)
    tools = ["handover", {"name": NOTE, "approval": "moderator"}]
    setting = json.dumps({"staff_place": bot.place, "tools": tools})
    site.sql("INSERT INTO botworker.bot_settings VALUES (%s, %s)", bot.id, setting)
    call = use("handover", reason="Stuck")
    bot.model.then(use("Note", file=str(runs)), call, Say("Called."), Say("Ran."), call, Say("OK."))
    latest = "SELECT * FROM botworker.handovers WHERE bot_id = %s ORDER BY id DESC"

    with driver.member() as moderator:
        driver.promote(moderator)
        driver.dm(alice, "an earlier secret")
        request, _ = said(bot, "asks in")
        driver.dm(alice, "a person, please")
        said(bot, "Called.")
        if hasattr(driver, "react"):
            driver.choose(moderator, request)
        else:
            id = site.value("SELECT id FROM botworker.approvals WHERE bot_id = %s", bot.id)
            driver.say(moderator, f"!approve {id}", mention=False)
        assert (said(bot, "Ran.")[1], len(lines_in(runs))) == (False, 1)

        driver.dm(alice, "about my medlar")
        assert said(bot, "about my medlar")[1]
        driver.say(moderator, f"!answer {site.value(latest, bot.id)} Water it", mention=False)
        assert not said(bot, "Water it")[1]

        driver.say(alice, "a person here too", mention=True)
        note, _ = said(bot, "My note")

        def is_taken():  # The gateway begins to follow the room a moment after the call.
            driver.say(moderator, "I am here", mention=False)
            with suppress(AssertionError):
                return wait_for(lambda: site.sql(latest, bot.id)[0].state == "taken", "it", 1)

        wait_for(is_taken, "the answer in the room", 30)

    if site.platform.abilities.removes_buttons:
        wait_for(lambda: not driver.has_buttons(request), "the buttons to go", 60)
        assert (said(bot, "asks in")[0], driver.has_buttons(note)) == (request, True)
    assert not any("earlier secret" in text for _, _, text in driver.posts())


def test_moderators_read_a_gap_only_if_its_channel_is_open(site, bot, alice):
    driver, base = bot.driver, f"gaps{bot.id}"
    setting = json.dumps({"knowledge": base})
    site.sql("INSERT INTO botworker.bot_settings VALUES (%s, %s)", bot.id, setting)
    engine = create_engine("postgresql+psycopg://", creator=site.connect, poolclass=NullPool)
    with engine.begin() as db:
        create_base(db, NewBase(name=base))
        add_without_question(db, base, "We meet on Tuesdays.")

    def is_shown(word):
        driver.say(alice, f"Where do I find the {word}?", mention=True)
        query = "SELECT 1 FROM botworker.knowledge_gaps WHERE question ~ %s"
        wait_for(lambda: site.sql(query, word), "the gap", 30)
        with engine.connect() as db:
            return word in str(list_gaps(db, base, with_private=False))

    if hasattr(driver, "set_open"):
        driver.set_open(True)
        assert is_shown("loquats")
        driver.set_open(False)
    assert not is_shown("salaries")
    configure(site, bot, open_to_anyone=False, open_channel_ids=[driver.channel])
    assert is_shown("damsons")
