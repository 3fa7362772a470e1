from contextlib import closing

import pytest

from tests.hosting.installation import Installation


@pytest.fixture
def machine(tmp_path):
    with closing(Installation(tmp_path)) as installation:
        yield installation
