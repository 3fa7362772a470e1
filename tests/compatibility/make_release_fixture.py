"""Uses this checkout as an operator would, and keeps what it stored for the upgrade test.

Run it once, on the commit of each release that changes a stored format:
python -m tests.compatibility.make_release_fixture NAME
"""

import json
import shutil
import sys
import tempfile
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from tests.discord.conftest import connected, spawn_gateway
from tests.support.discord_application import Hold, Refuse, person
from tests.support.discord_server import FakeDiscord
from tests.support.installation import Installation
from tests.support.processes import forget_the_developers_settings
from tests.support.provider import FakeProvider, Say
from tests.support.site import Account, BotAccount, Site
from tests.support.waiting import wait_for

RELEASES = Path(__file__).with_name("releases")

HANDBOOK = "# Club\n\n## Meetings\n\nWe meet on Tuesdays in the old boathouse.\n"
FEES = "# Fees\n\nMembership costs forty euros a year.\n"
BOTS = """
username: ada
system_prompt: You help the club.
model: model-ada
weekly_budget_usd: 5
activities:
  local_chat:
    config_json:
      memory: thread
      middleware:
        - {class: RagPromptInjectorMiddleware, config: {db_path: club.db}}
  discord_chat:
    config_json: {token_env: ADA_TOKEN}
  scheduled_post:
    config_json:
      schedules:
        - {name: greeting, cron: "@yearly", room_id: 1, text: Happy new year.}
        - {name: digest, cron: "@yearly", room_id: 1, digest: true}
        - {name: news, cron: "@yearly", discord_channel_id: "CHANNEL", text: Club news.}
---
username: plain
model: model-plain
weekly_budget_usd: 5
activities:
  local_chat:
    config_json:
      middleware:
        - class: RegexFilterMiddleware
          config: {pattern: '/\\d{16}/', action: rewrite, replacement: '[card]'}
          on_error: skip
---
username: warden
model: model-warden
weekly_budget_usd: 5
knowledge: club
activities:
  local_chat: {}
"""


def account(site, username):
    return Account(site.value("SELECT id FROM users WHERE username = %s", username), username)


def bot_named(site, username):
    user_id = account(site, username).user_id
    bot_id = site.value("SELECT id FROM ai_bots WHERE user_id = %s", user_id)
    return BotAccount(user_id, username, bot_id, site.provider.models[f"model-{username}"])


def fill(site, discord):
    """Returns what a test must know that the database does not say."""
    app, dana = discord.application(), person("dana")
    (site.folder / "club.md").write_text(HANDBOOK)
    (site.folder / "written.yaml").write_text(BOTS.replace("CHANNEL", app.channel))
    site.cli("rag", "build", "club.md", "--db", "club.db")
    (site.folder / "fees.md").write_text(FEES)
    site.cli("knowledge", "create", "club")
    site.cli("knowledge", "add", "club", "folder", "club.md", "--base-url", "https://club.example")
    site.cli("knowledge", "upload", "club", "fees.md")
    site.cli("knowledge", "refresh", "club")
    site.cli("bots", "apply", "written.yaml")
    password = site.cli("users", "add", "alice", "--admin").stdout.split()[-1]
    token = site.cli("users", "token", "alice").stdout.strip()
    ada, plain, alice = bot_named(site, "ada"), bot_named(site, "plain"), account(site, "alice")
    ada.app, ada.token_env = app, "ADA_TOKEN"
    gateway = spawn_gateway(site, discord, ada)
    site.start("listener", "worker", "beat")
    connected(ada)

    for message in ("/chat remember I keep bees", "/chat mode casual", "My hive is blue"):
        site.ask(alice, ada, message)
    site.ask(alice, plain, "My boat is red")
    site.send(alice, 1, "Digested before the upgrade")
    site.cli("bots", "run", "ada", "digest")

    app.dm(dana, "My kite is green")
    app.texts(1)
    sent = Hold()
    sent.until.set()
    app.faults["message"].extend([sent, *[Refuse(503)] * 100])
    ada.model.then(Say("a" * 1500 + "\n" + "b" * 1500))
    app.dm(dana, "A long one, please")
    wait_for(lambda: site.sql("SELECT 1 FROM botworker.outbox WHERE failures > 0"), "a failed part")
    gateway.kill()

    plain.model.then(Say(hold=threading.Event()))
    site.send(alice, plain, "in flight")
    site.send(alice, plain, "waiting")
    wait_for(lambda: len(plain.model.calls) == 2 and len(site.turns(plain)) == 3, "both turns")
    for process in site.processes:
        process.kill()
    site.send(alice, plain, "in the inbox")
    return {
        "made_at": datetime.now(UTC).isoformat(),
        "password": password,
        "token": token,
        "spent": {bot.username: str(site.spent(bot)) for bot in (ada, plain)},
        "discord": {"user": dana, "dm": app.dms[dana["id"]], "channel": app.channel},
    }


def main(name):
    forget_the_developers_settings()
    target = RELEASES / name
    target.mkdir(parents=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Installation(Path(folder))) as machine,
        FakeProvider() as provider,
        FakeDiscord() as discord,
    ):
        machine.start(machine.botworker, "services", until=lambda said: "are ready" in said)
        urls = machine.home.addresses()
        with closing(Site(Path(folder), urls["DATABASE_URL"], urls["REDIS_URL"], provider)) as site:
            facts = fill(site, discord)
        machine.cli("backup", target / "backup.dump")
        (target / "bots.yaml").write_text(machine.cli("bots", "export", "--with-secrets").stdout)
        shutil.copy(Path(folder) / "club.db", target)
        (target / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
