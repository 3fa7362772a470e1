"""Generated input: for the API from its own description, and for the editor from its form."""

from contextlib import closing, suppress

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from selectolax.lexbor import LexborHTMLParser

from tests.web.conftest import Web


def test_no_input_gives_a_server_error(own_site):
    with closing(Web(own_site)) as web:
        token = own_site.cli("users", "token", web.admin().username).stdout.strip()
        headers = {"Authorization": f"Bearer {token}"}
        schema = schemathesis.openapi.from_url(f"{web.url}/openapi.json", headers=headers)
        # A stream never ends.
        operations = [r.ok() for r in schema.exclude(path_regex="stream").get_all_operations()]
        assert len(operations) > 12
        for operation in operations:
            fuzz(operation.as_strategy(), headers)
            with suppress(Unsatisfiable):  # An operation without input has no wrong input.
                fuzz(operation.as_strategy(schemathesis.GenerationMode.NEGATIVE), headers)
    assert "Traceback" not in web.process.logs()


def fuzz(cases, headers):
    @settings(max_examples=15, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(cases)
    def send(case):
        case.call_and_validate(headers=headers, checks=[not_a_server_error])

    send()


def test_nothing_typed_into_the_editor_gives_a_server_error(web, site):
    bot, http = site.bot({"middleware": [{"class": "SlashCommandMiddleware"}]}), web.admin().http
    schedule = {"name": "a", "cron": "@yearly", "room_id": 1, "text": "b"}
    site.configure(bot, {"schedules": [schedule]}, "scheduled_post")
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
    controls = LexborHTMLParser(http.get(f"/admin/bots/{bot.id}").text).css("#bot [name]")
    form = {c.attributes["name"]: [c.attributes.get("value") or ""] for c in controls}
    form["activities.scheduled_post.config_json.schedules.0.text"] = ["b"]
    form["activities.scheduled_post.config_json.schedules.0.room_id"] = ["1"]
    odd = ["-1", "9" * 20, "1e999", "NaN", "[]", '{"a": NaN}', '"\\u0000"', "#0", "²", "[" * 999]
    typed = st.lists(st.sampled_from(odd) | st.text(max_size=10), max_size=2)

    def save(changes):
        version = http.get(f"/admin/api/ai-bots/{bot.id}").json()["version"]
        draft = {"bot_id": bot.id, "values": form | {"version": [version]} | changes}
        return http.post("/admin/api/bot-editor", json=draft)

    assert "url" in save({}).json()

    @settings(max_examples=150, phases=[Phase.generate])
    @given(st.dictionaries(st.sampled_from(sorted(form)), typed, min_size=1, max_size=3))
    def send(changes):
        statuses.add(save(changes).status_code)

    statuses = set()
    send()
    assert {200, 422} <= statuses
    assert max(statuses) < 500
