"""Reading feeds as they are really written, and telling which items are new."""

from datetime import UTC, datetime, timedelta

import pytest

from botworker.activities.announcements.feed_items import Item, items_in
from botworker.activities.announcements.novelty import marked, new_among
from botworker.core.errors import BotworkerError
from tests.support.feed_server import item, rss

ATOM = """<?xml version="1.0" encoding="{}"?>
<feed xmlns="http://www.w3.org/2005/Atom"><title>Café</title>
<entry><id>b</id><title type="html">Vec&amp;lt;T&amp;gt; &lt;b&gt;grün&lt;/b&gt;</title>
<link href="/b"/><updated>2026-01-02T10:00:00+02:00</updated>
<content type="html">&lt;p&gt;One&lt;/p&gt;&lt;p&gt;two&lt;/p&gt;&lt;script&gt;x&lt;/script&gt;
</content></entry>
<entry><id>c</id><title>a &lt; b</title><link href="javascript:x"/>
<updated>2026-01-03T00:00:00Z</updated></entry></feed>"""
START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_items_are_plain_text_and_the_oldest_is_first(encoding):
    first, second = items_in(ATOM.format(encoding).encode(encoding), "https://x.test/feed")

    assert (first.title, first.link) == ("Vec<T> grün", "https://x.test/b")
    assert (first.values["summary"], first.values["feed"]) == ("One two", {"title": "Café"})
    assert first.values["published"] == "2026-01-02 08:00 UTC"
    assert (second.title, second.link) == ("a < b", "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html><body>Log in</body></html>", "not an RSS or Atom feed"),
        (b"", "not an RSS or Atom feed"),
        (rss(item("a"), item("b"))[:-40], "breaks off"),
        (rss(item("a"), item("b")).removesuffix(b"</channel></rss>"), "breaks off"),
    ],
)
def test_what_is_no_whole_feed_is_a_failure(content, cause):
    with pytest.raises(BotworkerError, match=cause):
        items_in(content)


def items(numbers, id="id{}", link="link{}", title="title{}", days=lambda number: number):
    return [
        Item(id.format(n), link.format(n), title.format(n), START + timedelta(days(n)))
        for n in numbers
    ]


EIGHT, NINE = range(8), range(9)
ALL_NEW = {"id": "x{}", "link": "x{}", "title": "x{}"}


@pytest.mark.parametrize(
    ("before", "after", "new", "held_back"),
    [
        (items(EIGHT), items(NINE, title="edited{}"), ["edited8"], 0),
        (items(EIGHT), items(NINE, id="x{}"), ["title8"], 0),
        (items(EIGHT), items(NINE, id="x{}", link="moved{}"), ["title8"], 0),
        (items(EIGHT), items(NINE, id="x{}", days=lambda _: 99), ["title8"], 0),
        (items(EIGHT, id=""), items(NINE, id="", title="edited{}"), ["edited8"], 0),
        (items(EIGHT, "a", "a"), items(NINE, "a", "a"), ["title8"], 0),
        (items(EIGHT, link="a", title="a"), items(NINE, link="a", title="a"), ["a"], 0),
        (items([0], link="a"), items([1], link="a"), ["title1"], 0),
        (items(EIGHT), items(NINE, **ALL_NEW), ["x8"], 8),
        (items(EIGHT), items(NINE, **ALL_NEW, days=lambda _: 99), [], 9),
        (items(EIGHT), items(range(8, 16)), [f"title{n}" for n in range(8, 16)], 0),
    ],
)
def test_only_what_is_really_new_is_posted(before, after, new, held_back):
    known = {mark for one in marked(before) for mark in one.marks}

    found, held = new_among(marked(after), known, before[-1].date)

    assert ([one.item.title for one in found], held) == (new, held_back)
