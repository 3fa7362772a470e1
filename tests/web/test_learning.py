"""From a question that a bot cannot answer to an answer that it knows."""

import json
import re
from uuid import uuid4

import pytest

from botworker import database
from botworker.activities.posts import post_to
from botworker.core.event import Place
from botworker.knowledge.bases import store
from botworker.knowledge.bases.lookup import look_up
from botworker.knowledge.bases.refresh import refresh
from botworker.knowledge.bases.upload_links import Readers
from botworker.middleware.steps.rag_prompt import SAVED_ANSWERS_WIN
from botworker.operations.deleting import delete_message
from botworker.operations.personal_data import Subject, erase_subject
from botworker.staff import saving
from tests.operations.test_personal_data import tables_holding
from tests.support.files import pdf
from tests.support.provider import Say, use
from tests.support.waiting import wait_for

FEES = b"# Club\n\n## Fees\n\nMembership costs forty euros a year. The fee is due in March.\n"
UNKNOWN = "The documentation does not say. Membership costs forty euros a year [1]."
STUDENTS = {"question": "Is there a student discount?", "answer": "Yes, students pay half."}


@pytest.fixture
def club(db):
    name = uuid4().hex
    store.create_base(db, store.NewBase(name=name))
    add(db, name, "fees.md", FEES)
    return name


def add(db, base, name, content):
    store.upload(db, base, name, content)
    refresh(base)


def erase(user):
    with database.transaction() as db:
        erase_subject(db, Subject(f"local:{user.user_id}", user.user_id, has_our_account=True))


def test_gaps_are_grouped_answered_once_and_closed_by_the_docs(web, site, db, club):
    bot, room, api = site.bot(knowledge=club), site.room(), f"/admin/api/knowledge/{club}"
    ann, ben, mod, admin = site.user(), site.user(), web.moderator().http, web.admin().http
    bot.model.always(Say(UNKNOWN))
    for words in (
        STUDENTS["question"],
        "any reduced fee for students?",
        "Is there a senior discount?",
        "Where can I park my car?",
        "Can I talk to a person please?",
    ):
        assert "Sources" not in site.ask(ann, bot, f"@{bot.username} {words}", room=room).reply
    site.ask(ben, bot, "Do students get a discount, zebra?")
    site.ask(ben, bot, "How do I report a zebra who bullies me?")

    def gaps(http):
        return {gap["question"]: gap for gap in http.get(f"{api}/unanswered").json()}

    seen, page = gaps(mod), mod.get(f"/admin/answers?base={club}").text
    assert {question: gap["times"] for question, gap in seen.items()} == {
        STUDENTS["question"]: 3,
        "Is there a senior discount?": 1,
        "Where can I park my car?": 1,
    }
    assert "zebra" not in page + json.dumps(seen)
    assert "which only admins see: 1." in page
    private = gaps(admin)["How do I report a zebra who bullies me?"]["id"]
    assert mod.delete(f"{api}/unanswered/{private}").status_code == 404
    assert admin.delete(f"{api}/unanswered/{private}").status_code == 204

    new = STUDENTS | {"gap": seen[STUDENTS["question"]]["id"]}
    saved = mod.post(f"{api}/answers", json=new).json()
    told = [mod.post(f"{api}/answers/{saved['id']}/tell").json()["told"] for _ in "12"]
    assert (saved["waiting"], told) == (2, [2, 0])
    site.finished(bot, 9)
    posts = (
        "SELECT room_id, to_user_id FROM chat_messages WHERE from_user_id = %s AND body ~ 'half'"
    )
    assert set(site.sql(posts, bot.user_id)) == {(room, None), (None, ben.user_id)}

    add(db, club, "fees.md", FEES.replace(b"March", b"April"))
    assert len(gaps(admin)) == 2
    add(db, club, "visit.md", b"# Parking\n\nYou can park your car behind the boathouse.")
    assert list(gaps(admin)) == ["Is there a senior discount?"]

    erase(ann)
    [kept] = mod.get(f"{api}/answers").json()
    assert (kept["question"], kept["answer"]) == ("", STUDENTS["answer"])
    assert kept["review_because"]
    assert mod.put(f"{api}/answers/{kept['id']}", json={}).status_code == 422
    assert mod.put(f"{api}/answers/{kept['id']}", json=STUDENTS).json()["review_because"] is None


