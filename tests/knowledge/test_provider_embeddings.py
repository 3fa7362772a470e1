from uuid import uuid4

import pytest

from botworker import database
from botworker.core.errors import Invalid
from botworker.knowledge.answers.store import Credit, Words
from botworker.knowledge.bases import store
from botworker.knowledge.bases.refresh import refresh
from botworker.knowledge.embedding import MULTILINGUAL_MODEL
from botworker.knowledge.gap_groups import list_gaps
from botworker.knowledge.gap_sorting import sort_gaps
from botworker.knowledge.likeness import LOCAL_MODEL
from botworker.staff.teaching import teach
from config.settings import reload_settings
from tests.support.provider import Fail, Say

QUESTION = "What does membership cost?"


def test_a_providers_embeddings_are_charged_within_the_caps(site, db, base, docs, monkeypatch):
    monkeypatch.setenv("AI_PRICE_OPENAI_INPUT_PER_MILLION_USD", "")  # The published price applies.
    reload_settings()
    payer, script = site.bot(), site.provider.models["text-embedding-3-small"]
    model = "openai/text-embedding-3-small"
    name = base("website", f"{docs.url}/docs/", model=model, paid_by=payer.username)

    made = store.get_base(db, name)
    assert (made.state, made.model, made.paid_by) == ("ready", model, payer.username)
    [paid] = site.ledger(payer)
    tokens = sum(len(text.split()) for text in script.calls[-1])
    assert (paid.operation, paid.input_tokens) == ("embed", tokens)
    assert float(paid.estimated_cost_usd) == pytest.approx(tokens * 0.02 / 1e6)
    assert (refresh(name), len(site.ledger(payer))) == (0, 1)

    # A search is paid by the bot that is asked, and put down to the member.
    bot, user = site.bot(knowledge=name), site.user()
    assert site.ask(user, bot, "Membership cost?").outcome == "replied"
    assert "forty" in bot.model.calls[-1].system
    assert [row.operation for row in site.ledger(bot)] == ["embed", "generate_text"]
    calls = "SELECT calls FROM botworker.member_usage WHERE person = %s"
    assert site.value(calls, f"local:{user.user_id}") == 2

    # When the provider refuses, the search goes by words, at no cost.
    script.then(Fail(400))
    assert site.ask(site.user(), bot, QUESTION).outcome == "replied"
    assert "forty" in bot.model.calls[-1].system
    assert (site.ledger(bot)[2].status, site.ledger(bot)[2].estimated_cost_usd) == ("error", 0)

    # With no money, nothing is sent, and the base keeps its content.
    site.sql("UPDATE ai_bots SET weekly_budget_usd = 0 WHERE id IN (%s, %s)", payer.id, bot.id)
    docs.pages["/docs/boats.html"] = docs.pages["/docs/boats.html"].replace("red", "blue")
    sent = len(script.calls)
    refresh(name)
    assert site.ask(site.user(), bot, QUESTION).outcome == "over_budget"
    assert len(script.calls) == sent
    stopped = store.get_base(db, name)
    assert ("could cost" in stopped.problem, stopped.chunks) == (True, made.chunks)

    with database.transaction() as changing:
        store.change_base(changing, name, store.BaseChanges(model="auto"))
    refresh(name)
    assert (store.get_base(db, name).model, store.get_base(db, name).problem) == ("english", None)


def test_a_providers_model_needs_a_provider_that_has_one_and_a_bot_that_pays(db):
    for model, payer, cause in [
        ("openai/text-embedding-3-small", None, "name the bot"),
        ("openai/text-embedding-3-small", "nobody", "no bot named"),
        ("anthropic/claude", None, "offers no embeddings"),
        ("opnai/x", None, "no provider named"),
    ]:
        with pytest.raises(Invalid, match=cause):
            store.create_base(db, store.NewBase(name=uuid4().hex, model=model, paid_by=payer))


def test_saved_answers_and_gaps_follow_a_base_to_a_providers_model(site, db, base, docs):
    name = base("website", f"{docs.url}/docs/")
    bot, user = site.bot(knowledge=name), site.user()
    bot.model.always(Say("I do not know."))
    words = Words(question="Can I bring my dog?", answer="Yes, on a lead.")
    with database.transaction() as changing:
        teach(changing, name, words, Credit())
    for question in ("Is there a student discount?", QUESTION):
        site.ask(user, bot, question)
    sort_gaps(name)

    hosted = store.BaseChanges(model="openai/text-embedding-3-small", paid_by=bot.username)
    with database.transaction() as changing:
        store.change_base(changing, name, hosted)
    refresh(name)
    sent = site.provider.models["text-embedding-3-small"].calls
    calls_before, rows_before = len(sent), len(site.ledger(bot))
    for question in ("any reduced fee for students?", "are pets like dogs allowed?"):
        site.ask(user, bot, question)
    sort_gaps(name)

    assert "on a lead" in bot.model.calls[-1].system
    gaps = {gap.question: gap.times for gap in list_gaps(db, name, with_private=True)}
    assert (gaps["Is there a student discount?"], gaps[QUESTION]) == (2, 1)
    charged = [row for row in site.ledger(bot)[rows_before:] if row.operation == "embed"]
    assert len(charged) == len(sent) - calls_before == 2


def test_the_local_model_follows_the_language_of_saved_answers(site, db, monkeypatch):
    monkeypatch.setattr("botworker.knowledge.bases.refresh.embed_answers", lambda name: None)
    hosted = {"model": "openai/text-embedding-3-small", "paid_by": site.bot().username}
    answer = "Ja, Studierende zahlen die Hälfte, wenn sie uns jedes Jahr ihren Ausweis zeigen. " * 3
    for choice in ({}, hosted):
        name = store.create_base(db, store.NewBase(name=uuid4().hex, **choice)).name
        with database.transaction() as changing:
            teach(changing, name, Words(question="Gibt es Rabatt?", answer=answer), Credit())
        refresh(name)
        local = f"SELECT {LOCAL_MODEL} FROM botworker.knowledge_bases WHERE name = %s"
        assert site.value(local, name) == MULTILINGUAL_MODEL
