import json

import pytest


@pytest.fixture
def name(site):
    return site.user().username + "_bot"


def test_a_bot_is_added_edited_switched_and_removed(cli, name):
    cli("bots", "add", name, "--name", "[bold]Ada", "--config", '{"respond_in_dm": false}')
    assert "[bold]Ada" in cli("bots", "show", name).out
    flags = ("--budget", "2.5", "--provider", "Claude", "--config", '{"allowed_room_ids": [1]}')
    bot = cli("bots", "edit", name, *flags, "--json").json
    assert (bot["weekly_budget_usd"], bot["provider"]) == (2.5, "anthropic")
    config = bot["activities"]["local_chat"]["config_json"]
    assert config == {"respond_in_dm": False, "allowed_room_ids": [1]}
    for command, is_active in (("disable", False), ("enable", True)):
        cli("bots", command, name)
        assert cli("bots", "show", name, "--json").json["is_active"] is is_active
    cli("bots", "remove", name, stdin="n\n", code=1)
    cli("bots", "remove", name, "--yes")
    assert "no bot named" in cli("bots", "show", name, code=1).err


def test_the_list_shows_this_weeks_spend(cli, site):
    bot = site.bot()
    site.ask(site.user(), bot, "hello")
    [listed] = [b for b in cli("bots", "list", "--json").json if b["id"] == bot.id]
    assert listed["weekly_spend_usd"] == float(site.spent(bot)) > 0
    assert bot.username in cli("bots", "list").out


@pytest.mark.parametrize(("suffix", "flags"), [("yaml", []), ("json", ["--json"])])
def test_an_export_applies_back_to_the_same_bot(cli, name, tmp_path, suffix, flags):
    cli("bots", "add", name, "--prompt", "Café: #1\n  yes \n", "--budget", "0.0125")
    file = tmp_path / f"bots.{suffix}"
    file.write_text(cli("bots", "export", name, *flags).out)
    assert "unchanged" in cli("bots", "apply", file).out
    cli("bots", "edit", name, "--context", 3)
    assert "updated" in cli("bots", "apply", file).out
    cli("bots", "remove", name, "--yes")
    assert "created" in cli("bots", "apply", file).out
    assert cli("bots", "export", name, *flags).out == file.read_text()


def test_a_file_with_one_bad_bot_saves_none(cli, name, tmp_path):
    file = tmp_path / "bots.yaml"
    file.write_text(f"username: {name}\n---\nusername: second\ncontext_messages: many\n")
    assert "bot 2: context_messages" in cli("bots", "apply", file, code=1).err
    cli("bots", "show", name, code=1)


def test_with_no_flags_a_bot_is_edited_in_the_editor(cli, name, environment):
    cli("bots", "add", name, "--prompt", "before")
    environment(VISUAL="sed -i.old s/before/after/")
    assert cli("bots", "edit", name, "--json").json["system_prompt"] == "after"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--budget", "$5"], "weekly_budget_usd"),
        (["--config", "{oops"], "--config, line 1"),
        (["--config", "[]"], "JSON object"),
        (["--config", '{"blocked_user_ids": "bob"}'], "blocked_user_ids"),
    ],
)
def test_bad_input_is_named_and_leaves_no_user_behind(cli, site, name, flags, message):
    assert message in cli("bots", "add", name, *flags, code=1).err
    assert site.sql("SELECT id FROM users WHERE username = %s", name) == []


def test_an_ascii_terminal_shows_what_it_can_and_exports_everything(site):
    bot = site.bot(name="Zoë")
    assert "Zo?" in site.cli("bots", "show", bot.username, PYTHONIOENCODING="ascii").stdout
    assert "Zoë" in site.cli("bots", "export", bot.username, PYTHONIOENCODING="ascii").stdout


def test_parameters_and_fallbacks_are_set_cleared_and_warned_about(cli, site):
    name = f"tuned{site.user().user_id}"
    flags = ("--temperature", "0.3", "--max-output-tokens", "50", "--reasoning-effort", "LOW")
    spares = ("--fallback", "anthropic", "--fallback", "openrouter/vendor/model")

    added = cli("bots", "add", name, *flags, *spares, "--no-stream", "--json")

    fields = ("temperature", "max_output_tokens", "reasoning_effort", "stream")
    assert [added.json[field] for field in fields] == [0.3, 50, "low", False]
    assert added.json["fallbacks"][1] == {"provider": "openrouter", "model": "vendor/model"}
    assert "fallback 2 cannot be used: the provider openrouter needs" in added.err
    edited = cli("bots", "edit", name, "--temperature", "", "--fallback", "", "--json").json
    assert (edited["temperature"], edited["fallbacks"], edited["stream"]) == (None, [], False)
    assert "use one of openai" in cli("bots", "edit", name, "--fallback", "nope", code=1).err


def test_a_fallback_that_can_never_answer_is_refused_in_a_command_and_a_file(cli, site, tmp_path):
    name = f"capped{site.user().user_id}"
    (file := tmp_path / "bots" / f"{name}.yaml").parent.mkdir()
    fields = {"member_daily_budget_usd": 0.05, "fallbacks": [{"provider": "openai", "model": "x"}]}
    file.write_text(json.dumps({"username": name} | fields))
    (tmp_path / "site.yaml").write_text("{}")

    for command in [
        ("bots", "add", name, "--member-daily-budget", "0.05", "--fallback", "openai/x"),
        ("bots", "apply", str(file)),
        ("site", "apply", str(tmp_path)),
    ]:
        said = " ".join(cli(*command, code=1).err.split())
        assert "the fallback openai/x can never answer under the daily cap for each" in said
    assert name not in cli("bots", "list").out
