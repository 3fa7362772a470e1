from uuid import uuid4

from playwright.sync_api import expect

from tests.web.conftest import PASSWORD


def config_of(site, username, kind="local_chat"):
    query = """SELECT config_json FROM ai_bot_activities a JOIN ai_bots b ON b.id = a.bot_id
        JOIN users u ON u.id = b.user_id WHERE username = %s AND activity_type = %s"""
    return site.value(query, username, kind)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save(page, button="Save"):
    with page.expect_navigation():
        press(page, button)
    expect(page.get_by_role("status").first).to_contain_text("Saved")


def test_an_admin_builds_a_bot_and_tries_it(web, site, open_as):
    username, pest = f"b{uuid4().hex[:8]}", site.user()
    page = open_as(web.admin(), "/admin/bots/new", viewport={"width": 1280, "height": 1800})
    page.get_by_label("Username").fill(username)
    page.get_by_label("System prompt").fill("Be <b>brief</b>.")
    page.get_by_label("Model", exact=True).fill(f"model-{username}")
    chat = page.get_by_role("region", name="Local chat")
    chat.get_by_label("Blocked users").fill(pest.username)
    for title in ("Slash commands", "Regex filter", "Custom…"):
        chat.get_by_label("Step to add").select_option(title)
        chat.get_by_role("button", name="Add step").click()
    steps = chat.get_by_role("listitem")
    steps.nth(2).get_by_role("button", name="Move up").press("Enter")
    page.keyboard.press("Enter")
    expect(steps.locator(".title")).to_have_text(["Custom step", "Slash commands", "Regex filter"])
    steps.nth(2).locator(".grip").drag_to(steps.nth(1))
    steps.nth(0).get_by_role("button", name="Remove").click()
    expect(steps.locator(".title")).to_have_text(["Regex filter", "Slash commands"])

    config = steps.nth(0).get_by_label("Pattern", exact=True)
    config.fill("/(/")
    press(page, "Create bot")
    expect(steps.nth(0).locator(".problem")).to_contain_text("missing closing parenthesis")
    expect(config).to_be_focused()
    expect(config).to_have_value("/(/")

    config.fill(r"/\bcat\b/")
    steps.nth(0).get_by_label("If it matches").select_option("rewrite")
    steps.nth(0).get_by_label("Replacement").fill("dog")
    steps.nth(0).get_by_label("A message to try").fill("cat catalogue")
    press(page, "Try the pattern")
    expect(steps.nth(0).locator("output")).to_contain_text("The model gets: dog catalogue")
    page.get_by_label("Message", exact=True).fill("my cat")
    press(page, "Try it")
    result = page.locator("#result")
    expect(result.locator("pre")).to_have_text(["Be <b>brief</b>.", "my dog"], timeout=30_000)
    expect(result).to_contain_text("Changed the incoming message")

    save(page, "Create bot")
    stored = config_of(site, username)
    assert stored["blocked_user_ids"] == [pest.user_id]
    classes = [step["class"] for step in stored["middleware"]]
    assert classes == ["RegexFilterMiddleware", "SlashCommandMiddleware"]

    page.get_by_label("Message", exact=True).fill("my cat")
    page.get_by_label("Call the model").check()
    press(page, "Try it")
    expect(result).to_contain_text("re: my dog", timeout=30_000)
    page.get_by_label("Message", exact=True).fill("and?")
    press(page, "Try it")
    expect(result).to_contain_text("re: and?")
    assert len(site.provider.models[f"model-{username}"].calls[-1].messages) == 3


def test_a_save_keeps_secrets_and_what_the_form_does_not_know(web, site, open_as):
    steps = [
        {"class": "SlashCommandMiddleware", "config": {"token": secret}, "note": 1}
        for secret in ("hush-1", "hush-2")
    ]
    config = {"future": {"id": 2**60 + 1}, "blocked_user_ids": [999_999], "middleware": steps}
    bot, room = site.bot(config), site.room()
    site.configure(bot, {"a": 1}, "from_elsewhere")
    page = open_as(web.admin(), f"/admin/bots/{bot.id}")

    page.get_by_role("button", name="Move down").first.click()
    page.get_by_role("checkbox", name="Answer direct messages").uncheck()
    page.get_by_role("checkbox", name="Scheduled posts").check()
    press(page, "Add schedule")
    page.get_by_label("Name", exact=True).fill("new year")
    page.get_by_label("Cron").fill("@yearly")
    page.get_by_label("Post in room").select_option(str(room))
    page.get_by_label("Fixed text").fill("Hooray")
    save(page)

    changes = {"middleware": steps[::-1], "respond_in_dm": False}
    assert config_of(site, bot.username) == config | changes
    assert config_of(site, bot.username, "from_elsewhere") == {"a": 1}
    expect(page.locator(".runs")).to_contain_text("-01-01 00:00:00 UTC")
    assert "hush" not in page.content()


