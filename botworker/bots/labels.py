"""The words for a bot's settings, which the editor shows and `doctor` repeats."""

from typing import get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from botworker.core import registry
from botworker.core.errors import Invalid
from botworker.core.setting import setting_of

STEP_TITLES = {
    "SlashCommandMiddleware": "Slash commands",
    "RegexFilterMiddleware": "Regex filter",
    "FilePromptInjectorMiddleware": "Prompt from a file",
    "UrlPromptInjectorMiddleware": "Prompt from a URL",
    "RagPromptInjectorMiddleware": "Knowledge search",
}
_WORDING = {
    "respond_in_dm": ("Answer direct messages", ""),
    "respond_in_rooms": ("Answer mentions in rooms", ""),
    "allowed_room_ids": ("Only in these rooms", "With none ticked, every room."),
    "blocked_user_ids": ("Blocked users", "The bot never answers them."),
    "memory": ("Memory", "Shared: the room's or DM's last messages. Thread: one for each user."),
    "default_mode": (
        "Default mode",
        "With threads: supportive, casual, practical or grounding, for a companion.",
    ),
    "channel_context": (
        "Channel messages that it sees",
        "With threads, this many of the latest. Each turn pays for them.",
    ),
    "guardrails": ("Guardrails", "Care for people in distress. By default, on with threads."),
    "crisis_resources": ("Crisis resources", "Where a person in crisis can find help."),
    "place": ("Or post on another platform", "The platform and a channel's id: discord:123."),
    "places": ("Places on other platforms", "Such as discord:123, separated by commas."),
    "middleware": ("Pipeline", ""),
    "class": ("Class", ""),
    "on_error": ("If the step fails", ""),
    "commands": (
        "Commands",
        "Start a line with /command or !command, then its reply. A reply can go on for lines.",
    ),
    "pattern": (
        "Pattern",
        r"With its slashes and flags, such as /\bspam\b/i. Saving adds u, for letters like ü.",
    ),
    "action": ("If it matches", ""),
    "replacement": (
        "Replacement",
        "The reply, or what a rewrite puts for the match. $1 is the first group.",
    ),
    "separator": ("Separator (JSON)", "Between the prompt and what is added."),
    "ttl": ("Keep the page for (seconds)", ""),
    "timeout": ("Time-out (seconds)", ""),
    "max_bytes": ("At most (bytes)", "0 for no limit."),
    "url": ("URL", ""),
    "cron": ("Cron", "Such as 0 9 * * MON-FRI, or @daily."),
    "every": ("Or every (seconds)", ""),
    "at": ("Or once, at", "Such as 2027-01-31 18:00."),
    "timezone": ("Time zone", "Such as Europe/Berlin."),
    "grace": ("Grace (seconds)", "How late a run may still start."),
    "room_id": ("Post in room", ""),
    "to_user_id": ("Or send to user", ""),
    "text": ("Fixed text", "Posted as it is, at no cost."),
    "prompt": ("Or a prompt", "Sent to the model."),
    "digest": ("Add what the room said since the last digest", ""),
    "source_room_id": (
        "Digest another room",
        "With none, it sums up the room that it is posted in.",
    ),
    "source_place": ("Or digest a channel elsewhere", "Such as discord:123."),
    "insights": ("Post the week's summary", "With no room or place, it goes to the staff place."),
    "checkin": ("Lead a check-in with the user", ""),
}


def wording_of(key: str, field: FieldInfo) -> tuple[str, str]:
    """Its label and its hint."""
    if setting := setting_of(field):
        return setting.label, setting.help
    own = field.title or key.replace("_", " ").capitalize(), field.description or ""
    return own if field.title else _WORDING.get(key, own)


def entry_lists(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """The fields that are lists of models, each with the model of its entries."""
    lists = {
        key: get_args(field.annotation)[0]
        for key, field in model.model_fields.items()
        if get_origin(field.annotation) is list
    }
    return {
        k: one for k, one in lists.items() if isinstance(one, type) and issubclass(one, BaseModel)
    }


def activity_label(kind: str) -> str:
    return str(getattr(registry.installed_activities().get(kind), "label", kind))


def labelled(error: Invalid, model: type[BaseModel]) -> str:
    """What is wrong with a config of this model, with labels in place of paths."""
    named = ((_label_of(path, model), what) for path, what in error.problems.items())
    return "; ".join(f"{label}: {what}" if label else what for label, what in named)


def _label_of(path: str, model: type[BaseModel]) -> str:
    """`feeds.0.url` is "Feeds 1, Address of the feed". A key that has no control stays as it is."""
    labels: list[str] = []
    for key in filter(None, path.split(".")):
        if key.isdecimal() and labels:
            labels[-1] += f" {int(key) + 1}"
        elif key == "config":
            continue  # The editor shows a step's own fields beside its others.
        elif key in model.model_fields:
            labels.append(wording_of(key, model.model_fields[key])[0])
            model = entry_lists(model).get(key, BaseModel)
        else:
            labels.append(_WORDING.get(key, (key,))[0])
    return ", ".join(labels)
