"""`botworker site`, between a staging site and a new home where every id differs."""

import json
import shutil
from contextlib import closing
from types import SimpleNamespace

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botworker.bots.files import as_yaml, parse_documents
from botworker.operations.site.variables import as_template, expanded
from tests.support.provider import Say
from tests.support.site import Site

PROMPT = "Tell them to run `echo ${HOME}`.\nIt costs $${PRICE}, ${price} or $5. Grüße!\n"
FILTER = {"pattern": r"/(\d+) \${USD}/", "action": "rewrite", "replacement": "${1}$ ${USD}"}
SECRET = {"SITE_HELPER_EXAMPLE_COM_TOKEN": "hush-hush"}
KEY = {"WEATHER_API_KEY": "a-key-in-a-prompt"}
TABLES = """ai_bots ai_bot_activities users chat_rooms botworker.bot_settings botworker.bot_versions
    botworker.installation botworker.places botworker.test_questions botworker.knowledge_bases
    botworker.knowledge_sources botworker.knowledge_uploads botworker.knowledge_answers"""


def add_people_and_rooms(site, people, rooms):
    ids = {}
    for name in people:
        insert = "INSERT INTO users (username, password_hash) VALUES (%s, '!') RETURNING id"
        ids[name] = site.value(insert, name)
    for name in rooms:
        ids[name] = site.value("INSERT INTO chat_rooms (name) VALUES (%s) RETURNING id", name)
    return ids


