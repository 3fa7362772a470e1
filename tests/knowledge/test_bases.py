import json
import subprocess

from botworker import database
from botworker.knowledge.bases import copies, store
from botworker.knowledge.bases.refresh import refresh
from botworker.knowledge.search import search
from botworker.middleware.steps.rag_prompt import NOTHING_FITS
from botworker.middleware.steps.url_prompt import UrlPromptInjectorMiddleware
from botworker.testing import run_step
from tests.operations.test_personal_data import tables_holding
from tests.support.alert_target import AlertTarget
from tests.support.files import SCAN, pdf
from tests.support.provider import Say, use
from tests.support.waiting import wait_for


def best(name, question):
    return search(copies.index_of(name), question).hits[0].chunk


def test_a_crawl_keeps_to_its_folder_and_to_robots_txt(db, base, docs):
    name = base("website", f"{docs.url}/docs/")

    assert {one.name: one.skipped_because for one in store.list_documents(db, name, 99)} == {
        "index": None,
        "boats.html": None,
        "fees.html": None,
        "private/a.html": "robots.txt forbids it",
        "gone.html": "the server answered 404",
        "draft.html": "it asks not to be indexed",
    }
    assert not any(word in path for path in docs.asked for word in ("shop", "private", "?"))
    assert best(name, "How do I reserve a canoe?").link == f"{docs.url}/docs/boats.html#booking"
    assert not any("Imprint" in c.content for c in copies.index_of(name).chunks().values())


def test_a_refresh_embeds_what_changed_and_a_failed_one_keeps_the_content(db, base, docs):
    name = base("website", f"{docs.url}/docs/")
    docs.pages["/docs/boats.html"] = docs.pages["/docs/boats.html"].replace("red", "blue")
    assert (refresh(name), refresh(name)) == (1, 0)

    for broken in ("/docs/boats.html", "/docs/"):
        docs.pages[broken] = 503
        refresh(name)
        assert "503" in store.get_base(db, name).problem
        assert "blue notebook" in best(name, "How do I reserve a canoe?").content


def test_a_removed_page_or_source_is_no_longer_found(db, base, docs):
    name = base("website", f"{docs.url}/docs/")
    del docs.pages["/docs/boats.html"]
    refresh(name)
    assert search(copies.index_of(name), "How do I reserve a canoe?").hits == []

    store.remove_source(db, name, store.get_base(db, name).sources[0].id)

    assert search(copies.index_of(name), "What does membership cost?").hits == []