def test_a_newer_edit_is_overwritten_only_on_request(web, site, open_as):
    bot = site.bot()
    page = open_as(web.admin(), f"/admin/bots/{bot.id}")
    page.get_by_label("System prompt").fill("Mine")
    site.sql("UPDATE ai_bots SET system_prompt = 'Theirs' WHERE id = %s", bot.id)
    prompt = "SELECT system_prompt FROM ai_bots WHERE id = %s"

    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Someone else")
    assert site.value(prompt, bot.id) == "Theirs"

    save(page, "Overwrite it")
    assert site.value(prompt, bot.id) == "Mine"


def test_the_list_shows_spend_in_words_and_switches_a_bot_off(web, site, open_as):
    bot = site.bot(name="<i>Thrifty</i>", weekly_budget_usd=0)
    page = open_as(web.admin(), "/admin/bots")
    row = page.get_by_role("row").filter(has_text="<i>Thrifty</i>")
    expect(row).to_contain_text("No budget")

    row.get_by_role("button", name="Disable").click()
    expect(row).to_contain_text("Disabled")

    row.get_by_role("link", name="Thrifty").click()
    page.get_by_text("Delete this bot").click()
    press(page, f"Delete @{bot.username}")
    expect(page.get_by_role("status")).to_contain_text("Deleted")
    expect(row).to_have_count(0)


def test_the_badge_says_that_a_bot_cannot_answer_until_its_budget_is_raised(web, site):
    bot, http = site.bot(weekly_budget_usd=0.05), web.admin().http
    pages = (f"/admin/bots/{bot.id}", f"/admin/costs?bot_id={bot.id}")

    assert site.ask(site.user(), bot, "hi").outcome == "over_budget"
    assert all("Cannot answer</span>" in http.get(page).text for page in pages)

    site.sql("UPDATE ai_bots SET weekly_budget_usd = 5 WHERE id = %s", bot.id)
    assert not any("Cannot answer</span>" in http.get(page).text for page in pages)


def test_an_edit_survives_a_new_login_in_another_tab(web, site, open_as):
    admin, bot = web.admin(), site.bot()
    page = open_as(admin, f"/admin/bots/{bot.id}")
    page.get_by_label("System prompt").fill("Kept")
    page.context.request.post("/login", form={"username": admin.username, "password": PASSWORD})

    save(page)

    assert site.value("SELECT system_prompt FROM ai_bots WHERE id = %s", bot.id) == "Kept"


def test_the_editor_offers_providers_names_the_price_and_warns_on_saving(web, site, open_as):
    admin, bot = web.admin(), site.bot()
    page = open_as(admin, f"/admin/bots/{bot.id}")
    provider = page.get_by_label("Provider", exact=True)
    expect(provider.locator("option")).to_have_text(["Default", "openai", "anthropic", "responses"])
    provider.select_option("anthropic")
    expect(page.locator("#model-in-use")).to_have_text(
        f"anthropic/model-{bot.username} will answer, at $0 in and $100 out per million tokens."
    )
    page.get_by_label("Temperature").fill("0.5")
    press(page, "Add fallback")
    provider.last.select_option("openai")
    page.get_by_label("Model", exact=True).last.fill("gpt-4o-mini")

    save(page)

    expect(page.get_by_text("Fallback 1: gpt-4o-mini has an announced end")).to_be_visible()
    saved = admin.http.get(f"/admin/api/ai-bots/{bot.id}").json()
    assert saved["fallbacks"] == [{"provider": "openai", "model": "gpt-4o-mini"}]
    assert (saved["temperature"], saved["stream"]) == (0.5, True)
    assert any("announced end" in warning for warning in saved["warnings"])
