"""Websites as they are really served."""

import gzip

import pytest

from botworker.core.errors import BotworkerError
from botworker.knowledge.bases.website.crawl import from_website
from botworker.knowledge.formats import chunks_in
from botworker.middleware.url_cache import fetch_text
from tests.support.docs_site import Answer, page


def linking(words, *addresses):
    return page(f"<p>{words}</p>" + "".join(f"<a href='{to}'></a>" for to in addresses))


def sitemap(*addresses, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{one}</loc></{entry}>" for one in addresses)
    return f"<{root} xmlns='http://www.sitemaps.org/schemas/sitemap/0.9'>{entries}</{root}>"


def crawled(docs, start):
    """The text of each page, or its problem, by its path."""
    return {
        file.url.removeprefix(docs.url) if file.url else file.name: file.problem
        or chunks_in(file.name, file.content, file.suffix)[0].content
        for file in from_website(docs.url + start, set())
    }


GUIDE = {"/guide/intro", "/guide/setup"}


@pytest.mark.parametrize(
    ("start", "redirect", "expected"),
    [
        ("/guide/intro", None, GUIDE),
        ("/guide", ("/guide/intro",), GUIDE),
        ("/", ("/guide/intro",), GUIDE | {"/api/calls"}),
        ("", ("/guide/intro",), GUIDE | {"/api/calls"}),
        ("/", "<meta http-equiv=Refresh content='0; URL=guide/intro'>", GUIDE | {"/api/calls"}),
        ("/old/start", ("/guide/intro",), GUIDE),
    ],
)
@pytest.mark.parametrize("ending", ["", "/", ".html", "/index.html"])
def test_a_first_page_leads_to_the_pages_beside_it(docs, start, redirect, expected, ending):
    paths = [f"{path}{ending}" for path in (*GUIDE, "/api/calls")]
    docs.pages = {path: linking(path, *paths) for path in paths}
    if type(redirect) is tuple:
        docs.pages[start or "/"] = (redirect[0] + ending,)
    elif redirect:
        docs.pages[start] = redirect.replace("intro", f"intro{ending}")

    found = crawled(docs, start if redirect else start + ending)

    assert set(found) == {path + ending for path in expected}


@pytest.mark.parametrize(
    ("start", "folder"), [("/docs", "/docs"), ("/v1.2", "/v1.2"), ("/", "/en/")]
)
def test_a_folder_with_pages_below_it_is_not_left(docs, start, folder):
    below = f"{folder.rstrip('/')}/setup"
    docs.pages = {start: (folder,)} | {folder: linking("Front", below, "/shop"), below: "Setup"}

    assert set(crawled(docs, start)) == {folder, below}


@pytest.mark.parametrize("start", ["/docs/", "/maps/all.xml.gz"])
def test_sitemaps_may_be_gzipped_nested_and_redirected(docs, start):
    index = sitemap(f"{docs.url}/maps/old.xml", root="sitemapindex", entry="sitemap")
    hidden = docs.url.replace("http:", "https:") + "/docs/hidden"
    docs.pages = {
        "/robots.txt": f"User-agent: *\nSitemap: {docs.url}/maps/all.xml.gz",
        "/maps/all.xml.gz": Answer(gzip.compress(index.encode()), {"Content-Type": "a/gzip"}),
        "/maps/old.xml": ("/maps/new.xml",),
        "/maps/new.xml": f"\ufeff<?xml version='1.0'?>{sitemap(hidden)}",
        "/docs/": "Front",
        "/docs/hidden": "Hidden",
    }

    assert crawled(docs, start)["/docs/hidden"] == "Hidden"


def test_a_first_address_that_is_no_sitemap_says_so(docs):
    docs.pages["/docs/sitemap.xml"] = page("Not found")

    with pytest.raises(BotworkerError, match="it is not a sitemap"):
        crawled(docs, "/docs/sitemap.xml")


@pytest.mark.parametrize(
    ("words", "encoding", "head", "header"),
    [
        ("Привет, мир", "cp1251", "<meta charset=windows-1251>", ""),
        ("“Größe” 9 €", "cp1252", "<meta charset='ISO-8859-1'>", ""),
        ("会費", "sjis", "<meta http-equiv=Content-Type content='text/html; charset=sjis'>", ""),
        ("Größe", "utf-8", "<meta charset=windows-1252>", "; charset=utf-8"),
        ("Größe", "cp1252", "<meta charset=utf-8>", "; charset=windows-1252"),
        ("Größe", "utf-16", "", ""),
        ("Größe", "utf-8", "", "; charset=nonsense"),
    ],
)
def test_a_page_is_decoded_as_a_browser_would(docs, words, encoding, head, header):
    body = page(words, head).encode(encoding)
    docs.pages = {"/": Answer(body, {"Content-Type": f"text/html{header}"})}

    assert crawled(docs, "/") == {"/": words}
    assert fetch_text(docs.url, 10) == words


def test_a_page_that_names_no_encoding_keeps_its_letters(docs):
    words = "Die Größe der Gebühr beträgt 9,90 € für Gäste."
    docs.pages = {"/": Answer(page(words).encode("cp1252"))}

    assert crawled(docs, "/") == {"/": words}


@pytest.mark.parametrize(
    ("header", "is_indexed", "is_followed"),
    [
        ("noindex", False, True),
        ("NoFollow", True, False),
        ("none", False, False),
        ("max-image-preview: none, noindex", False, True),
        ("max-image-preview: none", True, True),
        ("googlebot: noindex, nofollow", True, True),
        ("otherbot: nofollow, botworker: noindex", False, True),
    ],
)
def test_x_robots_tag_is_obeyed(docs, header, is_indexed, is_followed):
    docs.pages = {"/": Answer(linking("Front", "/a").encode(), {"X-Robots-Tag": header}), "/a": "A"}

    found = crawled(docs, "/")

    assert (found["/"] == "Front", "/a" in found) == (is_indexed, is_followed)


def test_the_first_address_keeps_its_query(docs):
    docs.pages = {
        "/docs/": "English",
        "/docs/?lang=de": linking("Deutsch", "fees?lang=de", "?lang=fr"),
        "/docs/fees?lang=de": "Beitrag",
    }

    assert crawled(docs, "/docs/?lang=de") == {
        "/docs/?lang=de": "Deutsch",
        "/docs/fees?lang=de": "Beitrag",
        "Addresses with another query (1)": "only the query of the first address is followed",
    }
