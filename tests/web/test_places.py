"""Which places are accepted, and deciding that on the page and through the API."""

import pytest

from botworker.platforms.places.acceptance import refusal, shared_places


@pytest.fixture
def bot(site):
    """Switched off, since no gateway runs here."""
    return site.bot(
        {"admin_user_ids": ["7"], "blocked_user_ids": ["8"]},
        activity="discord_chat",
        is_active=False,
    )


def test_the_narrowest_decision_counts_for_answers_posts_and_dms(web, site, db, bot):
    admin = web.admin()

    def decide(verb, place):
        body = {"place": place, "bot": bot.username}
        return admin.http.post(f"/admin/api/places/{verb}", json=body)

    def may_post(channel):
        return refusal(db, "discord", bot.id, {"channel_id": channel}) is None

    def may_dm(user):
        event = {"user_id": user, "channel_id": "1", "is_dm": True, "guild_id": None}
        return refusal(db, "discord", bot.id, event) is None

    site.sql("INSERT INTO botworker.place_parents VALUES ('discord:11', 'discord:10')")
    for user in ("discord:8", "discord:9"):
        site.sql("INSERT INTO botworker.place_members VALUES (%s, %s, 'discord:10')", bot.id, user)
    site.configure(bot, {"schedules": [{"place": "discord:20"}]}, "scheduled_post")
    assert [may_post("11"), may_post("20"), may_dm("7"), may_dm("9")] == [False, True, True, False]

    assert decide("allow", "discord:10").json() == {"bots": [bot.username]}
    assert [may_post("11"), may_dm("9"), may_dm("8")] == [True, True, False]
    assert shared_places(db, "discord", bot.id) == ["10", "20"]

    for place in ("discord:11", "discord:20"):
        decide("deny", place)
    assert [may_post("11"), may_post("20"), may_dm("9")] == [False, False, True]
    assert "PLATFORM:ID" in decide("allow", "10").text
    assert "is not the id" in decide("allow", "discord:general").text
    assert web.person().http.get("/admin/api/places").status_code == 403


def test_a_request_is_accepted_with_a_click(web, site, bot, open_as):
    request = """INSERT INTO botworker.places VALUES
        (%s, 'discord:30', 'requested', 'server', '<b>Rowing club</b>', 'discord:9', 'Ann')"""
    site.sql(request, bot.id)
    admin = web.admin()
    page = open_as(admin, "/admin/places")

    page.get_by_role("button", name=f"Allow discord:30 for {bot.username}").click()

    page.get_by_text(f"discord:30 is allowed for @{bot.username}.").wait_for()
    listed = admin.http.get("/admin/api/places").json()
    assert [(one["name"], one["state"]) for one in listed if one["place"] == "discord:30"] == [
        ("<b>Rowing club</b>", "allowed")
    ]