def every_row(site):
    """With the transaction that wrote it, so that a write of the same values shows too."""
    return [site.sql(f"SELECT xmin, CAST(t AS text) FROM {t} t ORDER BY 2") for t in TABLES.split()]


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_text() for file in files}


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="module")
def staging(new_database, migrated, provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("staging")
    with closing(Site(folder, new_database(migrated), "", provider)) as site:
        site.env |= KEY
        ids = add_people_and_rooms(site, ["mallory", "bob"], ["Help desk", "staff"])
        desk = f"local:{ids['Help desk']}"
        hook = {"name": "ci", "secret_env": "CI_SECRET", "place": desk, "text": "{{status}}"}
        configs = {
            "local_chat": {
                "allowed_room_ids": [ids["Help desk"]],
                "blocked_user_ids": [ids["mallory"]],
            },
            "discord_chat": {"blocked_user_ids": ["1"]},
            "scheduled_post": {
                "schedules": [
                    {"name": "hi", "cron": "0 9 1 1 *", "to_user_id": ids["bob"], "text": "Hi"}
                ]
            },
            "welcome": {"places": [desk]},
            "webhook": {"hooks": [hook | {"when": {"user_id": 1}}]},
        }
        news = {"url": "https://example.com/news?token=hush-hush"}
        news_step = {"class": "UrlPromptInjectorMiddleware", "config": news}
        configs["discord_chat"]["middleware"] = [news_step]
        bot = {
            "username": "helper",
            "model": "site-files",
            "description": f"Its key is {KEY['WEATHER_API_KEY']}.",
            "system_prompt": PROMPT,
            "knowledge": "club",
            "staff_place": f"local:{ids['staff']}",
            "middleware": [{"class": "RegexFilterMiddleware", "config": FILTER}],
            "activities": {kind: {"config_json": one} for kind, one in configs.items()},
        }
        bot["activities"]["discord_chat"]["is_enabled"] = False
        (folder / "bot.json").write_text(json.dumps(bot))
        (folder / "boats.md").write_text("# Canoes\n\nBook a canoe in the red notebook.")
        (folder / "pages").mkdir()
        site.cli("knowledge", "create", "club", "--model", "english")
        site.cli(
            "knowledge", "add", "club", "folder", "pages", "--base-url", "https://club.example"
        )
        site.cli("knowledge", "upload", "club", "boats.md")
        site.cli("bots", "apply", "bot.json")
        site.cli("bots", "add-test", "helper", "How do I book?", "--must-contain", "notebook")
        site.sql("""
            CREATE TEMP VIEW helper AS SELECT id FROM ai_bots WHERE name = 'helper';
            INSERT INTO botworker.knowledge_answers
                (base_id, question, answer, person, author, asked_by, link)
            VALUES (1, 'Are dogs welcome?', 'On a leash.', 'local:2', 'PRIVATE', NULL, 'PRIVATE'),
                (1, 'PRIVATE question', 'The fee can be waived.', NULL, NULL, 'local:1', NULL);
            INSERT INTO botworker.test_questions
                (bot_id, person, question, history, must_contain, must_not_contain)
            SELECT id, 'local:1', 'PRIVATE message', '[]', '{}', '{}' FROM helper;
            INSERT INTO botworker.places (bot_id, place, state, kind, asker_name)
            SELECT id, p.*, 'PRIVATE' FROM helper, (VALUES ('discord:10', 'allowed', 'server'),
                ('discord:11', 'denied', NULL), ('discord:77777', 'allowed', 'person'),
                ('discord:88888', 'requested', 'server')) p
        """)
        site.said = site.cli("site", "export", "files").stdout
        yield site


@pytest.fixture
def files(staging, tmp_path):
    return shutil.copytree(staging.folder / "files", tmp_path / "files")


def test_the_files_name_things_fit_their_schemas_and_hold_nothing_secret_or_private(staging, files):
    written = contents(files)

    for hidden in ("hush-hush", KEY["WEATHER_API_KEY"], "PRIVATE", "77777", "88888"):
        assert hidden not in json.dumps(written)
    assert staging.said.count("Left out as private") == 3
    assert "SITE_HELPER_EXAMPLE_COM_TOKEN, WEATHER_API_KEY" in staging.said
    [bot] = parse_documents(written["bots/helper.yaml"], "")
    assert bot["activities"]["local_chat"]["config_json"] == {
        "allowed_room_ids": ["Help desk"],
        "blocked_user_ids": ["mallory"],
    }
    assert bot["accepted_places"] == {"discord:10": "allowed", "discord:11": "denied"}
    for name, kind in {"site": "site", "bots/helper": "bot", "knowledge/club": "base"}.items():
        schema = json.loads(written[f"schemas/{kind}.json"])
        jsonschema.validate(parse_documents(written[f"{name}.yaml"], "")[0], schema)
    check = jsonschema.Draft202012Validator(json.loads(written["schemas/bot.json"])).is_valid
    assert check({"stream": "${STREAM}", "context_messages": "${N}"})
    assert not check({"knowlege": "club"})
    assert not check({"activities": {"local_chat": {"config_json": {"allowed_room_ids": [1]}}}})
    assert not check({"middleware": [{"class": "RegexFilterMiddleware", "config": {"action": 1}}]})
    # On its own site no secret has to be given, and pruning spares what the files may not hold.
    assert staging.cli("site", "diff", files, "--prune").stdout == "Nothing to change.\n"
    assert "is up to date" in staging.cli("site", "export", files).stdout


def test_a_new_home_with_other_ids_gets_it_all_or_nothing_and_cites_an_upload(own_site, files):
    home = own_site
    home.env |= KEY
    (home.folder / "pages").mkdir()
    (home.folder / "pages/fees.md").write_text("# Fees\n\nMembership costs ten pounds.")
    ids = add_people_and_rooms(home, ["alice", "bob", "carol"], ["a", "b", "c"])
    before = every_row(home)
    assert "set the variable SITE_HELPER" in home.cli("site", "apply", files, ok=False).stderr
    assert "no user named 'mallory'" in home.cli("site", "apply", files, ok=False, **SECRET).stderr
    assert every_row(home) == before
    ids |= add_people_and_rooms(home, ["mallory"], [])
    before = every_row(home)
    # This one fails last, when the rooms, the bot and the base have been written.
    edit(files / "bots/helper.yaml", "knowledge: club", "knowledge: clubs")
    assert (
        "no knowledge base 'clubs'" in home.cli("site", "apply", files, ok=False, **SECRET).stderr
    )
    assert home.cli("site", "diff", files, ok=False, **SECRET).returncode == 2
    edit(files / "bots/helper.yaml", "knowledge: clubs", "knowledge: club")
    assert home.cli("site", "diff", files, ok=False, **SECRET).returncode == 1
    assert every_row(home) == before

    home.cli("site", "apply", files, **SECRET)

    after = every_row(home)
    assert home.cli("site", "apply", files, **SECRET).stdout.startswith("Nothing to change.")
    assert every_row(home) == after
    [bot] = json.loads(home.cli("bots", "export", "helper", "--json", "--with-secrets").stdout)
    configs = {kind: row["config_json"] for kind, row in bot["activities"].items()}
    desk = home.value("SELECT id FROM chat_rooms WHERE name = 'Help desk'")
    assert (bot["system_prompt"], bot["middleware"][0]["config"]) == (PROMPT, FILTER)
    assert configs["local_chat"] == {
        "allowed_room_ids": [desk],
        "blocked_user_ids": [ids["mallory"]],
    }
    assert configs["welcome"]["places"] == [f"local:{desk}"]
    assert configs["webhook"]["hooks"][0]["when"] == {"user_id": 1}
    assert configs["discord_chat"]["blocked_user_ids"] == ["1"]
    assert configs["discord_chat"]["middleware"][0]["config"]["url"].endswith("=hush-hush")
    home.cli("site", "export", "again")
    for name, text in contents(files).items():
        assert name == "site.yaml" or contents(home.folder / "again")[name] == text

    home.cli("knowledge", "refresh", "club")
    home.start("listener", "worker")
    home.provider.models["site-files"].then(Say("In the red notebook [1]."))
    [helper] = home.sql("SELECT id, user_id FROM ai_bots WHERE name = 'helper'")
    alice = SimpleNamespace(user_id=ids["alice"])
    reply = home.ask(alice, helper, "@helper How do I book a canoe?", room=desk).reply
    assert reply.startswith("In the red notebook")
    assert "Canoes" in reply.partition("Sources:")[2]


def test_variables_and_comments_outlive_an_export_and_prune_asks_first(
    staging, files, new_database
):
    staging.close()  # A database cannot be copied while it has a connection.
    url = new_database(staging.database_url)
    with closing(Site(files.parent, url, "", staging.provider)) as site:
        site.env |= KEY | {"BUDGET": "2.50", "ON": "false"}
        bot = files / "bots/helper.yaml"
        edit(bot, "weekly_budget_usd: 1.0", "weekly_budget_usd: ${BUDGET}  # Less on staging.")
        edit(bot, "is_active: true", "is_active: ${ON}")
        edit(bot, "- mallory", "- bob")
        edit(bot, "  discord:10: allowed\n", "")
        edit(files / "site.yaml", "- name: Help desk\n", "- name: Help desk\n  description: Ask\n")
        edit(
            files / "knowledge/club.yaml",
            "- question: Are dogs welcome?\n  answer: On a leash.\n",
            "",
        )
        (files / "knowledge/club/boats.md").unlink()
        site.cli("bots", "add", "extra")
        site.sql("INSERT INTO chat_rooms (name) VALUES ('attic')")

        said = site.cli("site", "apply", files).stdout

        for words in ("unblocks mallory", "disables the bot", "to $2.50", "only --prune removes"):
            assert words in said
        before = every_row(site)
        asked = site.cli("site", "apply", files, "--prune", stdin="n\n", ok=False).stderr
        for what in ("@extra", "boats.md", "discord:10", "Are dogs welcome?", "room attic"):
            assert what in asked
        assert every_row(site) == before
        site.cli("site", "apply", files, "--prune", stdin="y\n")
        assert site.cli("site", "diff", files, "--prune").stdout == "Nothing to change.\n"
        assert site.value("SELECT is_active FROM chat_rooms WHERE name = 'attic'") is False
        assert site.value("SELECT question FROM botworker.knowledge_answers") == "PRIVATE question"
        assert site.value("SELECT count(*) FROM botworker.test_questions") == 2

        site.cli("bots", "edit", "helper", "--name", "Helpful")
        site.cli("site", "export", files)
        assert "weekly_budget_usd: ${BUDGET}  # Less on staging.\n" in bot.read_text()
        assert "name: Helpful\n" in bot.read_text()
        assert "has no site.yaml" in site.cli("site", "apply", ".", "--prune", ok=False).stderr
        (files / "knowledge/club").mkdir(exist_ok=True)
        (files / "knowledge/club/notes.txt").symlink_to(bot)
        assert "is a link" in site.cli("site", "apply", files, ok=False).stderr
        bot.write_text("")
        assert "helper.yaml is empty" in site.cli("site", "apply", files, ok=False).stderr


@given(st.lists(st.sampled_from([*"${}A1a \n\t#:'\"é\u2028", "${A}", "$$", "secret"])).map("".join))
def test_any_text_is_read_back_as_it_was(text):
    written = as_yaml([{"text": as_template(text, {"secret": "S"})}])

    assert "secret" not in written
    assert expanded(parse_documents(written, ""), {"S": "secret"}) == [{"text": text}]
