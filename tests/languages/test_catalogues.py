import ast
import gettext
import re
import subprocess
import sys

import pytest

from botworker.conversations.commands import CLEARING, HELP, parse_command
from botworker.core.catalogue import Catalogue, keeps_placeholders, read_catalogue
from botworker.core.language import retold, speaking, tr, trn
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.citations import with_sources, without_sources
from botworker.operations.advice import catalogue_problems
from config.languages import SHIPPED, TEMPLATE
from config.settings import SettingsError, settings
from tests.languages.catalogues import ROOT, marked_messages, read, untranslated

LANGUAGES = ["de", "es", "fr", "ja", "pt", "ru", "zh"]
UPDATE = "run python -m tests.languages.catalogues, and translate what it adds"
TOO_LONG = "That message is too long for me. Please keep it within {size:,} characters."
CUT = [f"(The rest is too long for IRC: {{count}} more {word}.)" for word in ("line", "lines")]
# What must be typed or followed exactly: commands, addresses and the sign in `!save`.
LITERAL = re.compile(r"/chat [a-z]+|(?<=`)![a-z]+|https://[\w.]*\w|<\{\w+\}>|=>|\*\*")


@pytest.fixture(scope="module")
def marked():
    return marked_messages()


@pytest.fixture
def locales(environment, tmp_path):
    environment(BOTWORKER_ROOT=tmp_path)
    read_catalogue.cache_clear()
    (folder := tmp_path / "config" / "locales").mkdir(parents=True)
    yield folder
    read_catalogue.cache_clear()


def test_the_template_has_every_marked_text_and_says_which_scripts_use_it(marked):
    def uses(catalogue):
        return {
            one.id: {name for name, _ in one.locations if name.endswith(".js")}
            for one in catalogue
            if one.id
        }

    assert uses(read(TEMPLATE)) == uses(marked), UPDATE
    assert {file.stem for file in SHIPPED.glob("*.po")} >= {*LANGUAGES}


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.po")), ids=lambda file: file.stem)
def test_no_catalogue_lacks_a_text_a_plural_form_or_a_placeholder(file, marked):
    catalogue = read(file)
    messages, rule = [one for one in catalogue if one.id], gettext.c2py(catalogue.plural_expr)

    assert {one.id for one in messages} == {one.id for one in marked if one.id}, UPDATE
    assert untranslated(catalogue) == []
    assert [one.id for one in messages if not keeps_placeholders(one)] == []
    for one in messages:
        if one.pluralizable:
            assert len(one.string) == catalogue.num_plurals > max(map(rule, range(200))), one.id
        else:
            assert sorted(LITERAL.findall(one.string)) == sorted(LITERAL.findall(one.id)), one.id
        if any(name.endswith("discord/command.py") for name, _ in one.locations):
            assert len(one.string) <= 100, one.id


def test_no_button_or_fixed_reply_is_left_unmarked():
    unmarked = []
    for file in (ROOT / "botworker").rglob("*.py"):
        if not re.search(r"\b(Choice|Ending)\(", source := file.read_text()):
            continue
        for call in (one for one in ast.walk(ast.parse(source)) if isinstance(one, ast.Call)):
            place = {"Choice": 0, "Ending": 2}.get(getattr(call.func, "id", None), 99)
            for said in call.args[place : place + 1]:
                is_constant = isinstance(said, ast.Name) and said.id.isupper()
                if is_constant or isinstance(getattr(said, "value", None), str):
                    unmarked.append(f"{file.name}:{said.lineno}")

    assert unmarked == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_phrase_in_the_help_and_the_english_one_start_a_new_chat(language):
    with speaking(language):
        named = re.findall("`(.*?)`", tr(HELP))[-1]
        phrases = [named, f"@bot {named.upper()}！", "New chat.", *tr(CLEARING).split(",")]

        assert {parse_command(one, "bot").action for one in phrases} == {"clear"}
        assert parse_command(f"{named} 2", "bot").action == "send"
    assert parse_command(named, "bot").action == "send"
    assert f"`{named}`" in (ROOT / "docs" / "languages.md").read_text()


