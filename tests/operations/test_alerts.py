"""Alerts, through the real Apprise to a target on loopback."""

from contextlib import closing

from botworker.hosting.postgres import embedded_postgres
from tests.budget.test_weekly_budget import record_spend
from tests.conftest import running
from tests.support.alert_target import AlertTarget
from tests.support.provider import Fail, Say
from tests.support.site import Site


def test_each_kind_of_incident_is_told_once_and_so_is_its_end(own_site):
    site = own_site
    with AlertTarget() as target, AlertTarget() as refusing:
        refusing.status = 500
        site.env["BOTWORKER_ALERT_URLS"] = f"{refusing.url}, {target.url}"
        _, _, beat, _ = site.start("listener", "worker", "beat", "beat")
        low, spent = site.bot(weekly_budget_usd=1), site.bot(weekly_budget_usd=2)
        record_spend(site, low, 0.81)
        record_spend(site, spent, 2)
        step = {"class": "RagPromptInjectorMiddleware", "config": {"db_path": "club.db"}}
        site.bot({"middleware": [step]})
        keyless, sick, user = site.bot(), site.bot(), site.user()
        keyless.model.always(Fail(401, message="Bad key for: my private words"))
        sick.model.always(Fail(503))
        for bot in (keyless, sick):
            site.send(user, bot, "my private words")
        site.bot(activity="discord_chat")
        kinds = (
            f"@{low.username} has used 80%",
            f"@{spent.username} has run out of budget",
            "index club.db is missing",
            "(check the API key)",
            f"The circuit of openai/model-{sick.username} is open",
            "no gateway is connected",
        )
        target.hears(*kinds[:4])
        beat.stop()
        beat.start().ready()
        target.hears(*kinds)

        site.sql("UPDATE ai_bots SET weekly_budget_usd = 100")
        site.sql("UPDATE ai_bot_activities SET is_enabled = activity_type = 'local_chat'")
        (site.folder / "club.db").touch()
        for bot in (keyless, sick):
            bot.model.always(Say())
        site.ask(user, keyless, "again")
        refusing.status = 200

        for receiver in (target, refusing):
            receiver.hears(*kinds, is_over=True)
            assert [len(receiver.about(kind)) for kind in kinds] == [1] * len(kinds)
            assert [len(receiver.about(kind, is_over=True)) for kind in kinds] == [1] * len(kinds)
        assert "private words" not in "".join(target.bodies)
        assert "secret-path" not in site.logs()


def test_the_listener_tells_of_missing_processes_a_stuck_queue_and_a_full_disk(own_site):
    with AlertTarget() as target:
        own_site.env["BOTWORKER_ALERT_URLS"] = target.url
        (own_site.folder / "home").mkdir(exist_ok=True)
        [listener] = own_site.start("listener", BOTWORKER_MIN_FREE_DISK_MB=str(10**9))
        own_site.send(own_site.user(), own_site.bot(), "hi")
        target.hears("is full")
        own_site.sql("UPDATE botworker.turns SET due_at = now() - interval '2 minutes'")
        kinds = ("is full", "The queue is stuck", "No worker is running", "No beat is running")
        target.hears(*kinds)

        listener.stop()
        own_site.start("listener", "worker", "beat")

        target.hears(*kinds, is_over=True)


def test_two_watchers_tell_once_that_postgres_is_down(tmp_path, celery_broker, provider):
    with (
        AlertTarget() as target,
        running(embedded_postgres, tmp_path / "own") as postgres,
        closing(Site(tmp_path, postgres.url, celery_broker.container.url, provider)) as site,
    ):
        site.cli("migrate")
        site.start("listener", "beat", BOTWORKER_ALERT_URLS=target.url)
        postgres.stop()
        target.hears("Postgres cannot be reached")
        postgres.start().ready()
        target.hears("Postgres cannot be reached", is_over=True)

        assert len(target.about("Postgres cannot be reached")) == 1


def test_the_test_command_names_a_target_that_fails_without_showing_its_url(site):
    with AlertTarget() as target:
        urls = f"{target.url},nonsense://secret-token"
        result = site.cli("alerts", "test", ok=False, BOTWORKER_ALERT_URLS=urls)

    assert target.bodies == ["This is a test. Alerts reach you here."]
    assert "target 2 (nonsense): Apprise does not understand" in result.stderr
    assert "secret" not in result.stdout + result.stderr
