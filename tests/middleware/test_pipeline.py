import json

import pytest

from botworker import Middleware
from botworker.bots.store import create_bot
from botworker.core.errors import Invalid
from botworker.middleware.entries import Entry
from botworker.middleware.filters import filtered
from botworker.operations.alerts.problems import file_problems
from botworker.operations.housekeeping import keep_house
from botworker.testing import run_step
from examples.glossary import Glossary
from tests.support.provider import OPENAI_KEY, Fail

GLOSSARY = {"terms": {"FTN": "FidoNet Technology Network"}, "footer": " (see /define)"}
UNLOADABLE = [
    "MyApp\\Bots\\Cards",
    "no.such.Step",
    "tests.middleware.custom_steps.NotAStep",
    "BinktermPHP\\AiBot\\Middleware\\Cards",
    "tests.middleware.custom_steps:Gone",
]


def bot_with(site, *steps, **columns):
    entries = [step if isinstance(step, dict) else entry(step) for step in steps]
    return site.bot({"middleware": entries}, **columns)


def entry(name, **fields):
    return {"class": f"tests.middleware.custom_steps.{name}", **fields}


def test_steps_run_in_order_and_can_change_the_reply(site):
    example = {"class": "examples.glossary.Glossary", "config": GLOSSARY}
    bot = bot_with(site, "Append", example)

    turn = site.ask(site.user(), bot, "What is ftn?")

    assert bot.model.calls[0].system == "<in>\n\nGlossary:\nFTN: FidoNet Technology Network"
    assert turn.reply == "re: What is ftn? (see /define)<out>"


def test_the_example_can_be_tested_alone():
    result = run_step(Glossary, "/define ftn", GLOSSARY)
    assert result.reply == "FTN: FidoNet Technology Network"
    assert not result.called_model


@pytest.mark.parametrize(
    ("step", "reason", "calls"),
    [
        ("Crash", "Crash) failed: ValueError: boom", 0),
        ("Forget", "Forget) returned without calling next()", 0),
        ("Twice", "next() may be called only once", 1),
    ],
)
def test_a_broken_step_fails_the_turn_by_name(site, step, reason, calls):
    bot = bot_with(site, "CatchAll", step)

    turn = site.ask(site.user(), bot, "hi")

    assert (turn.outcome, len(bot.model.calls)) == ("failed", calls)
    assert "step 2" in turn.reason
    assert reason in turn.reason


def test_skipped_steps_leave_no_half_done_change(site):
    skipped = [entry(name, on_error="skip") for name in ("Crash", "CrashAfter")]
    missing = [{"class": name, "on_error": "skip"} for name in UNLOADABLE[:3]]
    bot = bot_with(site, *skipped, *missing, {"class": "Nope"}, {"config": []})

    turn = site.ask(site.user(), bot, "hi")

    assert turn.reply == "re: hi"
    assert [call.system for call in bot.model.calls] == [""]
    trace = site.value("SELECT trace FROM botworker.traces WHERE turn_id = %s", turn.id)
    assert [step["result"] for step in trace["steps"]] == ["skipped"] * 7


@pytest.mark.parametrize("name", UNLOADABLE)
def test_a_step_that_cannot_be_loaded_lets_nothing_through_and_is_an_alert(site, db, name):
    bot = bot_with(site, {"class": name})

    turn = site.ask(site.user(), bot, "4111111111111111")

    assert (turn.outcome, bot.model.calls) == ("failed", [])
    [alert] = [one.message for one in file_problems(db) if f"@{bot.username} " in one.message]
    assert f"the step {name} cannot be loaded" in alert
    assert filtered([Entry.parse({"class": name})], "4111111111111111") == ""
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)


def test_a_digest_fails_if_a_step_of_the_chat_cannot_be_loaded(site):
    bot, room = bot_with(site, {"class": "no.such.Step"}), site.room()
    post = {"name": "a", "cron": "@yearly", "room_id": room, "prompt": "Sum up.", "digest": True}
    site.configure(bot, {"schedules": [post]}, "scheduled_post")
    site.send(site.user(), room, "4111111111111111")

    site.cli("bots", "run", bot.username, "a", ok=False)

    assert "no.such.Step cannot be loaded" in site.turns(bot)[-1].reason
    assert bot.model.calls == []
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)


def test_a_packages_short_name_is_not_skipped_on_a_worker_without_the_package(
    site, tmp_path, monkeypatch
):
    install_words(tmp_path)
    bot, steps = site.bot(), [{"class": "Words", "config": GLOSSARY}]
    monkeypatch.setitem(site.env, "PYTHONPATH", str(tmp_path))
    site.cli("bots", "edit", bot.username, "--config", json.dumps({"middleware": steps}))

    turn = site.ask(site.user(), bot, "hi")

    assert (turn.outcome, "no step is named 'Words'" in turn.reason) == ("failed", True)
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)