def test_a_saved_answer_corrects_the_docs_and_a_rating_down_is_a_gap(web, site, db, club):
    bot, user, api = site.bot(knowledge=club), web.person(), f"/admin/api/knowledge/{club}"
    mod = web.moderator().http
    bot.model.always(Say("This much [1]."))
    old = site.ask(user, bot, "What does membership cost?")
    for rating, times in (("down", 1), ("down", 1), ("up", 0), ("down", 1)):
        user.http.post("/api/chat/ratings", json={"message_id": old.reply_id, "rating": rating})
        listed = web.admin().http.get(f"{api}/unanswered").json()
        assert sum(gap["rated_down"] for gap in listed) == times

    site.cli("knowledge", "answer", club, "What does membership cost?", "Fifty euros, since May.")
    reply = site.ask(user, bot, "how much is it to join?").reply

    prompt = bot.model.calls[-1].system
    assert SAVED_ANSWERS_WIN in prompt
    assert prompt.index("Fifty") < prompt.index("forty")
    assert reply.endswith("Sources:\n- [1] Saved answer: What does membership cost?")
    assert web.admin().http.get(f"{api}/unanswered").json() == []
    assert look_up(club, "Do black holes evaporate?").hits == []

    again = {"question": "what does membership cost?", "answer": "Sixty euros."}
    id = mod.post(f"{api}/answers", json=again).json()["id"]
    assert look_up(club, "the yearly fee?").hits[0].chunk.content == "Sixty euros."
    page = "# Questions and answers\n\n## what does membership cost?\n\nSixty euros.\n"
    assert mod.get(f"{api}/answers.md").text == page
    assert mod.post(f"{api}/answers", json=again | {"answer": " "}).status_code == 422
    assert mod.delete(f"{api}/answers/{id}").status_code == 204
    assert not any(hit.chunk.is_saved_answer for hit in look_up(club, "the yearly fee?").hits)


def test_a_moderator_saves_a_members_answer_in_a_room(web, site, db):
    base = store.create_base(db, store.NewBase(name=uuid4().hex)).name
    bot, room, asker, helper = site.bot(knowledge=base), site.room(), site.user(), web.person()
    mod, api = web.moderator(), f"/admin/api/knowledge/{base}/answers"

    def command(who, words):
        count = len(site.replies(bot))
        site.send(who, room, f"@{bot.username} {words}")
        return wait_for(lambda: site.replies(bot)[count:], "the bot's answer")[0]

    site.send(asker, room, "Where do I leave my car?")
    said = site.send(helper, room, "Behind the boathouse, it's free.")
    assert command(helper, "!save") == saving.ONLY_STAFF
    draft = command(mod, "!save")
    assert "**Question:** Where do I leave my car?\n\n**Answer:** Behind the boathouse" in draft
    first = re.search(r"!reword (\d+)", draft)[1]
    second = re.search(r"!reword (\d+)", command(mod, f"!reword {first} Where can I park? =>"))[1]
    assert mod.http.get(api).json() == []
    assert "already" in command(mod, f"!keep {first}")
    assert command(helper, f"!keep {second}") == saving.ONLY_STAFF
    assert command(mod, f"!keep {second}").startswith("Saved as answer")

    bot.model.then(Say("Behind the boathouse [1]."))
    assert site.ask(asker, bot, "is there parking?").reply.endswith(f"#message-{said})")
    [saved] = mod.http.get(api).json()
    assert (saved["author"], saved["question"]) == (helper.username, "Where can I park?")

    erase(helper)
    [saved] = mod.http.get(api).json()
    assert (saved["author"], saved["link"]) == (None, None)
    assert saved["review_because"]
    assert look_up(base, "is there parking?").hits[0].chunk.link == ""


def test_a_draft_is_shown_beside_an_open_questions_and_goes_with_either_message(web, site, db):
    base = store.create_base(db, store.NewBase(name=uuid4().hex)).name
    bot, room, mod = site.bot(knowledge=base), site.room(), web.moderator()
    # The draft of an open question that has the same number as the next answer.
    number = site.value("SELECT nextval('botworker.knowledge_answers_id_seq')") + 1
    post_to(db, bot.id, Place("local", str(room)), "Draft", key=f"draft:{number}", why="a test")

    def drafted(word):
        asker, helper = site.user(), site.user()
        question = site.send(asker, room, f"Where is the {word}?")
        answer = site.send(helper, room, f"Beside the {word[::-1]}.")
        site.send(mod, room, f"@{bot.username} !save")
        wait_for(lambda: any(word in one for one in site.replies(bot)), "the draft")
        return asker, question, helper, answer

    asker, question, _, _ = drafted("tamarin")
    _, _, helper, answer = drafted("pangolin")
    erased, *_ = drafted("capybara")
    with database.transaction() as transaction:
        delete_message(transaction, asker.user_id, question)
        delete_message(transaction, helper.user_id, answer)
    erase(erased)

    for word in ("tamarin", "pangolin"[::-1], "capybara"):
        assert tables_holding(site, word) == set(), word