def test_a_repository_is_read_from_its_folder_and_its_links_are_not_followed(site, db, base):
    folder = site.folder / "repository/manual"
    folder.mkdir(parents=True)
    (folder / "index.md").write_text("# Club\n\n## The fee\n\nMembership costs forty euros a year.")
    (secret := site.folder / "secret.md").write_text("swordfish")
    (folder / "link.md").symlink_to(secret)
    git = ["git", "-C", folder.parent, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in ("init -q -b docs", "add .", "commit -q -m First"):
        subprocess.run([*git, *command.split()], check=True)

    name = base("git", "repository#docs:manual", base_url="https://x.example/{page}/")

    assert best(name, "What does joining cost?").link == "https://x.example/#the-fee"
    assert tables_holding(site, "swordfish") == set()


def test_the_multilingual_model_finds_an_english_page_for_a_german_question(db, base, docs):
    name = base("website", f"{docs.url}/docs/sitemap.xml")
    question = "Wie viel kostet die Mitgliedschaft?"
    assert search(copies.index_of(name), question).hits == []

    with database.transaction() as changing:
        store.change_base(changing, name, store.BaseChanges(model="multilingual"))
    assert "forty" in best(name, "What does membership cost?").content
    refresh(name)

    assert "forty" in best(name, question).content


def test_a_base_follows_its_documents_language_unless_a_model_is_named(site, db, base):
    (folder := site.folder / "verein").mkdir()
    (folder / "a.md").write_text("# Zeiten\n\nDas Bootshaus öffnet jeden Morgen um acht Uhr.")
    name, named = base("folder", "verein", model="auto"), base("folder", "verein", model="english")

    assert [store.get_base(db, one).model for one in (name, named)] == ["multilingual", "english"]
    assert best(name, "Wann macht das Bootshaus auf?").heading == "Zeiten"
    assert search(copies.index_of(name), "Guten Morgen").hits == []


def test_a_bot_cites_searches_and_lists_what_it_could_not_find(site, base, docs):
    name, user = base("website", f"{docs.url}/docs/"), site.user()
    bot = site.bot(knowledge=name, tools=["knowledge"])
    made_up = "In the notebook. [1]\n\nSources:\n- https://made-up.example"
    searching = use("knowledge", query="What does membership cost?")
    bot.model.then(Say(made_up), searching, Say("Forty euros a year."))

    first, second = (
        site.ask(user, bot, words).reply for words in ("Can I book a canoe?", "Preis?")
    )
    for asked in (
        "Who is the narwhal?",
        "Do black holes evaporate?",
        "who is the Narwhal",
        "thanks",
    ):
        site.ask(site.user() if "holes" in asked else user, site.bot(knowledge=name), asked)

    booking = f"[Boats › Booking]({docs.url}/docs/boats.html#booking)"
    assert first == f"In the notebook. [1]\n\nSources:\n- [1] {booking}"
    assert second == f"Forty euros a year.\n\nSources:\n- [Fees]({docs.url}/docs/fees.html)"
    assert bot.model.calls[1].messages[1]["content"] == "In the notebook. [1]"
    assert NOTHING_FITS not in bot.model.calls[0].system
    gaps = json.loads(site.cli("knowledge", "unanswered", name, "--json").stdout)
    assert [(gap["times"], "arwhal" in gap["question"]) for gap in gaps] == [(2, True), (1, False)]
    cited = "SELECT array_agg(document ORDER BY turn_id) FROM botworker.knowledge_citations"
    assert site.value(f"{cited} WHERE base = '{name}'") == ["boats.html", "fees.html"]


def test_beat_refreshes_alerts_and_takes_over_from_a_refresh_that_died(own_site, docs):
    site = own_site
    site.cli("knowledge", "create", "Club")
    bot = site.bot(knowledge="club")
    assert "club has no content" in site.cli("doctor", bot.username, ok=False).stdout
    site.cli("knowledge", "add", "club", "website", f"{docs.url}/docs/")
    died = "due_at = NULL, token = gen_random_uuid(), lease_until = now()"
    site.sql(f"UPDATE botworker.knowledge_bases SET {died}")
    with AlertTarget() as target:
        site.start("listener", "beat", BOTWORKER_ALERT_URLS=target.url)
        site.start("worker", BOTWORKER_HOME=str(site.folder / "another-host"))
        wait_for(lambda: site.value("SELECT refreshed_at FROM botworker.knowledge_bases"), "it")
        hours = (
            "SELECT round(extract(epoch FROM due_at - now()) / 3600) FROM botworker.knowledge_bases"
        )
        assert site.value(hours) == 24

        docs.pages["/docs/"] = ("/maintenance.html",)
        docs.pages["/maintenance.html"] = "<p>We will be back soon.</p>"
        site.sql("UPDATE botworker.knowledge_bases SET due_at = now()")
        target.hears("club failed to refresh")
        target.hears("botworker knowledge prune club")

    site.ask(site.user(), bot, "How do I reserve a canoe?")
    assert "red notebook" in bot.model.calls[0].system


def test_the_url_step_gives_a_pages_text_and_not_its_markup(docs):
    config = {"url": f"{docs.url}/docs/fees.html", "ttl": 0, "max_bytes": 40}

    prompt = run_step(UrlPromptInjectorMiddleware, "hi", config).ctx.system_prompt

    assert prompt == "# Fees\n\nMembership costs forty euros a y"


def test_the_operator_is_told_of_a_scanned_page(site, tmp_path):
    site.cli("knowledge", "create", base := "scans")
    (file := tmp_path / "rules.pdf").write_bytes(pdf("Row gently", SCAN))

    site.cli("knowledge", "upload", base, file)
    said = site.cli("knowledge", "refresh", base).stderr

    assert "Skipped a part of rules.pdf: page 2 is a scan, and was not read." in said
