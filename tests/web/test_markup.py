import re
from html import escape

import pytest

from botworker.platforms.irc.lines import lines_of, plain
from botworker.platforms.local.markup import safe_html
from botworker.platforms.telegram.messages import formatted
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


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("**注意：**请", "注意：请"),
        ("これは**「重要」**です", "これは「重要」です"),
        ("**一：**甲，**二：**乙", "一：甲，二：乙"),
        ("**중요(필수)**입니다", "중요(필수)입니다"),
        ("in pkg/__init__.py and __main__", None),
        (r"C:\app\__init__.py or C:\app\_internal\x", None),
        ("self.__secret__ and _private.py, then class_ too", None),
        ("__bold__ and _slanted_.", "bold and slanted."),
        (r"my\_file.py", "my_file.py"),
    ],
)
def test_emphasis_and_names_in_code_show_as_meant_wherever_we_render(text, shown):
    everywhere = {
        re.sub(r"<[^>]*>", "", safe_html(text)).strip(),
        plain("".join(lines_of(text, 400))),
        formatted(text)["text"],
    }
    assert everywhere == {shown or text}


def test_emphasis_in_chinese_covers_what_the_stars_enclose():
    assert safe_html("**注意：**请**不要**走") == (
        "<p><strong>注意：</strong>请<strong>不要</strong>走</p>\n"
    )


def test_a_pasted_traceback_is_a_listing():
    pasted = """Traceback (most recent call last):
  File "/app/__init__.py", line 3, in <module>
    run(*args, **kwargs) * 2
    ~~~^^^~~~
TypeError: __hook__() takes *no* arguments
"""
    listing = f"<pre><code>{escape(pasted)}</code></pre>\n"
    assert safe_html(f"Help:\n{pasted}*Why?*") == f"<p>Help:</p>\n{listing}<p><em>Why?</em></p>\n"
