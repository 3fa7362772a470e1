"""A refresh takes away only what is really gone."""

import pytest

from botworker.core.errors import Invalid
from botworker.knowledge.bases import copies, store
from botworker.knowledge.bases.refresh import refresh
from botworker.knowledge.bases.uploads import upload_files
from botworker.knowledge.bases.website import crawl
from tests.support.docs_site import Answer, page

BOATS, FEES, FRONT = "/docs/boats.html", "/docs/fees.html", "/docs/"
NOTICE = page("<p>We are doing some maintenance, and will be back very soon.</p>")
TO_NOTICE = Answer(headers={"Location": "/maintenance"}, status=302)
# What the site serves, and what it answers at every other address. None leaves the rest as it was.
OUTAGES = {
    "the start redirects": ({FRONT: TO_NOTICE, "/maintenance": NOTICE}, None),
    "everything redirects": ({"/maintenance": NOTICE}, TO_NOTICE),
    "one page redirects": ({BOATS: TO_NOTICE, "/maintenance": NOTICE}, None),
    "every address has one page": ({}, NOTICE),
    "each has a page of its own": ({p: NOTICE + f"<!--{p}-->" for p in (BOATS, FEES, FRONT)}, None),
    "a notice that is not to be indexed": ({}, page("Soon", "<meta name=robots content=noindex>")),
    "one 403": ({BOATS: 403}, None),
    "only the start answers": ({FRONT: NOTICE.replace("</p>", "</p><a href=boats.html></a>")}, 403),
    "a page has no text": ({BOATS: "<script>start()</script>"}, None),
    "the sitemap is down": ({"/docs/sitemap.xml": 503}, None),
    "robots.txt forbids everything": ({"/robots.txt": "User-agent: *\nDisallow: /"}, None),
}


@pytest.fixture
def club(base, docs):
    docs.pages[FRONT] = docs.pages[FRONT].replace("</h1>", f"</h1><p>{'Welcome aboard. ' * 20}</p>")
    return base("website", docs.url + FRONT)


def text_of(name):
    return " ".join(chunk.content for chunk in copies.index_of(name).chunks().values())


def state_of(db, name):
    base = store.get_base(db, name)
    return base.state, base.missing


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_fails_the_refresh_and_changes_nothing(db, club, docs, outage):
    before, pages, (changed, otherwise) = text_of(club), docs.pages, OUTAGES[outage]

    docs.pages, docs.otherwise = (changed, otherwise) if otherwise else (pages | changed, 404)
    refresh(club)
    assert (store.get_base(db, club).state, text_of(club)) == ("failed", before)

    docs.pages, docs.otherwise = pages, 404
    refresh(club)
    assert (state_of(db, club), text_of(club)) == (("ready", 0), before)


def test_a_site_of_one_page_is_not_replaced_by_a_notice(db, base, docs):
    docs.pages = {"/": page("We meet on Tuesdays.")}
    name = base("website", docs.url)
    docs.pages["/"] = page("We meet on Fridays.")
    refresh(name)
    assert (state_of(db, name), text_of(name)) == (("ready", 0), "We meet on Fridays.")

    docs.pages, docs.otherwise = {}, NOTICE
    refresh(name)

    assert (state_of(db, name), text_of(name)) == (("failed", 1), "We meet on Fridays.")


@pytest.mark.parametrize("failing", [BOATS, "/docs/sitemap.xml"])
def test_a_page_that_is_gone_goes_while_another_fails(db, club, docs, failing):
    docs.pages |= {"/docs/sitemap.xml": 404, FEES: 410, failing: 500}

    refresh(club)

    assert "500" in store.get_base(db, club).problem
    assert ("red notebook" in text_of(club), "forty" in text_of(club)) == (True, False)


def test_a_host_that_answers_403_for_what_it_lacks_is_healthy(db, base, docs):
    del docs.pages["/docs/sitemap.xml"]
    docs.otherwise = 403

    assert state_of(db, base("website", docs.url + FRONT)) == ("ready", 0)


def test_a_crawl_that_is_cut_short_keeps_the_pages_that_it_did_not_reach(club, monkeypatch):
    before = text_of(club)
    monkeypatch.setattr(crawl, "MAX_PAGES", 1)

    refresh(club)

    assert text_of(club) == before


def test_a_folder_may_be_renamed_but_loses_most_of_its_files_only_with_a_yes(site, db, base):
    (folder := site.folder / "shrinking").mkdir()
    for word in ("apples", "pears", "plums"):
        (folder / f"{word}.txt").write_text(f"We grow {word}.")
    name = base("folder", folder.name)
    for file in list(folder.iterdir()):
        file.rename(file.with_suffix(".md"))
    refresh(name)
    assert state_of(db, name) == ("ready", 0)

    (folder / "apples.md").write_bytes(b"")
    refresh(name)
    assert (state_of(db, name), "apples" in text_of(name)) == (("failed", 1), True)

    (folder / "apples.md").unlink()
    (folder / "pears.md").unlink()
    said = site.cli("knowledge", "refresh", name, ok=False).stderr
    assert "2 of its 3 documents would be removed" in " ".join(said.split())
    assert "pears" in text_of(name)

    site.cli("knowledge", "prune", name, "--yes")
    assert text_of(name) == "We grow plums."
    refresh(name)
    assert state_of(db, name) == ("ready", 0)


def test_a_damaged_upload_does_not_replace_a_good_one(db):
    name = store.create_base(db, store.NewBase(name="replacing")).name
    upload_files(name, {"rules.html": b"<p>No cats.</p>"})
    upload_files(name, {"rules.html": b"<p>No dogs.</p>"})

    with pytest.raises(Invalid, match=r"rules\.html cannot be read, so the earlier one is kept"):
        upload_files(name, {"other.md": b"Other", "rules.html": b"<html><head><title>Ru"})

    refresh(name)
    assert text_of(name) == "No dogs."
