"""What the manual shows is the contract, so its examples and the names in it must work."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer
from pydantic import AliasChoices
from ruamel.yaml import YAML

from botworker.bots.spec import parse_spec
from botworker.cli import app
from botworker.core.registry import check_steps, configurable_activities
from botworker.files.markdown import slug_of
from botworker.testing import run_tool
from botworker.web.app import create_app
from config.models import ModelSettings
from config.settings import Services, Settings

CHECKOUT = Path(__file__).parents[2]
PAGES = {
    page.name: page.read_text() for page in (CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md"))
}


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def everywhere(pattern):
    found = [(name, one) for name, text in PAGES.items() for one in re.findall(pattern, text)]
    assert found
    return sorted(set(found))


def run_examples(page):
    names = {}
    for example in blocks("python", page):
        exec(example, names)
    return names


def test_the_step_passes_the_test_beside_it():
    run_examples("custom-steps.md")["test_signs_the_reply"]()


def test_the_tool_answers():
    assert run_tool(run_examples("tools.md")["Shelf"], {"title": "Dune"}) == "Shelf 4"


def test_the_activity_rolls_a_die():
    ending = run_examples("custom-activities.md")["Dice"]().handle(None, None)

    assert re.fullmatch(r"You rolled [1-6]\.", ending.reply)


def test_the_post_goes_out(site, db):
    bot, room = site.bot(), site.room()
    [example] = blocks("python", "posting.md")

    exec(example.replace("helper", bot.username).replace("local:1", f"local:{room}"), {})

    site.finished(bot, 1)
    assert site.replies(bot) == ["Version 2.1 is out."]


def test_the_site_files_apply(own_site):
    for example in blocks("yaml", "site-files.md"):
        file = own_site.folder / "site" / example.split()[1]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(example)
    own_site.sql("INSERT INTO users (username, password_hash) VALUES ('mallory', '!')")

    own_site.cli("site", "apply", "site", HELPER_BUDGET="3")

    assert own_site.value("SELECT weekly_budget_usd FROM ai_bots WHERE name = 'helper'") == 3


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks("(?:yaml|json)", page) and page != "site-files.md"]
)
def test_every_bot_file_is_valid(page):
    for example in blocks("json", page):
        json.loads(example)
    for example in map(YAML(typ="safe").load, blocks("yaml", page)):
        if isinstance(example, dict) and example.keys() & {"username", "activities", "provider"}:
            spec = parse_spec({"username": "helper"} | example)
            check_steps({"middleware": spec.middleware})
            for kind, activity in spec.activities.items():
                config = configurable_activities()[kind].Config
                config.parse(activity.config_json)
                assert activity.config_json.keys() <= config.model_fields.keys()


def mistake_in(line):
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        name = words.pop(0).partition("\\|")[0].partition("|")[0]
        if name not in command.commands:
            return None if name.isupper() else f"no command {name}"
        command = command.commands[name]
    known = {one for option in command.params for one in (*option.opts, *option.secondary_opts)}
    options = {word.partition("=")[0] for word in words if re.match("--[a-z]", word)}
    return " ".join(options - known - {"--help"}) or None


def test_every_command_and_option_exists():
    inline = everywhere(r"`(?:scripts/)?botworker ([^`\n]+)`")
    typed = [
        (page, line)
        for page in PAGES
        for example in blocks("sh", page)
        for line in re.findall(
            r"(?m)^(?:scripts/)?botworker ([^|>]+?)$", example.replace("\\\n", " ")
        )
    ]

    assert mistake_in("bots list --everything") == "--everything"
    assert [(page, line) for page, line in inline + typed if mistake_in(line)] == []


def test_every_route_exists():
    routes = "|".join(
        method.upper() + " " + re.sub(r"\{\w+\}", "[^/]+", path)
        for path, methods in create_app().openapi()["paths"].items()
        for method in methods
    )
    named = everywhere(r"`((?:GET|POST|PUT|PATCH|DELETE) /[^\s`?]+)")

    assert [(page, route) for page, route in named if not re.fullmatch(routes, route)] == []


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    return anchor in map(slug_of, re.findall(r"(?m)^#+ (.+)", target.read_text()))


def test_every_link_leads_somewhere_and_the_readme_names_every_page():
    pages = list(CHECKOUT.glob("docs/*.md"))
    links = [
        (page, link)
        for page in (*CHECKOUT.glob("*.md"), *pages)
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
    ]

    assert not leads_somewhere(CHECKOUT / "README.md", "docs/web.md#no-such-heading")
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
    assert [page.name for page in pages if f"(docs/{page.name})" not in PAGES["README.md"]] == []


def test_every_setting_exists():
    known = set()
    for model in (Settings, ModelSettings, Services):
        for name, field in model.model_fields.items():
            alias, prefix = field.validation_alias, model.model_config["env_prefix"]
            names = alias.choices if isinstance(alias, AliasChoices) else [prefix + name]
            known |= {one.upper() for one in names}

    assert [one for one in everywhere(r"`(BOTWORKER_[A-Z_]+)[`=]") if one[1] not in known] == []
