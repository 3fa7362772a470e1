"""How fast the Insights page is for one busy bot: python -m benchmarks.insights"""

from contextlib import closing

import psutil

from benchmarks.pages import REQUESTS, measure
from benchmarks.stack import machine, migrated_site
from tests.web.conftest import Web

TURNS, DOCUMENTS = 100_000, 2000

# A question every 25 seconds, so that all of them fall into the page's 30 days.
HISTORY = """
    INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender, queue,
        state, outcome, result, reason, created_at, finished_at)
    SELECT {bot}, 'discord_chat', n, jsonb_build_object('id', n, 'channel_id', md5('c'),
            'user_id', mod(n, 5000), 'username', md5(n::text), 'link', repeat(md5(n::text), 3)),
        'discord:ch:1:' || mod(n, 5000), 'discord:' || mod(n, 5000), 'chat', 'done',
        CASE WHEN mod(n, 97) = 0 THEN 'failed' ELSE 'replied' END,
        CASE WHEN mod(n, 97) = 0 THEN NULL WHEN mod(n, 10) = 0 THEN 'unanswered'
            WHEN mod(n, 41) = 0 THEN 'handed_over' ELSE 'answered' END,
        'benchmark', now() - n * interval '25 s', now()
    FROM generate_series({turns}, 1, -1) n;

    INSERT INTO botworker.question_counts
    SELECT {bot}, current_date - back, result, share * (3400 - 9 * back)
    FROM generate_series(29, 365) back,
        (VALUES ('answered', .78), ('unanswered', .18), ('handed_over', .04)) s (result, share);

    INSERT INTO ai_requests (created_at, bot_id, provider, model, feature, operation, status,
        estimated_cost_usd)
    SELECT created_at, bot_id, 'openai', 'model', 'ai_bot', 'generate_text', 'success', 0.002
    FROM botworker.turns;

    INSERT INTO botworker.knowledge_bases (name, model, refresh_hours) VALUES ('docs', 'none', 0);
    INSERT INTO botworker.knowledge_sources (base_id, kind, location)
    SELECT id, 'folder', 'docs' FROM botworker.knowledge_bases;
    INSERT INTO botworker.knowledge_documents (source_id, name, digest, chunks, chunk_count)
    SELECT id, 'page-' || n || '.md', '', '[]', 5
    FROM botworker.knowledge_sources, generate_series(0, {documents} - 1) n;

    INSERT INTO botworker.knowledge_citations (turn_id, bot_id, base, document, topic, created_at)
    SELECT id, bot_id, 'docs', 'page-' || page || '.md',
        CASE WHEN place = 1 THEN 'Guide ' || page || ' > Section ' || mod(id, 3) END, created_at
    FROM (
        SELECT *, floor(random() ^ 3 * {documents} * 0.9) AS page
        FROM botworker.turns, generate_series(1, 2) place
        WHERE result = 'answered' AND (place = 1 OR mod(id, 2) = 0)
    ) cited ON CONFLICT DO NOTHING;

    INSERT INTO botworker.knowledge_gaps
        (base, person, question, turn_id, bot_id, event, is_private, group_id, created_at, vector)
    SELECT 'docs', sender, 'How do I do thing ' || subject || ', put in way ' || mod(id, 7) || '?',
        id, bot_id, event, mod(id, 3) = 0, subject, created_at, (
            SELECT decode(string_agg(md5(id || '.' || n), ''), 'hex') FROM generate_series(1, 96) n)
    FROM (SELECT *, 1 + floor(random() ^ 3 * 2000) AS subject FROM botworker.turns
          WHERE result = 'unanswered') asked;

    INSERT INTO botworker.ratings (turn_id, person, bot_id, is_good, comment, created_at)
    SELECT id, sender, bot_id, mod(id, 70) > 0, '', created_at FROM botworker.turns
    WHERE mod(id, 10) = 0
"""


def fill(site):
    bot = site.bot()
    site.sql(HISTORY.format(bot=bot.id, turns=TURNS, documents=DOCUMENTS))
    site.sql("VACUUM ANALYZE")
    return bot


def cpu_ms(*parents):
    """On a busy machine, this says more than the clock does."""
    processes = [one for parent in parents for one in (parent, *parent.children(recursive=True))]
    return 1000 * sum(sum(process.cpu_times()[:4]) for process in processes)


def main():
    print(f"{machine()}; {TURNS:,} turns of one bot, {DOCUMENTS:,} documents")
    with migrated_site() as (site, *_):
        fill(site)
        with closing(Web(site)) as web:
            http = web.moderator().http
            postgres = psutil.Process(site.value("SELECT pg_backend_pid()")).parent()
            servers = postgres, psutil.Process(web.process.pid)
            for path in ("/admin/insights", "/admin/insights?days=365"):
                http.get(path)
                before = cpu_ms(*servers)
                measure(http, path)
                print(f"  {(cpu_ms(*servers) - before) / REQUESTS:.0f} ms of CPU, web and Postgres")


if __name__ == "__main__":
    main()