def test_numbers_plurals_stored_causes_and_sources_follow_the_language():
    passage = Chunk("a.md", "Backups", "Run the backup nightly.", "https://docs.example/a")
    with speaking("de-AT"):
        answer = with_sources("Nachts [1].", [passage])

        assert answer == "Nachts [1].\n\nQuellen:\n- [1] [Backups](https://docs.example/a)"
        assert without_sources(answer) == without_sources("Nachts [1].\n\nSources:\n- a")
        assert without_sources(answer) == "Nachts [1]."
    with speaking("de"):
        assert "16.000 Zeichen" in tr(TOO_LONG, size=16_000)
        assert retold("it has 1,200 pages, and the limit is 100") == (
            "die Datei hat 1.200 Seiten, erlaubt sind 100"
        )
        assert retold("pages 1, 2 and 3 more are scans, and were not read").startswith(
            "die Seiten 1, 2 und 3 weitere"
        )
        assert retold("an {unknown} cause") == "an {unknown} cause"
    with speaking("ru"):
        words = [trn(*CUT, count).split()[-1] for count in (21, 3, 11)]
    assert words == ["строка.)", "строки.)", "строк.)"]
    assert trn(*CUT, 2) == "(The rest is too long for IRC: 2 more lines.)"


@pytest.mark.parametrize(
    ("written", "tag"),
    [
        ("DE", "de"),
        (" de-at ", "de-AT"),
        ("pt_BR", "pt-BR"),
        ("fr_FR.UTF-8", "fr-FR"),
        ("ZH-hans-cn", "zh-Hans-CN"),
        ("en_GB", "en-GB"),
    ],
)
def test_a_language_may_be_written_as_people_write_it(environment, written, tag):
    environment(BOTWORKER_LANGUAGE=written)

    with speaking(None):
        assert (settings().language, tr("Sources:") == "Sources:") == (tag, tag == "en-GB")


@pytest.mark.parametrize(
    ("written", "cause"), [("nl", "no catalogue for nl"), ("German", "code"), ("../de", "code")]
)
def test_an_unknown_language_is_refused_with_the_known_ones(environment, written, cause):
    environment(BOTWORKER_LANGUAGE=written)

    with pytest.raises(SettingsError, match=f"BOTWORKER_LANGUAGE: .*{cause}.*de, en, es"):
        settings()


def test_an_operators_catalogue_goes_over_ours_and_a_fault_in_it_silences_nothing(locales):
    wrong = f'msgid "{TOO_LONG}"\nmsgstr "{{size.__class__}}"\n\n'
    fuzzy = '#, fuzzy\nmsgid "Done."\nmsgstr "Vielleicht."\n\n'
    own = wrong + fuzzy + 'msgid "Sources:"\nmsgstr "Für später:"\n'
    (locales / "de_AT.po").write_text(own, "utf-8-sig", newline="\r\n")
    (locales / "nl.po").write_text(TEMPLATE.read_text() + '\nmsgid "Own"\nmsgstr "Eigen"\n')
    (locales / "es.po").write_text(own, "latin-1")
    (locales / "fr.po").write_text("Sources: = Liens\n")

    def said(language, message, **values):
        with speaking(language):
            return tr(message, **values)

    assert [said(one, "Sources:") for one in ("de-AT", "de", "es", "fr", "nl", "it")] == [
        *("Für später:", "Quellen:", "Fuentes:", "Sources\xa0:", "Sources:", "Sources:")
    ]
    assert (said("de-AT", "Done."), said("nl", "Own")) == ("Erledigt.", "Eigen")
    assert "5 Zeichen" in said("de-AT", TOO_LONG, size=5)
    causes = ["de_AT.po:1 needs", "es.po is not UTF-8", "fr.po cannot be", "no catalogue for it"]
    problems = catalogue_problems(["de-AT", "es", "fr", "it", "nl", None])
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))
    assert Catalogue("de", [SHIPPED / "de.po"]).problems == []


def test_an_english_site_loads_no_catalogue():
    program = """import sys, tasks.work
from botworker.core.language import speaking, tr
with speaking(None):
    print(tr("Sources:"), {"babel", "botworker.core.catalogue"} & set(sys.modules))"""

    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)

    assert run.stdout == "Sources: set()\n", run.stderr
