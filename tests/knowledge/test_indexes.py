"""Building and searching, with the real embedding model."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest
import sqlite_vec

from botworker.core.errors import BotworkerError, Invalid
from botworker.knowledge import embedding, own_docs
from botworker.knowledge.build import build_index
from botworker.knowledge.chunks import CHUNK_CHARS
from botworker.knowledge.conversation import context_for
from botworker.knowledge.documents import find_documents, read_chunks
from botworker.knowledge.index import shared_index
from botworker.knowledge.search import search
from botworker.middleware.steps.rag_prompt import (
    NOTHING_FITS,
    RagPromptConfig,
    RagPromptInjectorMiddleware,
)
from botworker.testing import run_step
from tests.support.files import docx, pdf

CLUB = """# Club

## Meetings

We meet every Tuesday at seven in the old boathouse.

## Fees

Membership costs forty euros a year.

## Uploads

The gallery cuts each picture at `zq_limit`.
"""
WHEN = "When are the meetings?"


@pytest.fixture
def root(tmp_path, environment):
    environment(BOTWORKER_ROOT=tmp_path, BOTWORKER_HOME=tmp_path / "home")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/club.md").write_text(CLUB)
    return tmp_path


def build(root, **options):
    return build_index(root / "club.db", find_documents([root / "docs"]), **options)


def best(root, question):
    return search(shared_index(root / "club.db"), question).hits[0].chunk


def step(message, asked=None, **config):
    history = [{"role": "user", "content": asked}] if asked else []
    context = {"system_prompt": "Be kind.", "conversation_history": history}
    config = {"db_path": "club.db"} | config
    return run_step(RagPromptInjectorMiddleware, message, config, **context)


def chunks_in(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    return [(c.heading, c.content) for c in read_chunks(find_documents([tmp_path / name]))]


def test_a_passage_is_injected_with_its_source_and_breadcrumb(root):
    build(root)
    result = step(f"@bot {WHEN}", top_k=1, position="prepend", separator="|", script_path="x.py")
    assert result.ctx.system_prompt.endswith(
        "[club.md > Club > Meetings]\nWe meet every Tuesday at seven in the old boathouse.|Be kind."
    )
    assert result.notes[0].startswith("hit source=club.md > Club > Meetings")


@pytest.mark.parametrize("message", ["How do black holes evaporate?", '" OR ( NEAR *', "_"])
def test_the_model_is_told_when_nothing_fits(root, message):
    build(root)
    result = step(message)
    assert result.ctx.system_prompt == f"Be kind.\n\n{NOTHING_FITS}"
    assert result.notes == ["nothing_relevant"]


@pytest.mark.parametrize("message", ["Thanks a lot, that worked!", "hi, how are you?", "@bot"])
def test_small_talk_draws_nothing_also_after_a_question(root, message):
    build(root)
    assert step(message, asked=WHEN).ctx.system_prompt == "Be kind."


def test_a_proper_noun_is_found_though_the_model_mistakes_its_meaning(root):
    (root / "docs/gear.md").write_text(
        "# Gear\n\nLife jackets hang in the shed, and the oars are sorted by length. Rinse every "
        "hull after an outing, and report leaks to the committee. Beginners use Claude or Otter."
    )
    build(root)
    [hit] = search(shared_index(root / "club.db"), "Can I use Claude?", 1).hits
    assert (hit.chunk.heading, hit.similarity < 0.26) == ("Gear", True)
    assert not search(shared_index(root / "club.db"), "Can I use Napoleon?").hits


def test_a_follow_up_uses_the_question_before_it_and_a_new_subject_does_not(root):
    build(root)
    assert "boathouse" not in step("and where is that?", top_k=1).ctx.system_prompt
    assert "boathouse" in step("and where is that?", asked=WHEN, top_k=1).ctx.system_prompt
    assert "forty" in step("What does membership cost?", asked=WHEN, top_k=1).ctx.system_prompt
    assert "forty" in step("What is membership?", asked=WHEN, top_k=1).ctx.system_prompt


@pytest.mark.parametrize(
    ("message", "points_back"),
    [
        ("Which one is cheaper?", True),
        ("How do I book one?", True),
        ("Can I build one myself?", True),
        ("Can one member book two boats?", False),
        ("Is there a sauna nearby?", False),
        ("Can I park a trailer there?", True),
    ],
)
def test_one_and_there_point_back_only_when_they_stand_for_something(message, points_back):
    assert context_for(message, [WHEN]) == (WHEN if points_back else "")


@pytest.mark.parametrize(
    ("answer", "sources"),
    [
        ("At seven. [1] [9]", "- [1] [Club › Meetings](https://x.example/club/#meetings)"),
        (
            "Every Tuesday in the boathouse.",
            "- [Club › Meetings](https://x.example/club/#meetings)",
        ),
        ("I would look at `days [1]` or days[2].", None),
    ],
)
def test_only_what_the_answer_used_is_cited(root, answer, sources):
    build(root)
    config = {"db_path": "club.db", "base_url": "https://x.example/{page}/"}
    reply = run_step(RagPromptInjectorMiddleware, WHEN, config, model_reply=answer).reply
    assert reply == (f"{answer}\n\nSources:\n{sources}" if sources else answer)


def test_chinese_and_japanese_are_found_by_their_words(root):
    (root / "docs/zh.md").write_text("# 设置\n\n请在配置文件中修改超时时间然后重启。")
    (root / "docs/ja.md").write_text("# 手順\n\n管理画面でパスワードを変更できます。")
    build(root)
    for question, source in (("怎么修改超时？", "zh.md"), ("パスワードの変更方法", "ja.md")):
        hits = search(shared_index(root / "club.db"), question, min_similarity=-1).hits
        assert [hit.chunk.source for hit in hits if "words" in hit.found_by] == [source]


def test_an_exact_name_is_found_however_low_its_similarity(root):
    build(root)
    assert "gallery" in step("zq_limit?", top_k=1, min_similarity=1).ctx.system_prompt


@pytest.mark.parametrize(
    ("db_path", "note"),
    [("none.db", "index_missing"), ("docs/club.md", "index_unusable"), ("../x.db", "outside")],
)
def test_an_index_that_cannot_be_used_passes_through(root, db_path, note):
    result = step(WHEN, db_path=db_path)
    assert result.called_model
    assert result.ctx.system_prompt == "Be kind."
    assert note in result.notes[0]


def test_a_path_outside_the_root_cannot_be_saved(root):
    with pytest.raises(Invalid, match="db_path"):
        RagPromptInjectorMiddleware.check(RagPromptConfig(db_path="../x.db"))


def test_an_index_in_binktermphps_layout_opens_as_it_is(root):
    texts = ["We meet every Tuesday at seven.", "Membership costs forty euros a year."]
    with closing(apsw.Connection(str(root / "club.db"))) as db:
        db.enable_load_extension(True)
        db.load_extension(sqlite_vec.loadable_path())
        db.execute("""
            CREATE TABLE chunks (id INTEGER PRIMARY KEY, source, heading_context, content);
            CREATE VIRTUAL TABLE chunks_vec USING vec0(embedding FLOAT[384])""")
        for id_, text, vector in zip((7, 9), texts, embedding.embed(texts), strict=True):
            db.execute("INSERT INTO chunks VALUES (?, 'FAQ.md', NULL, ?)", (id_, text))
            db.execute(
                "INSERT INTO chunks_vec (rowid, embedding) VALUES (?, ?)", (id_, vector.tobytes())
            )
    before = (root / "club.db").read_bytes()
    assert step(WHEN, top_k=1).ctx.system_prompt.endswith(f"[FAQ.md]\n{texts[0]}")
    assert (root / "club.db").read_bytes() == before


def test_a_rebuild_embeds_only_what_changed_and_forgets_what_is_gone(root):
    (root / "docs/boats.txt").write_text("The club owns three canoes.")
    assert (build(root).embedded, build(root).embedded) == (4, 0)
    (root / "docs/boats.txt").unlink()
    (root / "docs/club.md").write_text(CLUB.replace("Tuesday", "Friday"))
    built = build(root)
    assert (built.chunks, built.embedded) == (3, 1)
    assert "Friday" in best(root, WHEN).content
    assert "forty" in best(root, "What is the price of joining?").content


def test_searches_see_a_whole_index_throughout_swaps(root):
    build(root)
    stop, seen = threading.Event(), set()

    def keep_searching():
        while not stop.is_set():
            seen.add(best(root, WHEN).heading)

    with ThreadPoolExecutor() as pool:
        searchers = [pool.submit(keep_searching) for _ in range(4)]
        try:
            for day in ("Monday", "Friday", "Sunday"):
                (root / "docs/club.md").write_text(CLUB.replace("Tuesday", day))
                build(root)
                assert day in best(root, WHEN).content
        finally:
            stop.set()
    assert [searcher.result() for searcher in searchers] == [None] * 4
    assert seen == {"Club > Meetings"}


def test_an_interrupted_build_leaves_the_old_index(root):
    def interrupt(_done, _total):
        raise KeyboardInterrupt

    build(root)
    (root / "docs/club.md").write_text("Something else.")
    with pytest.raises(KeyboardInterrupt):
        build(root, progress=interrupt)
    assert "Tuesday" in best(root, WHEN).content
    assert not list(root.glob("*.draft"))


def test_a_file_that_is_not_an_index_is_not_overwritten(root):
    (root / "club.db").write_text("My notes")
    with pytest.raises(BotworkerError, match="not a usable index"):
        build(root)
    assert (root / "club.db").read_text() == "My notes"


def test_without_the_model_words_are_searched_and_loading_is_tried_once(root, monkeypatch):
    build(root)
    attempts = []

    def fail(*_):
        attempts.append(1)
        raise OSError("no network")

    monkeypatch.setitem(embedding._loaders, embedding.MODEL, embedding._Loader(embedding.MODEL))
    monkeypatch.setattr(embedding, "_downloaded", fail)
    result = step(WHEN)
    assert "Tuesday" in result.ctx.system_prompt
    assert "no network" in result.notes[0]
    assert NOTHING_FITS in step("Do black holes meet?").ctx.system_prompt
    assert attempts == [1]


def test_our_own_docs_are_indexed_on_first_use(root, monkeypatch):
    pages = {name: own_docs.documents()[name] for name in ("README.md", "docs/configuration.md")}
    monkeypatch.setattr(own_docs, "documents", lambda: pages)  # All of them take half a minute.
    assert (
        "OLLAMA_API_BASE" in step("How do I use Ollama?", db_path=own_docs.NAME).ctx.system_prompt
    )


def test_a_bom_and_crlf_change_nothing(tmp_path):
    windows = "\ufeff" + CLUB.replace("\n", "\r\n")
    assert chunks_in(tmp_path, "a.MD", windows) == chunks_in(tmp_path, "b.md", CLUB)


def test_a_bad_file_is_named_and_skipped(root):
    (root / "docs/old.txt").write_bytes(bytes(range(256)))
    (root / "docs/deep.html").write_text("<div></span>" * 40_000)
    for name in ("cut.pdf", "cut.docx", "table.xls", "logo.png"):
        (root / "docs" / name).write_text("nonsense")
    skipped = {}

    assert build(root, on_skip=skipped.__setitem__).files == 1
    assert skipped.keys() == {"old.txt", "deep.html", "cut.pdf", "cut.docx", "table.xls"}
    assert ("not text" in skipped["old.txt"], "2,000 nested" in skipped["deep.html"]) == (
        True,
        True,
    )


def test_sphinx_markup_keeps_its_text_and_includes_no_file(tmp_path):
    (tmp_path / "secret").write_text("swordfish")
    page = f"""Boats
