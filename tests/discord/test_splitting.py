import re

from hypothesis import given, settings
from hypothesis import strategies as st

from botworker.platforms import splitting

PIECES = ["```", "```py\n", "\n```\n", "`", "\n", "\n\n", " ", "word", "😀", "é"]
runs = st.builds(
    lambda piece, n: piece * n, st.sampled_from(PIECES), st.sampled_from([1, 2, 7, 40])
)
texts = st.lists(runs | st.text(max_size=8), max_size=30).map("".join)


def split_message(text, limit=2000):
    return splitting.split_message(text, limit, "utf-16-le")


def visible(text):
    return "".join(text.split())


def assert_nothing_is_lost_or_added(parts, text):
    """Each part is the next stretch of the text, apart from a fence at either end."""
    stretches = [
        {
            visible(body)
            for start in (part, re.sub(r"\A```\S*\n", "", part))
            for body in (start, start.removesuffix("\n```"))
        }
        for part in parts
    ]
    rests = {visible(text)}
    for readings in stretches:
        rests = {rest[len(one) :] for rest in rests for one in readings if rest.startswith(one)}
    assert "" in rests


@settings(max_examples=500)
@given(texts, st.integers(60, 200))
def test_parts_fit_close_their_fences_and_lose_nothing(text, limit):
    parts = split_message(text, limit)

    assert all(part.strip() and len(part.encode("utf-16-le")) <= 2 * limit for part in parts)
    assert all(part.count("```") % 2 == 0 for part in parts[:-1])
    if text.count("```") % 2 == 0:
        assert all(part.count("```") % 2 == 0 for part in parts)
    assert_nothing_is_lost_or_added(parts, text)


def test_the_limit_is_2000_utf16_units():
    assert split_message("😀" * 1000) == ["😀" * 1000]
    assert len(split_message("😀" * 1000 + "a")) == 2


def test_a_paragraph_end_is_preferred_to_a_line_end():
    first, second = "a" * 1000 + "\n\n", "b" * 500 + "\n" + "c" * 1000
    assert split_message(first + second) == [first, second]


def test_a_code_block_is_reopened_in_its_language():
    for part in split_message("```python\n" + "print(1)\n" * 500 + "```"):
        assert re.fullmatch(r"```python\n(print\(1\)\n)+```", part)
