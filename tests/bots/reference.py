"""Rewrites the table of settings in docs/bots.md: python -m tests.bots.reference"""

import json
import re
from pathlib import Path

from botworker.bots.spec import SETTINGS, BotSpec
from botworker.cli.bot_options import OPTIONS

PAGE = Path(__file__).parents[2] / "docs" / "bots.md"
HEAD = "| Setting | Option | Default | Meaning |\n|---|---|---|---|\n"


def row(name, setting):
    field = BotSpec.model_fields[name]
    has_default = not (field.is_required() or field.default_factory or field.default in (None, ""))
    default = f"`{json.dumps(field.default, default=float)}`" if has_default else ""
    option = f"`{OPTIONS[name]}`" if name in OPTIONS else ""
    more = f" See [{setting.page}]({setting.page})." if setting.page else ""
    return f"| `{name}` | {option} | {default} | {setting.description}{more} |\n"


def current_page():
    table = HEAD + "".join(row(name, setting) for name, setting in SETTINGS.items())
    before, after = re.split(re.escape(HEAD) + r"(?:\|.*\n)*", PAGE.read_text())
    return before + table + after


if __name__ == "__main__":
    PAGE.write_text(current_page())
