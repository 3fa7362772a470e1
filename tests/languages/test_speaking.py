import pytest

from botworker import database
from botworker.bots.store import create_bot
from botworker.core.errors import Invalid
from botworker.core.event import LOCAL, Person, Role
from botworker.staff.approvals.deciding import decide
from botworker.staff.approvals.notices import outcome_of
from botworker.staff.approvals.records import State
from botworker.staff.handovers import answering
from tests.approvals.cast import Scene
from tests.support.provider import use
from tests.support.waiting import wait_for

MODERATOR = Person(LOCAL, "0", "mo", Role.MODERATOR)


def test_each_bot_speaks_its_own_language_and_its_reasons_stay_english(site):
    member, threads = site.user(), {"memory": "thread"}
    german, english = site.bot(threads, language="de-AT"), site.bot(threads)

    cleared = site.ask(member, german, "Neuer Chat!")
    crisis = site.ask(member, german, "Ich will mich umbringen.")

    assert cleared.reply == "Ein neues Gespräch hat begonnen."
    assert cleared.reason == "the thread was cleared"
    assert crisis.reply.endswith("in deinem Land findest du unter https://findahelpline.com.")
    assert site.ask(member, english, "Neuer Chat!").reply == "re: Neuer Chat!"
    assert site.ask(member, english, "new chat").reply == "Started a new conversation."


def test_an_operators_own_helpline_text_stays_as_it_is(site):
    bot = site.bot({"memory": "thread", "crisis_resources": "Call {116}."}, language="fr")

    assert site.ask(site.user(), bot, "I want to kill myself").reply.endswith("\n\nCall {116}.")


def test_a_request_is_in_the_bots_language_also_when_an_admin_page_decides_it(site, db, tmp_path):
    scene = Scene(site, tmp_path, language="es")
    request = scene.ask(room=site.room())
    assert "pide en `la sala " in scene.told(f"Solicitud {request.id}:", staff=True)[0]

    with database.transaction() as transaction:
        decided = decide(transaction, request.id, MODERATOR, State.DENIED)

    assert outcome_of(decided).startswith(f"Request {request.id} was denied")
    scene.told(f"ha rechazado la solicitud {request.id}", staff=True)
    labels = """SELECT choice ->> 'label' AS label
        FROM botworker.offers, jsonb_array_elements(choices) choice WHERE bot_id = %s"""
    assert {row.label for row in site.sql(labels, scene.bot.id)} == {
        "Aprobar",
        "Rechazar",
        "Retirar",
    }


def test_a_handover_is_in_the_bots_language_from_the_call_to_its_end(site, db):
    member, room = site.user(), site.room()
    bot = site.bot(tools=["handover"], language="ja", staff_place=f"local:{room}")
    bot.model.then(use("handover", reason="refund"))
    site.ask(member, bot, "a person, please")
    id = site.value("SELECT id FROM botworker.handovers WHERE bot_id = %s", bot.id)

    with database.transaction() as transaction:
        answering.answer(transaction, id, MODERATOR, "Try {this}.", "key")
        answering.hand_back(transaction, id)

    expected = [
        "担当者を呼びました",
        f"引き継ぎ {id} は終了しました。",
        "mo より：\n\nTry {this}.",
        "戻りました。",
    ]
    wait_for(lambda: all(one in "".join(site.replies(bot)) for one in expected), "the notices")


def test_a_bot_is_saved_only_with_a_language_that_has_a_catalogue(db):
    with database.transaction() as transaction:
        with pytest.raises(Invalid, match="language: there is no catalogue for tlh; use one of de"):
            create_bot(transaction, {"username": "worf", "language": "tlh"})
        bot = create_bot(transaction, {"username": "brasileiro", "language": "PT_br"})

    assert bot["language"] == "pt-BR"
