"""Hiding the secrets in activity configs, and putting them back on a save.

A mask ends in a tag that says which secret it stands for, so that it can move with its step. The
tag is made from what surrounds the secret, and so gives no way to test guesses at it.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from botworker.errors import Invalid

STARS = "*" * 8

_MASK = re.compile(r"\*{8}[0-9a-f]{8}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_SECRET_WORD = re.compile(
    r"(api|access|private)?keys?|.*(token|secret|password|passphrase|credential)s?"
    r"|passwd|pwd|auth|authorization|cookie|sig|signature"
)
_URL = re.compile(r"://\S+")
_LOGIN = re.compile(r"(?<=://)[^/?#]+(?=@)")
_PARAMETER = re.compile(r"(?<=[?&])([\w.-]+)=([^&#]+)")

Hide = Callable[[Any], str]


def masked(bot: dict[str, Any]) -> dict[str, Any]:
    return bot | {"activities": _split(bot["activities"])[0]}


def unmasked(fields: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """A bot's fields, with each mask replaced by its secret from the `stored` activities."""
    if "activities" not in fields:
        return fields
    secrets = _split(stored)[1]
    # Saving an edited step changes its tags. The same file must still apply a second time.
    for tag, old in _split(fields["activities"])[1].items():
        if isinstance(old, str) and _MASK.fullmatch(old) and tag in secrets:
            secrets.setdefault(old, secrets[tag])
    return fields | {"activities": _restore(fields["activities"], secrets, "activities")}


def scrubbed(text: str, activities: dict[str, Any]) -> str:
    """For a message that may quote a config."""
    for secret in sorted(map(str, _split(activities)[1].values()), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", STARS, text)
    return text


def _split(activities: Any) -> tuple[Any, dict[str, Any]]:
    """The activities with masks, and the secret behind each mask."""
    secrets: dict[str, Any] = {}
    seen: Counter[str] = Counter()

    def mask(kind: str, part: Any) -> Any:
        surroundings = json.dumps([kind, _hide(part, lambda _: STARS)], sort_keys=True)

        def hide(secret: Any) -> str:
            seen[surroundings] += 1
            tag = hashlib.sha256(f"{surroundings}{seen[surroundings]}".encode()).hexdigest()[:8]
            secrets[STARS + tag] = secret
            return STARS + tag

        return _hide(part, hide)

    def mask_config(kind: str, config: Any) -> Any:
        if not isinstance(config, dict):
            return mask(kind, config)
        return {
            key: [mask(kind, step) for step in value]
            if key == "middleware" and isinstance(value, list)
            else mask(kind, {key: value})[key]
            for key, value in config.items()
        }

    shown = {
        kind: row | {"config_json": mask_config(kind, row["config_json"])}
        for kind, row in activities.items()
    }
    return shown, secrets


def _hide(value: Any, hide: Hide, under: str = "") -> Any:
    """`under` is the name of the secret that the value is part of, if any."""
    if isinstance(value, dict):
        # Sorted, so that tags do not depend on the order of keys.
        hidden = {k: _hide(value[k], hide, k if _is_secret(k) else under) for k in sorted(value)}
        return {key: hidden[key] for key in value}
    if isinstance(value, list):
        return [_hide(item, hide, under) for item in value]
    if isinstance(value, str) and value:
        return hide(value) if under else _URL.sub(lambda url: _hide_in_url(url[0], hide), value)
    # A number is a secret as a password, but not as `max_tokens`.
    return hide(value) if type(value) is int and re.search("(?i)pass|secret", under) else value


def _hide_in_url(url: str, hide: Hide) -> str:
    url = _LOGIN.sub(lambda login: hide(login[0]), url)
    return _PARAMETER.sub(lambda p: f"{p[1]}={hide(p[2])}" if _is_secret(p[1]) else p[0], url)


def _is_secret(name: str) -> bool:
    is_command = name.startswith(("/", "!"))
    return not is_command and any(_SECRET_WORD.fullmatch(w.lower()) for w in _WORD.findall(name))


def _restore(value: Any, secrets: dict[str, Any], path: str) -> Any:
    if isinstance(value, dict):
        return {key: _restore(item, secrets, f"{path}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [_restore(item, secrets, f"{path}.{index}") for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    if any(mask not in secrets for mask in _MASK.findall(value)):
        raise Invalid({path: "this mask stands for no secret that the bot has; write the secret"})
    return secrets[value] if value in secrets else _MASK.sub(lambda m: str(secrets[m[0]]), value)
