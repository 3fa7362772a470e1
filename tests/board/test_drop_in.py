"""On a board's database, as the board's own role, with the board's .env."""

import json
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit

import psycopg
import pytest

from botworker.middleware.entries import BUILT_IN
from tests.support.provider import ANTHROPIC_KEY, Say
from tests.support.site import Site
from tests.support.waiting import wait_for

PASSWORD = "p@ss/word$1 #x"
DEFINITIONS = """
    SELECT c.relname || ' ' || a.attname AS name
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relnamespace = 'public'::regnamespace
    UNION ALL SELECT conname FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
        WHERE c.relnamespace = 'public'::regnamespace
    UNION ALL SELECT 'schema ' || nspname FROM pg_namespace WHERE nspname = 'botworker'
"""


@pytest.fixture
def board(new_database, celery_broker, provider, tmp_path):
    url = urlsplit(new_database())
    name = url.path[1:]
    with psycopg.connect(url.geturl(), autocommit=True) as db:
        db.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        db.execute(f"ALTER DATABASE {name} OWNER TO {name}")
    own_url = f"postgresql://{name}:{quote(PASSWORD, safe='')}@127.0.0.1:{url.port}/{name}"
    lines = [
        *("# Database", "DB_HOST=127.0.0.1", f"DB_PORT = {url.port}", f"DB_NAME={name}", ""),
        *(f"DB_USER={name}", f'DB_PASS="{PASSWORD}"', "DB_SSL=false", "SITE_NAME=My Own Board"),
        *("OPENAI_API_KEY=", f"ANTHROPIC_API_KEY='{ANTHROPIC_KEY}'"),
        *(f"ANTHROPIC_API_BASE={provider.url}/v1", "AI_AI_BOT_PROVIDER=claude # the good one"),
    ]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    with closing(Site(tmp_path, own_url, celery_broker.container.url, provider)) as site:
        for variable in (*provider.env, "DATABASE_URL"):
            del site.env[variable]
        site.sql(Path(__file__).with_name("host.sql").read_text())
        yield site


def definitions(site):
    return {row.name for row in site.sql(DEFINITIONS)}


def test_the_same_bots_go_on_and_uninstall_leaves_the_board_as_it_was(board):
    before, bot, spent, user = definitions(board), board.bot([]), board.bot(), board.user()
    board.send(user, bot, "an old message")
    board.sql(
        """INSERT INTO ai_requests (bot_id, provider, model, feature, operation, status,
        estimated_cost_usd) VALUES (%s, 'openai', 'm', 'ai_bot', 'text', 'success', 100)""",
        spent.id,
    )
    board.sql("UPDATE users SET real_name = 'Sysop' WHERE id = %s", user.user_id)

    board.cli("migrate")
    assert all("botworker" in name for name in definitions(board) ^ before)
    while_stopped = board.send(user, bot, "hello")
    bot.model.always(Say("**Hi** <script>alert(1)</script> [x](javascript:alert(1))"))
    board.start("listener", "worker")

    turn = board.turn_for(bot, while_stopped)
    markup = "SELECT payload ->> 'markup_html' FROM sse_events WHERE payload ->> 'id' = %s"
    assert board.value(markup, str(turn.reply_id)) == (
        "<p><strong>Hi</strong> &lt;script&gt;alert(1)&lt;/script&gt; "
        "[x](javascript:alert(1))</p>\n"
    )
    [entry] = board.ledger(bot)
    assert (entry.provider, entry.status, entry.bot_id) == ("anthropic", "success", bot.id)
    assert board.ask(user, spent, "hello").outcome == "over_budget"
    assert board.value("SELECT count(*) FROM ai_bots") == 2
    assert "real name of another user" in board.cli("bots", "add", "sysop", ok=False).stderr

    assert "Stop botworker first" in board.cli("uninstall", "--yes", ok=False).stderr
    for process in board.processes:
        process.stop()
    board.cli("uninstall", "--yes")
    assert definitions(board) == before
    board.send(user, bot, "the board goes on")
    assert len(board.replies(bot)) == 1


