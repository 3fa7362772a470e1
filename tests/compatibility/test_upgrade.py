"""What each release stored is loaded, upgraded and used."""

import json
import shutil
import subprocess
from contextlib import closing
from decimal import Decimal

import httpx2
import pytest
from ruamel.yaml import YAML

from botworker.bots.files import read_bots
from botworker.hosting.ports import free_port
from botworker.hosting.postgres import postgres_programs
from tests.compatibility.make_release_fixture import RELEASES, account, bot_named
from tests.discord.conftest import connected
from tests.support.discord_server import FakeDiscord
from tests.support.provider import FakeProvider, Say
from tests.support.site import Site
from tests.support.waiting import wait_for

COLUMNS = """
    SELECT format('%I.%I', table_schema, table_name) AS name, quote_ident(column_name) AS field
    FROM information_schema.columns
    WHERE table_schema IN ('public', 'botworker') AND data_type = 'timestamp with time zone'
"""


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def move_to_the_present(site, made_at):
    """As if the backup were a minute old, so that no turn has expired and no week has ended."""
    with site.connect() as db:
        db.execute("SET LOCAL session_replication_role = replica")
        for table, column in db.execute(COLUMNS).fetchall():
            shift = f"{column} + (now() - %s::timestamptz - interval '1 minute')"
            db.execute(f"UPDATE {table} SET {column} = {shift}", [made_at])
        db.execute("UPDATE botworker.weekly_spend SET week = botworker.week_of(now())")
        db.execute("UPDATE botworker.reservations SET created_at = now()")


def holds(new, old):
    """Whether `new` has all of `old`. It may have more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.fixture
def upgraded(release, tmp_path, new_database, celery_broker):
    """As after an upgrade in place. `botworker restore` would hold back the unfinished turns."""
    facts = json.loads((release / "facts.json").read_text())
    shutil.copy(release / "club.db", tmp_path)
    url = new_database()
    load = [postgres_programs() / "pg_restore", "--no-owner", "--dbname", url]
    subprocess.run([*load, release / "backup.dump"], check=True)
    with (
        FakeProvider() as provider,
        FakeDiscord() as discord,
        closing(Site(tmp_path, url, celery_broker.container.url, provider)) as site,
    ):
        site.cli("migrate")
        move_to_the_present(site, facts["made_at"])
        site.facts, site.app = facts, discord.application()
        site.app.channel = facts["discord"]["channel"]
        site.app.dms[facts["discord"]["user"]["id"]] = facts["discord"]["dm"]
        site.env |= discord.env | {"ADA_TOKEN": site.app.token}
        site.env["BOTWORKER_WEB_PORT"] = str(free_port())
        yield site


def check_the_knowledge_base(site, member):
    """Its folder is not on this host, so the answers come from the stored passages and vectors."""
    warden = bot_named(site, "warden")
    warden.model.always(Say("See here. [1]"))
    answer = site.ask(member, warden, "Which day do you get together?").reply
    assert answer.endswith("[1] [Club › Meetings](https://club.example/club.md#meetings)")
    assert "fees.md" in site.ask(member, warden, "What is the yearly price of joining?").reply


def test_a_released_database_goes_on_where_it_stopped(upgraded, release):
    site, facts, app = upgraded, upgraded.facts, upgraded.app
    ada, plain, alice = bot_named(site, "ada"), bot_named(site, "plain"), account(site, "alice")
    exported = list(YAML().load_all(site.cli("bots", "export", "--with-secrets").stdout))
    assert holds(exported, read_bots(release / "bots.yaml"))
    site.start("web")
    with httpx2.Client(base_url=f"http://127.0.0.1:{site.env['BOTWORKER_WEB_PORT']}") as web:
        bearer = {"Authorization": f"Bearer {facts['token']}"}
        bots = web.get("/admin/api/ai-bots", headers=bearer).json()
        first_turn = web.get("/admin/api/turns/3", headers=bearer).json()
        login = web.post("/login", data={"username": "alice", "password": facts["password"]})
    spent = {bot["username"]: Decimal(str(bot["weekly_spend_usd"])) for bot in bots}
    assert holds(spent, {name: Decimal(usd) for name, usd in facts["spent"].items()})
    assert first_turn["trace"]["prompt"]["messages"][-1]["content"] == "My hive is blue"
    assert login.status_code == 303

    site.start("listener", "worker", "beat", "gateway")
    site.finished(plain, 4)
    asked = ["My boat is red", "in flight", "waiting", "in the inbox"]
    assert site.replies(plain) == [f"re: {message}" for message in asked]
    assert "My boat is red" in plain.model.calls[-1].text
    wait_for(lambda: not site.sql("SELECT 1 FROM botworker.reservations"), "the lost call's charge")
    assert [row.error_code for row in site.ledger(plain)].count("worker_lost") == 1

    ada.model.then(Say("On Tuesdays. [1]"))
    answer = site.ask(alice, ada, "When are the meetings?").reply
    assert answer == "On Tuesdays. [1]\n\nSources:\n- [1] club.md › Club › Meetings"
    for remembered in ("I keep bees", "My hive is blue", "chatting with a friend", "boathouse"):
        assert remembered in ada.model.calls[-1].text

    if site.sql("SELECT 1 FROM botworker.knowledge_bases"):  # The first release had none.
        check_the_knowledge_base(site, alice)

    site.send(alice, 1, "Said after the upgrade")
    digest = site.cli("bots", "run", "ada", "digest").stdout
    assert ("after the upgrade" in digest, "before the upgrade" in digest) == (True, False)
    assert site.cli("bots", "run", "ada", "greeting").stdout == "Happy new year.\n"

    ada.app = app
    connected(ada)
    assert app.texts(1) == ["b" * 1500]
    app.dm(facts["discord"]["user"], "And now?")
    assert app.texts(2)[1] == "re: And now?"
    assert "My kite is green" in ada.model.calls[-1].text
    site.cli("bots", "run", "ada", "news")
    assert app.texts(3)[2] == "Club news."
    assert "Traceback" not in site.logs()


def test_a_released_bot_file_and_index_open_in_a_new_site(own_site, release):
    shutil.copy(release / "club.db", own_site.folder)

    own_site.cli("bots", "apply", release / "bots.yaml")

    exported = list(YAML().load_all(own_site.cli("bots", "export", "--with-secrets").stdout))
    assert holds(exported, read_bots(release / "bots.yaml"))
    assert "boathouse" in own_site.cli("rag", "query", "meetings", "--db", "club.db").stdout