def test_a_step_can_neither_hide_nor_be_blamed_for_the_providers_error(site):
    bot = bot_with(site, entry("Append", on_error="skip"), "CatchAll")
    bot.model.then(Fail(404, "model_not_found"))

    turn = site.ask(site.user(), bot, "hi")

    assert turn.outcome == "failed"
    assert turn.reason.startswith("openai answered 404")


def test_a_step_can_withhold_the_models_reply(site):
    turn = site.ask(site.user(), bot_with(site, "Withhold"), "hi")
    assert (turn.outcome, turn.reply) == ("silent", None)


@pytest.mark.parametrize(
    "change",
    [
        lambda ctx: setattr(ctx, "room_id", 3),
        lambda ctx: setattr(ctx, "bot", None),
        lambda ctx: setattr(ctx.bot, "weekly_budget_usd", 9),
        lambda ctx: ctx.activity_config["ids"].append(1),
        lambda ctx: ctx.activity_config.update(x=1),
        lambda ctx: setattr(ctx, "reponse", "a typo"),
    ],
)
def test_read_only_fields_really_are(change):
    class Meddle(Middleware):
        def handle(self, ctx, next):
            change(ctx)

    with pytest.raises(AttributeError):
        run_step(Meddle, "hi", activity_config={"ids": []})


@pytest.mark.parametrize(
    ("step", "config", "message"),
    [
        ("Nope", {}, r"middleware\.0\.class: no step is named 'Nope'"),
        ("pathlib.Path", {}, "not a subclass"),
        ("RegexFilterMiddleware", {"pattern": "/(/"}, r"0\.config\.pattern: .*Regex filter"),
        ("RegexFilterMiddleware", {"pattern": "/a/", "action": "x"}, r"0\.config\.action"),
        ("UrlPromptInjectorMiddleware", {"url": "file:///x"}, r"0\.config\.url: only http"),
        ("FilePromptInjectorMiddleware", {"path": ".env"}, r"0\.config\.path"),
        ("examples.glossary.Glossary", {}, r"0\.config\.terms: Field required \(Glossary\)"),
    ],
)
def test_saving_names_the_step_and_the_field(site, db, step, config, message):
    activity = {"config_json": {"middleware": [{"class": step, "config": config}]}}
    fields = {
        "username": site.user(is_system=True).username,
        "activities": {"local_chat": activity},
    }
    with pytest.raises(Invalid, match=message):
        create_bot(db, fields)


def install_words(folder):
    info = folder / "extra-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[botworker.middleware]\nWords = examples.glossary:Glossary"
    )


def test_an_installed_package_adds_a_step_by_entry_point(own_site, tmp_path):
    install_words(tmp_path / "packages")
    own_site.start("listener", "worker", PYTHONPATH=str(tmp_path / "packages"))
    bot = bot_with(own_site, {"class": "Words", "config": GLOSSARY})

    assert own_site.ask(own_site.user(), bot, "/define FTN").reply.startswith("FTN: Fido")


def test_turns_show_prints_the_trace_without_keys_until_it_is_pruned(site, db):
    bot = bot_with(site, "Append", system_prompt=f"Key {OPENAI_KEY}")
    turn = site.ask(site.user(), bot, "hello [bold]there")

    shown = site.cli("turns", "show", turn.id).stdout

    for part in ("Append", "system_prompt +4 bytes", "Key [redacted]<in>", "hello [bold]there"):
        assert part in shown
    site.sql(
        "UPDATE botworker.traces SET created_at = now() - interval '8 days' WHERE turn_id = %s",
        turn.id,
    )
    keep_house()
    assert json.loads(site.cli("turns", "show", turn.id, "--json").stdout)["trace"] is None


def test_a_dry_run_shows_the_prompt_and_cost_and_leaves_no_message(site):
    bot, user = bot_with(site, "Append"), site.user()
    site.ask(user, bot, "earlier")

    shown = site.cli("chat", "--dry-run", "--bot", bot.username, "--user", user.username, "next")

    for part in ("<in>", "re: earlier<out>", "next", "$0.1024"):
        assert part in shown.stdout
    assert len(bot.model.calls) == len(site.replies(bot)) == 1
    assert site.value("SELECT count(*) FROM chat_messages WHERE to_user_id = %s", bot.user_id) == 1


def test_a_step_that_hangs_is_parked_and_the_conversation_goes_on(own_site):
    own_site.start("listener", "worker", BOTWORKER_LEASE_SECONDS="1", BOTWORKER_TURN_SECONDS="1")
    bot, user = bot_with(own_site, "Hang"), own_site.user()
    own_site.send(user, bot, "hang")

    assert own_site.ask(user, bot, "hello").reply == "re: hello"
    assert "parked" in own_site.turns(bot)[0].reason


def test_a_secret_in_a_steps_config_reaches_no_trace_reason_or_log(site):
    bot = bot_with(site, entry("Blab", config={"api_key": "hush-hush"}))

    turn = site.ask(site.user(), bot, "hi")

    shown = site.cli("turns", "show", turn.id, "--json").stdout
    assert "https://example.com/********" in shown
    assert "******** was refused" in turn.reason
    assert "hush-hush" not in shown + site.logs()
