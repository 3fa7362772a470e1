from psycopg.types.json import Jsonb


def test_status_counts_the_backlog_and_fails_while_a_process_is_missing(cli, own_site, environment):
    environment(**own_site.env)
    own_site.send(own_site.user(), own_site.bot(), "anyone?")
    report = cli("status", "--json", code=1).json
    assert report["missing"] == ["listener", "worker", "beat"]
    assert report["backlog"]["inbox"] == 1


def test_processes_on_other_hosts_satisfy_status_and_doctor_but_no_health_check(
    cli, own_site, environment
):
    environment(**own_site.env | {"AI_PRICE_OPENAI_INPUT_PER_MILLION_USD": "1"})
    insert = "INSERT INTO botworker.processes VALUES (%s, 'elsewhere', 1, %s, now() + '1 hour')"
    for role in ("listener", "worker", "beat"):
        own_site.sql(insert, role, Jsonb({"queues": ["chat"]}))
    assert "elsewhere" in cli("status").out
    assert {finding["level"] for finding in cli("doctor", "--json").json} == {"ok"}
    assert "Not running: worker" in cli("status", "--role", "worker", code=1).err

    own_site.sql("UPDATE botworker.processes SET seen_at = now() - interval '1 minute'")
    assert "not running" in cli("doctor", code=1).out


def test_a_bad_setting_stops_a_command_with_its_name(cli, environment):
    environment(BOTWORKER_RATE_LIMIT="lots")
    assert "BOTWORKER_RATE_LIMIT" in cli("status", code=1).err
