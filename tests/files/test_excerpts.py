from hypothesis import given, settings
from hypothesis import strategies as st

from botworker.attachments.excerpts import excerpt
from botworker.knowledge.terms import words_in


def taken(text, question=""):
    return excerpt(text, words_in(question), 12_000)


def test_one_error_is_found_among_many_repeats_of_another_and_many_matches():
    lines = [f"{n} error: cache miss {n}" if n % 2 else f"{n} backup ran" for n in range(9000)]
    lines[4000:4002] = ["mounting /data", "OSError: no space left"]
    assert "mounting /data\nOSError: no space left" in taken("\n".join(lines), "Did backup run?")


def test_a_passage_comes_with_its_page_and_is_found_by_word_or_by_page():
    pages = [f"# Page {n}\n\n" + "Boats are rowed on lakes.\n" * 200 for n in range(1, 31)]
    pages[16] += "Fees are refunded within a week.\n" + "Boats float.\n" * 100
    text = "\n".join(pages)

    before = taken(text, "How do refunds work?").partition("refunded within a week")
    assert (bool(before[1]), before[0].rpartition("# Page ")[2][:2]) == (True, "17")
    assert taken(text, "What is on page 23?").count("Boats") > 200
    assert pages[22] in taken(text, "What is on page 23?")


def test_a_row_comes_with_its_tables_header():
    rows = "".join(f"| boat {n} | {n % 7} |\n" for n in range(9000))
    found = taken(f"| Boat | Oars |\n| --- | --- |\n{rows}", "How many oars has boat 4711?")
    nearby = found.partition("| boat 4711 | 0 |")[0].rpartition("left out here …]\n")[2]
    assert ("| boat 4711 |" in found, nearby.startswith("| Boat | Oars |")) == (True, True)


def test_with_nothing_to_go_on_the_whole_file_is_sampled():
    found = taken("".join(f"part{n // 1000} text\n" for n in range(10_000)))
    assert all(f"part{n}" in found for n in range(10))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["# T\n", "\n\n", "|a|\n|---|\n", "x" * 700, "error 5 ", "a b\n"]),
        min_size=1,
    )
)
def test_it_keeps_to_its_limit_and_to_the_files_end(pieces):
    text = "".join(pieces) * 300
    found = excerpt(text, ["a"], 3000)
    assert (len(found) <= 3000, found[-1], found[0]) == (True, text[-1], text[0])