def test_every_post_of_a_draft_goes_whatever_became_of_the_draft(web, site, db):
    base = store.create_base(db, store.NewBase(name=uuid4().hex)).name
    bot, room, mod = site.bot(knowledge=base), site.room(), web.moderator()

    def command(words):
        count = len(site.replies(bot))
        site.send(mod, room, f"@{bot.username} {words}")
        return wait_for(lambda: site.replies(bot)[count:], "the bot's answer")[0]

    for word, then, is_erased in (
        ("dugong", "!reword {} Where is it? =>", False),
        ("quetzal", "!reword {} Where is it? =>", True),
        ("caracal", "!reword {} => Next door.", False),
        ("serval", "!discard {}", False),
        ("margay", "!keep {}", False),
    ):
        asker, helper = site.user(), site.user()
        question = site.send(asker, room, f"Where is\nthe {word}?")
        answer = site.send(helper, room, f"Beside the {word[::-1]}.")
        command(then.format(re.search(r"!reword (\d+)", command("!save"))[1]))
        with database.transaction() as transaction:
            if not is_erased:
                delete_message(transaction, asker.user_id, question)
        if is_erased:
            erase(asker)
        assert tables_holding(site, word) == set(), word

        with database.transaction() as transaction:
            delete_message(transaction, helper.user_id, answer)
        assert tables_holding(site, word[::-1]) == set(), word


def test_a_handovers_answer_is_saved_after_a_warning(web, site, club, open_as):
    bot, member, mod = site.bot(knowledge=club, tools=["handover"]), site.user(), web.moderator()
    bot.model.then(use("handover", reason="Dogs."), Say("I have called someone."))
    turn = site.ask(member, bot, "Can I bring my dog?")
    id = site.value("SELECT id FROM botworker.handovers WHERE turn_id = %s", turn.id)
    mod.http.post(f"/admin/api/handovers/{id}/answers", json={"text": "Yes, on a lead."})

    page = open_as(mod, f"/admin/handovers/{id}")
    page.get_by_role("link", name="Save as an answer").click()
    page.get_by_text("This was said in private.").wait_for()
    page.get_by_role("button", name="Save answer").click()
    page.get_by_role("button", name="Tell the person who asked").wait_for()

    [saved] = mod.http.get(f"/admin/api/knowledge/{club}/answers").json()
    assert (saved["question"], saved["answer"]) == ("Can I bring my dog?", "Yes, on a lead.")
    assert (saved["author"], saved["link"]) == (mod.username, None)


def test_a_cited_upload_opens_for_those_who_can_talk_to_the_bot(web, site, db, club, monkeypatch):
    rules = pdf("Welcome to the club.", "Life jackets must be worn on the water.")
    add(db, club, "club rules.pdf", rules)
    member, blocked, guest = web.person(), web.person(), web.stranger()
    bot = site.bot({"blocked_user_ids": [blocked.user_id]}, knowledge=club)
    bot.model.always(Say("See [1]."))

    def path_in(text):
        return re.search(r"/documents/[^)\s]+", text)[0]

    def for_outsiders(question):
        hits = look_up(club, question, readers=Readers(bot.id, are_local=False)).hits
        return path_in(hits[0].chunk.link)

    cited = path_in(site.ask(member, bot, "Do I need a life jacket?").reply)
    assert cited.endswith("/club%20rules.pdf#page=2")
    assert member.http.get(cited).content == rules
    assert [one.get(cited).status_code for one in (guest, blocked.http)] == [303, 403]

    link = for_outsiders("What does membership cost?")
    assert re.search(r'id="cited">\s*<h2>Club › Fees</h2>\s*<p>Membership', guest.get(link).text)
    assert guest.get(link.replace("fees.md", "club%20rules.pdf")).status_code == 404
    monkeypatch.setattr("botworker.knowledge.bases.upload_links.DAYS_WITHOUT_LOGIN", -1)
    assert guest.get(for_outsiders("What does membership cost?")).status_code == 410
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
    assert guest.get(link).status_code == 404
