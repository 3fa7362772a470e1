from html import escape

import pytest

from botworker.platforms.local.markup import safe_html
from tests.support.installation import CHECKOUT


def test_a_table_is_rendered_unless_its_padding_would_be_huge():
    assert "<td>1</td>" in safe_html("|a|b|\n|-|-|\n|1|2|")
    assert len(safe_html("|a" * 128 + "|\n" + "|-" * 128 + "|\n" + "a\n" * 128)) < 5000


@pytest.mark.parametrize(
    "text",
    [
        "[a]: http://x/" + "&" * 8000 + "\n\n" + "[a]" * 2600,
        "[a]: http://x/" + "&" * 8000 + "\n\n" + "[a] " * 100,
        ">" * 19 + "<b>\n" + "b\n" * 7900,
        ">" * 10 + "a\n" + "b\n" * 2000,
        ">" * 25 + " deep words",
        "[" * 16_000,
        "|a" * 70 + "|\n" + "|:-:" * 70 + "|\n" + "a\n" * 66,
    ],
    ids=lambda text: f"{text[:12]!r} {len(text)}",
)
def test_a_message_that_would_cost_too_much_is_shown_whole_as_plain_text(text):
    assert safe_html(text).replace("<br />", "") == f"<p>{escape(text)}</p>\n"


def test_ordinary_markdown_is_within_the_limits():
    assert safe_html("[a]\n\n[a]: http://x/") == '<p><a href="http://x/">a</a></p>\n'
    for page in (CHECKOUT / "docs").glob("*.md"):
        assert safe_html(page.read_text()).startswith("<h1>"), page


@pytest.mark.parametrize(
    "text", ["1945.", "2*3*4", "[todo]: x", "[a]: http://x/", "-", "x**2 + y**3"]
)
def test_what_only_looks_like_markup_loses_no_text(text):
    assert safe_html(text) == f"<p>{text}</p>\n"
