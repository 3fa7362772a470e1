"""schemathesis, from the app's own description."""

from contextlib import closing

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error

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
            for mode in schemathesis.GenerationMode:
                fuzz(operation.as_strategy(generation_mode=mode), headers)
    assert "Traceback" not in web.process.logs()


def fuzz(cases, headers):
    @settings(max_examples=15, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(cases)
    def send(case):
        case.call_and_validate(headers=headers, checks=[not_a_server_error])

    send()
