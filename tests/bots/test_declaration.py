"""A setting is declared once, and reaches every way in which a bot is described."""

import subprocess
import sys

from botworker.bots.spec import BotSpec
from botworker.core.setting import setting_of
from tests.bots import reference

# Adds a field as a contributor would, before anything has read the declaration.
WITH_A_NEW_SETTING = """
from typing import Annotated
from botworker.core import bot
from botworker.core.setting import Setting

class BotSettings(bot.BotSettings):
    motto: Annotated[str | None, Setting("Motto", "Said at dawn.")] = None

bot.BotSettings = BotSettings

import typer
from botworker.bots.spec import parse_spec
from botworker.cli import bots
from botworker.web.bots import api, form
from tests.bots import reference

print(parse_spec({"username": "a", "motto": "Onward"}).motto)
for command in ("add", "edit"):
    options = typer.main.get_command(bots.app).commands[command].params
    print(*(option.help for option in options if option.opts == ["--motto"]))
for shape in (api.Bot, api.NewBot, api.BotChanges):
    print(shape.model_json_schema()["properties"]["motto"]["description"])
print(form.BOT["motto"].label, form.BOT["motto"].hint, sep=". ")
print(*(line for line in reference.current_page().splitlines() if "motto" in line))
"""


def test_one_new_field_reaches_the_file_cli_api_editor_and_reference():
    printed = subprocess.check_output([sys.executable, "-c", WITH_A_NEW_SETTING], text=True)

    assert printed.splitlines() == [
        "Onward",
        *["Motto. Said at dawn."] * 6,
        "| `motto` | `--motto` |  | Motto. Said at dawn. |",
    ]


def test_every_setting_is_described_and_the_reference_is_current():
    assert [name for name, field in BotSpec.model_fields.items() if not setting_of(field)] == []
    assert reference.PAGE.read_text() == reference.current_page(), reference.__doc__
