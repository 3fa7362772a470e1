import json
from uuid import uuid4

import pytest

from botworker.bots.masking import masked, unmasked

API = "/admin/api/ai-bots"


def step(url, **config):
    return {"class": "UrlPromptInjectorMiddleware", "config": {"url": url} | config}


def steps_of(bot):
    return bot["activities"]["local_chat"]["config_json"]["middleware"]


def with_steps(*steps):
    return {"activities": {"local_chat": {"config_json": {"middleware": list(steps)}}}}


def stored(site, bot):
    return site.value("SELECT config_json FROM ai_bot_activities WHERE bot_id = %s", bot.id)


@pytest.fixture(scope="module")
def http(web):
    return web.admin().http


def test_a_bot_is_created_changed_listed_and_deleted(http):
    created = http.post(API, json={"username": f"b{uuid4().hex}", "system_prompt": "Hi."})
    assert created.status_code == 201
    url = f"{API}/{created.json()['id']}"

    bot = http.put(url, json={"weekly_budget_usd": 2.5}).json()

    assert (bot["system_prompt"], bot["weekly_budget_usd"]) == ("Hi.", 2.5)
    assert bot["activities"] == {"local_chat": {"is_enabled": True, "config_json": {}}}
    assert bot in http.get(API, params={"limit": 1000}).json()
    assert http.delete(url).status_code == 204
    assert http.get(url).status_code == 404


@pytest.mark.parametrize("field", [{"name": None}, {"context_messages": -1}, {"nmae": "typo"}])
def test_a_bad_field_is_named(http, site, field):
    answer = http.put(f"{API}/{site.bot().id}", json=field)

    assert (answer.status_code, list(answer.json()["problems"])) == (422, list(field))


def test_a_save_over_an_edit_by_plain_sql_is_caught(http, site):
    bot = site.bot()
    read = http.get(f"{API}/{bot.id}").json()
    site.configure(bot, {"respond_in_dm": False})

    assert http.put(f"{API}/{bot.id}", json=read).status_code == 409


def test_secrets_are_masked_and_follow_their_steps(http, site):
    steps = [step("https://example.com/", apiKey=key) for key in ("hush-1", "hush-2")]
    steps.append(step("https://me:hush-3@example.com/?q=1&access_token=hush-4", max_tokens=5))
    bot = site.bot({"middleware": steps})
    read = http.get(f"{API}/{bot.id}").json()
    steps_of(read).reverse()
    steps_of(read)[0]["config"]["ttl"] = steps[2]["config"]["ttl"] = 7

    saved = http.put(f"{API}/{bot.id}", json=read)

    assert stored(site, bot)["middleware"] == steps[::-1]
    assert "hush" not in json.dumps(read) + saved.text + http.get(f"/admin/bots/{bot.id}").text
    copied = http.post(API, json=read | {"username": "copy"})
    assert "stands for no secret" in copied.json()["error"]


def test_the_cli_masks_and_an_edited_export_applies_twice(site, tmp_path):
    bot = site.bot({"middleware": [step("https://example.com/", password="hush")]})
    exported = site.cli("bots", "export", bot.username).stdout
    file = tmp_path / "bot.yaml"
    file.write_text(exported.replace("example.com", "example.org"))

    assert "updated" in site.cli("bots", "apply", file).stdout
    assert "unchanged" in site.cli("bots", "apply", file).stdout
    assert "hush" not in exported + site.cli("bots", "show", bot.username).stdout
    assert "password: hush" in site.cli("bots", "export", bot.username, "--with-secrets").stdout


def test_an_export_without_one_of_three_like_steps_applies_twice(site, tmp_path):
    steps = [step("https://example.com/", token=secret) for secret in ("one", "two", "three")]
    bot, file = site.bot({"middleware": steps}), tmp_path / "bot.json"
    [described] = json.loads(site.cli("bots", "export", bot.username, "--json").stdout)
    del steps_of(described)[0]
    file.write_text(json.dumps(described))

    site.cli("bots", "apply", file)
    site.cli("bots", "apply", file)

    assert stored(site, bot)["middleware"] == steps[1:]


def test_ordinary_settings_are_not_masked():
    config = {"keywords": ["a"], "commands": {"/key": "b"}, "key": "", "token_env": "DISCORD_TOKEN"}
    bot = with_steps(step("https://a.org/@b?q=1", **config))

    assert masked(bot | {"mask_key": "k"}) == bot


@pytest.mark.parametrize("name", ["db_pass", "secretkey", "api_key", "Password"])
@pytest.mark.parametrize("secret", ["hush-hush", 12345678901])
def test_a_mask_cannot_be_worked_out_without_the_installations_key(name, secret):
    bot = with_steps(step("u", **{name: secret}))
    here, there = (bot | {"mask_key": key} for key in "ab")

    assert str(secret) not in str(masked(here))
    assert masked(here) != masked(there)
    assert unmasked(masked(here), here) == bot
