import io
import json
import sys
from dataclasses import dataclass

import pytest
import structlog

from botworker.cli import main


@dataclass
class Result:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(site, environment, monkeypatch, capsys):
    """Runs the command's entry point in this process, which saves its start-up time."""
    environment(**site.env)
    logging = structlog.get_config()

    def run(*arguments, code=0, stdin=""):
        monkeypatch.setattr(sys, "argv", ["botworker", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with pytest.raises(SystemExit) as ended:
            main()
        result = Result(*capsys.readouterr())
        assert ended.value.code == code, result
        return result

    yield run
    structlog.configure(**logging)
