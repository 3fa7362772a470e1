"""The editor's form. A control's name is its field's path, as in `Invalid.problems`.

Each group of controls carries the masked JSON that it was made from, and only controls that were
changed are written over it. That is how keys without a control survive.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count, takewhile
from typing import Any

from pydantic import BaseModel, Field

from botworker.activities.scheduled import ScheduledActivity
from botworker.activities.unasked import UnaskedActivity
from botworker.bots.directory import Directory
from botworker.bots.labels import entry_lists
from botworker.bots.spec import BotSpec
from botworker.bots.store import Record, editable_fields
from botworker.core.errors import Invalid
from botworker.core.registry import configurable_activities
from botworker.middleware.entries import BUILT_IN, short_name, step_class
from botworker.web.bots.controls import Control, controls_of, parse_json
from botworker.web.bots.tools import read_tools
from botworker.web.bots.typed_steps import meant_commands, meant_pattern

BOT = {control.key: control for control in controls_of(BotSpec)}
# Shown empty for a new bot, since its default depends on the activities.
BOT["context_messages"] = replace(BOT["context_messages"], default=None)
BOT["provider"] = replace(BOT["provider"], kind="provider")
BOT["knowledge"] = replace(BOT["knowledge"], kind="knowledge")
BOT["staff_place"] = replace(
    BOT["staff_place"],
    hint="Where moderators get requests, handovers and flags: a room, or such as discord:900.",
)
FALLBACK = (
    Control("provider", "provider", "Provider"),
    Control("model", "text", "Model", "Empty for the provider's default."),
)
STEP = (
    Control("class", "text", "Class", "A step's name, or the dotted path of a Python class."),
    Control("config", "json", "Config (JSON)"),
    Control("on_error", "choice", "If the step fails", default="fail", options=("fail", "skip")),
)


_PURPOSES = {
    "open_questions": "Answers questions in a channel that nobody else has answered.",
    "welcome": "Greets people who join.",
    "watch": "Shows moderators the messages that break a rule.",
    "webhook": "Posts what another service reports, such as a release.",
    "feed": "Posts the new items of an RSS or Atom feed.",
}
_STEP_KINDS = {"commands": "pairs", "separator": "json", "action": "action"} | dict.fromkeys(
    ("pattern", "replacement"), "verbatim"
)


@cache
def step_fields() -> dict[str, list[Control]]:
    """For each built-in step, the controls of its config. Another step's config is JSON."""
    fields = {}
    for name in BUILT_IN:
        controls = (c for c in controls_of(step_class(name).Config) if c.key != "script_path")
        shaped = [replace(c, kind=_STEP_KINDS.get(c.key, c.kind)) for c in controls]
        fields[name] = sorted(shaped, key=lambda c: c.key in ("position", "separator"))
    return fields


class SentForm(BaseModel):
    """The form as the page's script sends it."""

    values: dict[str, list[str]]
    bot_id: int | None = Field(None, ge=1, lt=2**31)


@dataclass(frozen=True)
class Section:
    """The part of the form for one activity."""

    kind: str
    label: str
    controls: list[Control]
    lists: dict[str, Iterable[Control]]
    sample_hint: str = ""
    """Only an activity that speaks unasked has one."""

    @property
    def purpose(self) -> str:
        return _PURPOSES.get(self.kind, "")


@cache
def sections() -> list[Section]:
    return list(_sections())


def _place_in_row(control: Control) -> tuple[bool, bool]:
    """The name comes first, and the controls that take a whole line last."""
    return control.key != "name", control.kind in ("prose", "json")


def _sections() -> Iterator[Section]:
    for kind, activity in configurable_activities().items():
        lists: dict[str, Iterable[Control]] = {}
        if isinstance(activity, ScheduledActivity):
            lists["schedules"] = sorted(controls_of(activity.Entry), key=lambda c: c.key != "name")
        for key, entry in entry_lists(activity.Config).items():
            if key != "middleware":
                lists[key] = sorted(controls_of(entry), key=_place_in_row)
        if "middleware" in activity.Config.model_fields:
            lists["middleware"] = STEP
        is_local = "local_chat" in (kind, activity.listens_to)
        controls = list(controls_of(activity.Config, local_ids=is_local))
        hint = activity.sample_hint if isinstance(activity, UnaskedActivity) else ""
        yield Section(kind, activity.label, controls, lists, hint)


def read_form(sent_form: SentForm, saved: Record | None, directory: Directory) -> Record:
    """All of the bot's fields, with secrets still masked."""
    reader = _Reader(sent_form.values, directory)
    fields = reader.group("", BOT.values(), editable_fields(saved) if saved else {})
    fields["middleware"] = reader.rows("middleware", STEP)
    fields["fallbacks"] = reader.rows("fallbacks", FALLBACK)
    fields["tools"] = read_tools(sent_form.values)
    activities = dict(saved["activities"]) if saved else {}
    for section in sections():
        path = f"activities.{section.kind}"
        config = reader.group(f"{path}.config_json.", section.controls)
        for key, controls in section.lists.items():
            rows = reader.rows(f"{path}.config_json.{key}", controls)
            if rows or config.get(key):
                config[key] = rows
        is_enabled = bool(sent_form.values.get(f"{path}.is_enabled"))
        if is_enabled or config or section.kind in activities:
            activities[section.kind] = {"is_enabled": is_enabled, "config_json": config}
    if reader.problems:
        raise Invalid(reader.problems)
    return fields | {"activities": activities}


@dataclass
class _Reader:
    values: dict[str, list[str]]
    directory: Directory
    problems: dict[str, str] = field(default_factory=dict)

    def group(self, prefix: str, controls: Iterable[Control], start: Any = None) -> Record:
        result = dict(self._original(prefix) if start is None else start)
        for control in controls:
            sent = self.values.get(prefix + control.key, [])
            typed = [
                text for text in sent if (text if control.kind == "verbatim" else text.strip())
            ]
            if typed == control.show(result, self.directory):
                continue
            try:
                result[control.key] = control.read(typed, self.directory)
            except ValueError as error:
                self.problems[prefix + control.key] = str(error)
                continue
            if result[control.key] is None:
                del result[control.key]
        return result

    def rows(self, path: str, controls: Iterable[Control]) -> list[Record]:
        prefixes = (f"{path}.{index}." for index in count())
        present = takewhile(lambda prefix: f"{prefix}_original" in self.values, prefixes)
        return [self._row(prefix, controls) for prefix in present]

    def _row(self, prefix: str, controls: Iterable[Control]) -> Record:
        if f"{prefix}config._original" not in self.values:
            return self.group(prefix, controls)
        step = self.group(prefix, [control for control in controls if control.key != "config"])
        fields = step_fields().get(short_name(str(step.get("class"))), [])
        before = self._original(f"{prefix}config.")
        config = self.group(f"{prefix}config.", fields)
        if isinstance(config.get("pattern"), str):
            config["pattern"] = meant_pattern(config["pattern"], before.get("pattern"))
        if isinstance(typed := config.get("commands"), str) and typed != before.get("commands"):
            known, is_exact = before.get("commands") or (), bool(config.get("case_sensitive"))
            try:
                config["commands"] = meant_commands(typed, known, case_sensitive=is_exact)
            except ValueError as error:
                self.problems[f"{prefix}config.commands"] = str(error)
        return step | ({"config": config} if config or step.get("config") else {})

    def _original(self, prefix: str) -> Record:
        try:
            original = parse_json("".join(self.values.get(f"{prefix}_original", [])))
        except ValueError:
            raise Invalid({"": "The form is out of date. Reload the page."}) from None
        return original if isinstance(original, dict) else {}