=====

.. function:: row(oars)

   Move the :class:`boat <club.Boat>`, like this:

   .. code-block:: python
      :linenos:

      row(2)

.. include:: {tmp_path}/secret
"""
    [(heading, content)] = chunks_in(tmp_path, "a.rst", page)
    assert (heading, content.split()) == (
        "Boats",
        ["row(oars)", "Move", "the", "boat,", "like", "this:", "row(2)"],
    )


def test_mdx_loses_its_imports_and_components_but_not_those_in_code(tmp_path):
    page = (
        "import Tabs from 'x';\n\n# Boats {#b}\n\n<Tabs a={1}>\nRow.\n</Tabs>\n\n```\n<Oar />\n```"
    )
    assert chunks_in(tmp_path, "a.mdx", page) == [("Boats", "Row.\n\n```\n<Oar />\n```")]


def test_pdf_and_docx_are_read(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("Cover", "Row gently"))
    (tmp_path / "b.docx").write_bytes(docx("Boats", "Row hard"))
    found = [(c.label, c.content, c.link) for c in read_chunks(find_documents([tmp_path]))]
    assert found[1:] == [
        ("a.pdf > Page 2", "Row gently", "#page=2"),
        ("b.docx > Boats", "Row hard", ""),
    ]


def test_a_listing_stays_with_the_paragraph_that_introduces_it(tmp_path):
    page = "filler " * 105 + "\n\nRun this:\n\n```\n" + "row --fast\n" * 100 + "```"
    listings = [text for _, text in chunks_in(tmp_path, "a.md", page) if "row" in text]
    assert [text.startswith("Run this:\n\n```\nrow") for text in listings] == [True, True]
    assert [text.endswith("--fast\n```") for text in listings] == [True, True]
    assert "".join(listings).count("row --fast") == 100


def test_front_matter_and_comments_in_code_are_not_headings(tmp_path):
    code = "```sh\n# comment\nls\n```"
    assert chunks_in(tmp_path, "a.md", f"---\ntitle: x\n---\nTop\n===\n{code}") == [("Top", code)]


def test_html_is_read_by_heading_without_its_scripts(tmp_path):
    page = """<nav>Home</nav><h1>Club</h1><div><h2>Fees</h2><p>For<b>ty</b> &amp; up</p>
        <script>x()</script><h2>Boats</h2>Three</div>"""
    assert chunks_in(tmp_path, "a.html", page) == [
        ("Club > Fees", "Forty & up"),
        ("Club > Boats", "Three"),
    ]


def test_long_tables_repeat_their_header_and_long_lines_are_cut(tmp_path):
    header = "| Key | Value |\n|---|---|\n"
    pieces = chunks_in(tmp_path, "a.md", header + "| key | value |\n" * 200)
    assert all(content.startswith(header) for _, content in pieces)
    assert sum(content.count("| key |") for _, content in pieces) == 200
    assert max(len(text) for _, text in chunks_in(tmp_path, "a.txt", "x" * 5000)) == CHUNK_CHARS


@pytest.mark.slow
def test_the_cli_and_the_step_import_no_model():
    code = """import sys, botworker.cli, botworker.middleware.steps.rag_prompt
botworker.cli.command_line()
assert not {"numpy", "onnxruntime"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_line_without_spaces_is_cut_into_chunks_and_loses_nothing(tmp_path):
    (tmp_path / "long.txt").write_text("a" * 9_999_999)

    sizes = [len(chunk.content) for chunk in read_chunks(find_documents([tmp_path]))]

    assert (sum(sizes), max(sizes)) == (9_999_999, CHUNK_CHARS)
