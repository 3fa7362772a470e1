"""Installing programs from conda-forge."""

import pytest

from botworker.core.errors import BotworkerError
from botworker.hosting import programs


@pytest.mark.slow
def test_a_failed_installation_names_its_cause_and_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "programs_folder", lambda: tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    for _ in range(2):
        with pytest.raises(BotworkerError, match=r"No candidates .* botworker-no-such-package"):
            programs.install("missing", ["botworker-no-such-package"])
