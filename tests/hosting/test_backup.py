import shutil
import sqlite3
import stat
from contextlib import closing


def test_a_backup_brings_back_bots_spend_and_threads_and_a_bad_one_changes_nothing(
    machine, provider, tmp_path
):
    file, cut = tmp_path / "good.dump", tmp_path / "cut.dump"
    up = machine.up(**provider.env)
    machine.cli("chat", "/chat remember I keep bees")
    machine.cli("chat", "hello")
    bots = machine.cli("bots", "list", "--json").stdout

    keys = machine.home.folder("secrets") / "matrix"
    keys.mkdir()
    (keys / "bot.signing").write_text("signing key")
    with closing(sqlite3.connect(keys / "bot.db")) as store:
        store.execute("CREATE TABLE sessions AS SELECT 'session key'")

    machine.cli("backup", file)
    shutil.rmtree(keys)
    machine.cli("bots", "remove", "guide", "--yes")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "already running" in machine.cli("restore", file, ok=False).stderr
    up.terminate()
    up.wait(60)

    cut.write_bytes(file.read_bytes()[:-2000])
    assert "Nothing was changed" in machine.cli("restore", cut, ok=False).stderr
    assert list(machine.home.path.glob("postgres-*")) == []
    said = machine.cli("restore", file).stdout
    [kept] = machine.home.path.glob("postgres-until-*")
    assert kept.name in said
    assert "erasures and its spend were carried over" in said
    assert (keys / "bot.signing").read_text() == "signing key"
    with closing(sqlite3.connect(keys / "bot.db")) as store:
        assert store.execute("SELECT * FROM sessions").fetchall() == [("session key",)]

    machine.up(**provider.env)
    assert machine.cli("bots", "list", "--json").stdout == bots
    assert "I keep bees" in machine.cli("chat", "/chat recap").stdout
