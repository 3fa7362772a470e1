import inspect
import re
from datetime import date

from anthropic._data.deprecated_models import DEPRECATED_MODELS
from dateutil.parser import parse
from openai.types.shared import chat_model

from botworker.providers.retirement import end_of


def test_the_table_has_every_end_that_the_locked_sdks_announce():
    source = " ".join(inspect.getsource(chat_model).split())
    entries = re.findall(r'- ((?:"[^"]+",? ?)+): Announced shutdown date: ([\d-]{10})', source)
    announced = {name: day for names, day in entries for name in re.findall(r'"([^"]+)"', names)}
    announced |= DEPRECATED_MODELS

    assert {name: end_of(name) for name in announced} == {
        name: parse(day).date() for name, day in announced.items()
    }
    assert {"gpt-4o-mini", "claude-opus-4-5"} <= announced.keys()
    assert end_of("openai/gpt-4o-mini") == date(2027, 1, 14)
