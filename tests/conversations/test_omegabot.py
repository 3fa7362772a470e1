import json
import sqlite3
from contextlib import closing

import pytest

from botworker.core.errors import BotworkerError
from botworker.core.event import Person, Place
from botworker.operations.omegabot import read_omegabot

AT = "2026-03-01T10:00:00.000Z"
MESSAGES = [
    (2, "dm:111", "assistant", "hi\0 there", AT),
    (1, "dm:111", "user", "hello", AT),
    (3, "ch:9:111", "user", "in a channel", AT),
]
PROFILES = [("dm:111", "casual", "- keeps bees\r\n\r\n- x", 1), ("dm:222", "supportive", None, 0)]


def omegabot(folder, messages=MESSAGES, profiles=PROFILES):
    file = folder / "omega #1?.db"
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("CREATE TABLE chat_messages (id, conversation_key, role, content, created_at)")
        db.executemany("INSERT INTO chat_messages VALUES (?, ?, ?, ?, ?)", messages)
        if profiles:
            columns = "conversation_key, preferred_mode, memory_summary, memory_enabled"
            db.execute(f"CREATE TABLE chat_profiles ({columns}, updated_at)")
            db.executemany("INSERT INTO chat_profiles VALUES (?, ?, ?, ?, NULL)", profiles)
    return file


def test_imports_once_and_a_dry_run_saves_nothing(site, tmp_path):
    bot, file = site.bot(), omegabot(tmp_path)
    original = file.read_bytes()

    def run(*flags):
        command = ("import", "omegabot", file, "--bot", bot.username, "--json", *flags)
        return json.loads(site.cli(*command).stdout)

    def threads():
        query = """SELECT conversation, mode, notes, memory_enabled, ARRAY(SELECT content FROM
            botworker.thread_messages WHERE thread_id = id ORDER BY position) AS said, updated_at
            FROM botworker.threads WHERE bot_user_id = %s ORDER BY conversation"""
        return site.sql(query, bot.user_id)

    counts = {"threads": 3, "messages": 3, "notes": 2, "already_imported": 0, "unknown_modes": 0}
    assert (run("--dry-run"), threads()) == (counts, [])
    assert run() == counts
    imported = threads()
    assert [row[:5] for row in imported] == [
        ("discord:ch:9:111", None, [], True, ["in a channel"]),
        ("discord:dm:111", "casual", ["keeps bees", "x"], True, ["hello", "hi there"]),
        ("discord:dm:222", "supportive", [], False, []),
    ]
    assert run()["already_imported"] == 3
    assert (threads(), file.read_bytes()) == (imported, original)

    assert len(json.loads(site.cli("users", "export", "discord:111").stdout)["threads"]) == 2
    site.cli("users", "erase", "discord:111", "--yes")
    assert [row.conversation for row in threads()] == ["discord:dm:222"]


def test_profiles_may_be_absent(tmp_path):
    threads = read_omegabot(omegabot(tmp_path, profiles=None))
    assert len(threads[Person("discord", "111"), Place("discord", user="111")].messages) == 2


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((4, "room:1", "user", "x", AT), "'room:1' is neither"),
        ((4, "dm:1", "tool", "x", AT), "message 4 has the role 'tool'"),
        ((4, "dm:1", "user", "x", "noon"), "message 4 has the time 'noon'"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(BotworkerError, match=cause):
        read_omegabot(omegabot(tmp_path, [*MESSAGES, row]))


@pytest.mark.parametrize("content", [b"", b"just some text, long enough to have a header"])
def test_a_wrong_file_gets_a_clear_error(tmp_path, content):
    (tmp_path / "x.db").write_bytes(content)
    with pytest.raises(BotworkerError, match="is not an OmegaBot database"):
        read_omegabot(tmp_path / "x.db")
