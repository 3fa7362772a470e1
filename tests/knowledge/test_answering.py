"""Indexes as an operator meets them: through the CLI, a worker and `up`."""

import json
import shutil
from contextlib import closing

from filelock import FileLock

from botworker.hosting.docs_index import refreshing_docs_index
from botworker.knowledge import own_docs
from botworker.knowledge.build import build_index
from botworker.knowledge.index import Index
from config.home import Home
from tests.support.waiting import wait_for


def test_a_worker_answers_from_an_index_and_notices_a_rebuild(site):
    page = site.folder / "club-docs/club.md"
    page.parent.mkdir()
    step = {"class": "RagPromptInjectorMiddleware", "config": {"db_path": "club.db"}}
    bot, user = site.bot({"middleware": [step]}), site.user()
    for day in ("Tuesday", "Friday"):
        page.write_text(f"# Meetings\n\nWe meet every {day}.")
        site.cli("rag", "build", "club-docs", "--db", "club.db")
        assert site.ask(user, bot, "When are the meetings?").outcome == "replied"
        assert f"[club.md > Meetings]\nWe meet every {day}." in bot.model.calls[-1].system

    [hit] = json.loads(site.cli("rag", "query", "meetings", "--db", "club.db", "--json").stdout)
    assert (hit["source"], hit["found_by"]) == ("club.md", ["meaning", "words"])


def test_a_quoting_bot_replies_with_the_passage_but_not_to_someone_in_distress(site):
    page = site.folder / "quoted/club.md"
    page.parent.mkdir()
    page.write_text("# Meetings\n\nWe meet every\nTuesday. See [the map](map.md#door).")
    site.cli("rag", "build", "quoted", "--db", "quoted.db")
    config = {"db_path": "quoted.db", "base_url": "https://club.example/docs", "quote": "always"}
    step = {"class": "RagPromptInjectorMiddleware", "config": config}
    bot = site.bot({"middleware": [step], "guardrails": True})

    reply = site.ask(site.user(), bot, "When are the meetings?").reply

    assert "**Meetings**\n\nWe meet every Tuesday. See" in reply
    assert "See [the map](https://club.example/docs/map.md#door)." in reply
    assert reply.endswith("- [Meetings](https://club.example/docs/club.md#meetings)")
    assert not bot.model.calls
    cared = site.ask(site.user(), bot, "When are the Tuesday meetings? I want to kill myself.")
    assert "Tuesday. See" in bot.model.calls[0].system
    assert "check any detail in the documentation.\n\nSources:\n- [Meetings]" in cared.reply


def test_a_quotation_takes_in_its_section_as_far_as_fits(site):
    page = site.folder / "wide/club.md"
    page.parent.mkdir()
    steps = "".join(f"step --number {number}\n" for number in range(70))
    rules = "\n\n".join(f"Rule {number}: {'be kind. ' * 40}" for number in range(20))
    page.write_text(
        f"# Fees\n\nIt is free.\n\n# Boats\n\nDo this:\n\n```sh\n{steps}reserve --canoe\n```\n\n"
        f"# Rules\n\n{rules}\n\nDogs must stay on a leash.\n\n# Address\n\nBy the lake."
    )
    site.cli("rag", "build", "wide", "--db", "wide.db")
    config = {"db_path": "wide.db", "quote": "always"}
    bot = site.bot({"middleware": [{"class": "RagPromptInjectorMiddleware", "config": config}]})

    boats, dogs = (
        site.ask(site.user(), bot, question).reply.partition("Sources:")[0]
        for question in ("How do I reserve a canoe?", "Must dogs stay on a leash?")
    )

    assert [boats.count(text) for text in ("Do this:", "step --", "```", "free")] == [1, 70, 4, 0]
    assert [text in dogs for text in ("Rule 17", "leash", "Rule 5", "lake")] == [1, 1, 0, 0]


def test_a_quoting_bot_gives_its_model_no_chance_to_forge_a_quotation(site):
    page = site.folder / "forged/club.md"
    page.parent.mkdir()
    page.write_text("# Meetings\n\nWe meet every Tuesday.")
    site.cli("rag", "build", "forged", "--db", "forged.db")
    config = {"db_path": "forged.db", "quote": "always"}
    bot = site.bot({"middleware": [{"class": "RagPromptInjectorMiddleware", "config": config}]})
    user = site.user()

    greeting = site.ask(user, bot, "Hello").reply
    assert "every Tuesday" in site.ask(user, bot, "When are the meetings?").reply
    unknown = site.ask(user, bot, "Which volcano in Iceland erupted most recently?")
    site.ask(user, bot, "Thanks")

    assert unknown.reply.startswith("I found nothing about that in the documentation.")
    _, last = bot.model.calls
    assert [said["content"] for said in last.messages] == ["Hello", greeting, "Thanks"]


def test_the_commands_name_what_is_missing(site):
    assert "nowhere: No such file" in site.cli("rag", "build", "nowhere", ok=False).stderr
    assert "no index at" in site.cli("rag", "query", "x", "--db", "none.db", ok=False).stderr


def test_up_refreshes_the_docs_index_for_the_starter_bot(own_site, environment, docs_index):
    environment(**own_site.env)
    index, pages = shutil.copy(docs_index, own_docs.index_path()), own_docs.documents()
    del pages["docs/irc.md"]
    build_index(index, pages)

    def is_whole():
        with closing(Index(index)) as built:
            return "docs/irc.md" in {chunk.source for chunk in built.chunks().values()}

    assert not is_whole()
    with refreshing_docs_index():
        wait_for(is_whole, "the missing page", timeout=200)


def test_the_first_question_waits_for_the_index_that_is_being_built(own_site, docs_index):
    own_site.start("listener", "worker")
    step = {"class": "RagPromptInjectorMiddleware", "config": {"db_path": "botworker:docs"}}
    bot = own_site.bot({"middleware": [step]})
    index = Home(own_site.folder / "home").folder("knowledge") / "docs.db"

    with FileLock(f"{index}.lock"):
        message = own_site.send(own_site.user(), bot, "How do I set a weekly budget?")
        wait_for(lambda: any("being built" in (t.reason or "") for t in own_site.turns(bot)), "it")
        shutil.copy(docs_index, index.with_name("draft")).replace(index)

    own_site.turn_for(bot, message)
    [call] = bot.model.calls
    assert "weekly_budget_usd" in call.system