def test_the_board_may_delete_anything_in_the_middle_of_a_turn(board):
    board.cli("migrate")
    board.start("listener", "worker")
    deletions = {
        "DELETE FROM chat_messages WHERE room_id = {room}": "replied",
        "DELETE FROM users WHERE id = {user}": "replied",
        "DELETE FROM chat_rooms WHERE id = {room}": "skipped",
        "DELETE FROM ai_bots WHERE user_id = {bot}": "skipped",
        "DELETE FROM users WHERE id = {bot}": "skipped",
    }
    for deletion, outcome in deletions.items():
        bot, user, room, gate = board.bot(), board.user(), board.room(), threading.Event()
        bot.model.always(Say(hold=gate))
        message = board.send(user, room, f"@{bot.username} hello")
        wait_for(lambda bot=bot: bot.model.calls, "the call")
        board.sql(deletion.format(room=room, user=user.user_id, bot=bot.user_id))
        gate.set()
        assert board.turn_for(bot, message).outcome == outcome, deletion

    assert board.value("SELECT count(*) FROM ai_requests WHERE status = 'success'") == 5
    assert board.value("SELECT sum(reserved) FROM botworker.weekly_spend") == 0


def save_on_the_boards_page(board, bot, steps):
    """The page knows two providers and five keys, and writes an empty object as a list."""
    update = """UPDATE ai_bots SET name = name, system_prompt = 'Edited', updated_at = now(),
        provider = CASE WHEN provider IN ('openai', 'anthropic') THEN provider END WHERE id = %s"""
    board.sql(update, bot.id)
    shown = {"respond_in_dm": True, "respond_in_rooms": False, "middleware": steps}
    board.configure(bot, shown | {"allowed_room_ids": [], "blocked_user_ids": []})


def test_what_the_boards_page_cannot_show_survives_its_save(board):
    board.cli("migrate")
    a, b, c = ({"class": "RegexFilterMiddleware", "config": {"pattern": f"/{x}/"}} for x in "abc")
    slash, skip = {"class": "SlashCommandMiddleware"}, {"on_error": "skip"}
    hidden = {"memory": "thread", "guardrails": True, "crisis_resources": "Call 116 123."}
    steps = [a, b | skip, slash | skip | {"config": {}}]
    bot = board.bot(hidden | {"middleware": steps}, provider="ollama")

    def saved():
        record = json.loads(board.cli("bots", "show", bot.username, "--json").stdout)
        return record, record["activities"]["local_chat"]["config_json"]

    save_on_the_boards_page(board, bot, [slash | {"config": []}, c, a])
    record, config = saved()
    assert (record["provider"], record["system_prompt"]) == ("ollama", "Edited")
    assert config.items() >= (hidden | {"respond_in_rooms": False}).items()
    assert config["middleware"] == [slash | skip | {"config": []}, c | skip, a]

    record["activities"]["local_chat"]["config_json"] = {
        k: config[k] for k in config.keys() - hidden
    }
    ours = {"username": bot.username, "activities": record["activities"]}
    (board.folder / "bot.json").write_text(json.dumps(ours))
    board.cli("bots", "apply", "bot.json")
    record, config = saved()
    assert (record["provider"], config.keys() & hidden) == (None, set())


def test_configs_that_work_on_the_board_work_here(board):
    board.cli("migrate")
    board.start("listener", "worker")
    (board.folder / "notes.md").write_text("The notes")
    empty = [{"class": name, "config": []} for name in BUILT_IN]
    notes = {"class": "FilePromptInjectorMiddleware", "config": {"path": "/notes.md"}}
    missing = {"class": "FilePromptInjectorMiddleware", "config": {"path": "/config/gone.md"}}
    bot, user = board.bot({"middleware": [*empty, [], notes, missing]}), board.user()

    assert [board.ask(user, bot, body).reply for body in ("a", "b")] == ["re: a", "re: b"]
    assert (bot.model.calls[1].system, len(bot.model.calls[1].messages)) == ("The notes", 3)
