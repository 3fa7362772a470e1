"""How fast the admin pages answer on a busy site: python -m benchmarks.pages"""

import statistics
import time
from contextlib import closing

from benchmarks.stack import machine, migrated_site
from tests.web.conftest import Web

TURNS, LEDGER_ROWS, BOTS = 100_000, 1_000_000, 20
REQUESTS = 20

# A call every 25 seconds, so the ledger spans 289 days and the turns the last 29 of them.
LEDGER = """
    INSERT INTO ai_requests (created_at, bot_id, provider, model, feature, operation, status,
        input_tokens, output_tokens, estimated_cost_usd)
    SELECT now() - ({rows} - n) * interval '25 s', {first} + mod(n, {bots}), 'openai',
        'model-' || mod(n, 3), 'ai_bot', 'generate_text', 'success', 900, 150, random() / 100
    FROM generate_series(1, {rows}) n
"""
HISTORY = """
    INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, queue, state,
        outcome, reason, created_at, finished_at)
    SELECT bot_id, 'local_chat', id, jsonb_build_object(), 'local:dm:' || mod(id, 500), 'chat',
        'done', CASE WHEN mod(id, 997) = 0 THEN 'failed' ELSE 'replied' END, 'benchmark',
        created_at, created_at + interval '1.2 s'
    FROM ai_requests WHERE id > {rows} - {turns} ORDER BY id;
    INSERT INTO botworker.attempts SELECT id, event_key::bigint FROM botworker.turns
"""


def fill(site, turns=TURNS, rows=LEDGER_ROWS):
    """Returns the ids of a busy bot and an idle one."""
    busy, *_, idle = [site.bot().id for _ in range(BOTS + 1)]
    for statement in (LEDGER, HISTORY, "ANALYZE"):
        site.sql(statement.format(rows=rows, turns=turns, first=busy, bots=BOTS))
    return busy, idle


def measure(http, path):
    times = []
    for _ in range(REQUESTS):
        started = time.perf_counter()
        status = http.get(path).status_code
        times.append((time.perf_counter() - started) * 1000)
    print(f"{path:48} {status}  median {statistics.median(times):4.0f} ms, most {max(times):4.0f}")


def main():
    print(f"{machine()}; {TURNS:,} turns, {LEDGER_ROWS:,} ledger rows")
    with migrated_site() as (site, *_):
        busy, idle = fill(site)
        filters = [f"bot_id={busy}", f"bot_id={idle}", "before=100"]
        filters += [f"outcome={name}" for name in ("replied", "failed", "missed", "pending")]
        filters += [f"bot_id={busy}&outcome=failed", f"bot_id={idle}&outcome=replied"]
        paths = ["/admin/bots", "/admin/turns", *(f"/admin/turns?{query}" for query in filters)]
        paths += [f"/admin/turns/{TURNS // 2}", "/admin/costs", "/admin/costs?days=365"]
        with closing(Web(site)) as web:
            http = web.admin().http
            for path in (*paths, "/admin/status", "/metrics"):
                measure(http, path)


if __name__ == "__main__":
    main()
